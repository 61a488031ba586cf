"""Loads the kernel library, and registers its operators as `torch.ops.shiftvoice`. operators.cpp implements them."""

import ctypes
import threading
from enum import IntFlag
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

GEMM_ARGUMENTS = (
    "Tensor weights, Tensor scale, Tensor bias, int outputs, int stride, int dilation, int activation, float slope, "
    "int quant_max"
)
SCHEMAS = {
    "gemm": f"Tensor x, {GEMM_ARGUMENTS}",
    "conv_stream": f"Tensor x, Tensor(a!) history, Tensor rows, Tensor addend, {GEMM_ARGUMENTS}",
    "paged_attention": "Tensor query, Tensor keys, Tensor values, Tensor block_tables, Tensor mask, float scale",
    "transformer_layer": "Tensor x, Tensor norms, Tensor scales, Tensor attention_in, Tensor attention_out, Tensor up, "
    "Tensor down, Tensor cos, Tensor sin, Tensor(a!) keys, Tensor(b!) values, Tensor slot_mapping, "
    "Tensor block_tables, Tensor mask, bool kv_only, bool gated, int heads, int inner, float eps, "
    "int quant_max_in, int quant_max_out, int quant_max_up, int quant_max_down",
    "winograd_mrf": "Tensor x, Tensor weights, Tensor biases, Tensor shapes, int block_size, float slope, "
    "int emitted, bool last",
    "concat_history": "Tensor(a!) history, int history_length, Tensor x, int zeros",
    "concat_channels": "Tensor left, int left_start, int left_stop, Tensor right, int right_start, int right_stop",
    "gated_conv": "Tensor x, Tensor conv, Tensor conv_bias, Tensor out, Tensor out_scale, Tensor out_bias, "
    "int out_quant_max, int outputs, int output_offset",
}
C_TYPES = {"Tensor": "AtenTensorHandle", "int": "int64_t", "float": "double", "bool": "int32_t"}


class DotFormat(IntFlag):
    """The input types for which the library has a dot-product instruction. See weight_formats.h."""

    INT16 = 1  # Two int16 values in each 32-bit lane.
    BF16 = 2  # Two bfloat16 values.
    INT8 = 4  # Four int8 values.


_lock = threading.Lock()
_library: Any = None


def native() -> Any:
    """Return the library, for calling its plain C functions, or None if it is not loaded."""
    return _library


def native_dot_formats() -> DotFormat:
    return DotFormat(_library.shiftvoice_dot_formats())


def load_library(path: Path) -> None:
    """Load the library at `path`, unless this process has already loaded one. This is thread-safe."""
    global _library
    with _lock:
        if _library is not None:
            return
        library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)  # Compiled packages link to its symbols.
        library.shiftvoice_winograd_root.restype = ctypes.c_double
        library.shiftvoice_run.restype = ctypes.c_void_p
        for name, arguments in SCHEMAS.items():
            torch.library.define(f"shiftvoice::{name}", f"({arguments}) -> Tensor")
        if library.shiftvoice_register():
            raise RuntimeError("Could not register the CPU kernels with PyTorch.")
        for name, fake_kernel in _FAKE_KERNELS.items():
            torch.library.register_fake(f"shiftvoice::{name}", fake_kernel)
        _library = library


def c_declarations() -> dict[Any, list[str]]:
    """Return the C shims through which a compiled package calls our operators, in the form that AOTInductor takes."""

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


# The shape functions for tracing. Only these operators can be part of a compiled step.
_FAKE_KERNELS: dict[str, Any] = {
    "gemm": _gemm_shape,
    "transformer_layer": lambda x, *_: x.new_empty(x.shape),
    "paged_attention": lambda query, *_: query.new_empty(query.shape),
}
