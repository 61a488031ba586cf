"""Loads the kernels as `torch.ops.shiftvoice`."""

import ctypes
import threading
from enum import IntFlag
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

GEMM_ARGUMENTS = (
    "Tensor weights, Tensor scale, Tensor bias, int outputs, int stride, int dilation, int activation, float slope, "
    "bool residual, int quant_max"
)
SCHEMAS = {
    "gemm": f"Tensor x, {GEMM_ARGUMENTS}",
    "conv_stream": f"Tensor x, Tensor(a!) history, Tensor rows, Tensor addend, {GEMM_ARGUMENTS}",
    "paged_attention": "Tensor query, Tensor keys, Tensor values, Tensor block_tables, Tensor mask, float scale",
    "transformer_layer": "Tensor x, Tensor norms, Tensor scales, Tensor attention_in, Tensor attention_out, Tensor up, "
    "Tensor down, Tensor cos, Tensor sin, Tensor(a!) keys, Tensor(b!) values, Tensor slot_mapping, Tensor block_tables, "
    "Tensor mask, bool kv_only, bool gated, int heads, int inner, float eps, "
    "int quant_max_in, int quant_max_out, int quant_max_up, int quant_max_down",
    "winograd_mrf": "Tensor x, Tensor weights, Tensor biases, Tensor shapes, float slope, int emitted, bool last",
    "concat_history": "Tensor(a!) history, int history_length, Tensor x, int zeros",
    "gated_conv": "Tensor x, Tensor conv, Tensor conv_scale, Tensor conv_bias, int conv_quant_max, Tensor out, "
    "Tensor out_scale, Tensor out_bias, int out_quant_max, int in_channels, int inner, int outputs, int output_offset",
}
C_TYPES = {"Tensor": "AtenTensorHandle", "int": "int64_t", "float": "double", "bool": "int32_t"}


class DotFormat(IntFlag):
    """What one instruction can multiply, for each output. As in forms.h."""

    INT16 = 1  # two 16-bit whole numbers
    BF16 = 2  # two bfloat16
    INT8 = 4  # four 8-bit whole numbers


_lock = threading.Lock()
_library: Any = None


def native() -> Any:
    """The library's plain C functions, or None before it is loaded."""
    return _library


def native_dot_formats() -> DotFormat:
    return DotFormat(_library.shiftvoice_dot_formats())


def load_library(path: Path) -> None:
    """A process keeps the first library that it loads."""
    global _library
    with _lock:
        if _library is not None:
            return
        library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)  # packages call into it by name
        library.shiftvoice_winograd_root.restype = ctypes.c_double
        library.shiftvoice_run.restype = ctypes.c_void_p
        for name, arguments in SCHEMAS.items():
            torch.library.define(f"shiftvoice::{name}", f"({arguments}) -> Tensor")
        if library.shiftvoice_register():
            raise RuntimeError("torch refused the kernels")
        for name, shape in _FAKE_KERNELS.items():
            torch.library.register_fake(f"shiftvoice::{name}", shape)
        _library = library


def c_declarations() -> dict[Any, list[str]]:
    """How a package calls each operator of a step."""

    def declare(name: str) -> str:
        types = [C_TYPES[argument.split()[0].partition("(")[0]] for argument in SCHEMAS[name].split(", ")]
        return f"AOTITorchError aoti_torch_cpu_{name}({', '.join(types)}, AtenTensorHandle*)"

    return {getattr(torch.ops.shiftvoice, name).default: [declare(name)] for name in _FAKE_KERNELS}


def _gemm_shape(
    x: Tensor, weights: Tensor, scale: Tensor, bias: Tensor, outputs: int, stride: int, dilation: int, *_: object
) -> Tensor:
    if not stride:
        return x.new_empty(*x.shape[:-1], outputs)
    return x.new_empty(x.shape[0], (x.shape[1] - (weights.shape[2] - 1) * dilation) * stride, outputs // stride)


_FAKE_KERNELS: dict[str, Any] = {
    "gemm": _gemm_shape,
    "transformer_layer": lambda x, *_: x.new_empty(x.shape),
    "paged_attention": lambda query, *_: query.new_empty(query.shape),
}
