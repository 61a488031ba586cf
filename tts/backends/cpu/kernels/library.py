"""Loads the kernels as `torch.ops.shiftvoice`."""

import ctypes
import threading
from enum import IntFlag
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

PACKED = (
    "Tensor weights, Tensor scale, Tensor bias, int outputs, int stride, int dilation, int activation, float slope, "
    "bool residual, int steps"
)
SCHEMAS = {
    "product": f"Tensor x, {PACKED}",
    "stream": f"Tensor x, Tensor(a!) past, Tensor rows, Tensor added, {PACKED}",
    "attend": "Tensor query, Tensor keys, Tensor values, Tensor tables, Tensor mask, float scale",
    "layer": "Tensor x, Tensor norms, Tensor scales, Tensor attention_in, Tensor attention_out, Tensor up, "
    "Tensor down, Tensor cos, Tensor sin, Tensor(a!) keys, Tensor(b!) values, Tensor slots, Tensor tables, "
    "Tensor mask, bool stores_only, bool gated, int heads, int inner, float eps, "
    "int steps_in, int steps_out, int steps_up, int steps_down",
    "branches": "Tensor x, Tensor weights, Tensor biases, Tensor shapes, float slope, int made, bool last",
    "join": "Tensor(a!) past, int held, Tensor x, int zeros",
    "gate": "Tensor x, Tensor conv, Tensor conv_scale, Tensor conv_bias, int conv_steps, Tensor out, "
    "Tensor out_scale, Tensor out_bias, int out_steps, int read, int inner, int outputs, int changed",
}
C_TYPES = {"Tensor": "AtenTensorHandle", "int": "int64_t", "float": "double", "bool": "int32_t"}


class Group(IntFlag):
    """What one instruction can multiply, for each output. As in forms.h."""

    SHORTS = 1  # two 16-bit whole numbers
    HALVES = 2  # two bfloat16
    BYTES = 4  # four 8-bit whole numbers


_lock = threading.Lock()
_library: Any = None


def native() -> Any:
    """The library's plain C functions, or None before it is loaded."""
    return _library


def native_groups() -> Group:
    return Group(_library.shiftvoice_native_groups())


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
        for name, shape in _SHAPES.items():
            torch.library.register_fake(f"shiftvoice::{name}", shape)
        _library = library


def c_declarations() -> dict[Any, list[str]]:
    """How a package calls each operator of a step."""

    def declare(name: str) -> str:
        types = [C_TYPES[argument.split()[0].partition("(")[0]] for argument in SCHEMAS[name].split(", ")]
        return f"AOTITorchError aoti_torch_cpu_{name}({', '.join(types)}, AtenTensorHandle*)"

    return {getattr(torch.ops.shiftvoice, name).default: [declare(name)] for name in _SHAPES}


def _product_shape(
    x: Tensor, weights: Tensor, scale: Tensor, bias: Tensor, outputs: int, stride: int, dilation: int, *_: object
) -> Tensor:
    if not stride:
        return x.new_empty(*x.shape[:-1], outputs)
    return x.new_empty(x.shape[0], (x.shape[1] - (weights.shape[2] - 1) * dilation) * stride, outputs // stride)


_SHAPES: dict[str, Any] = {
    "product": _product_shape,
    "layer": lambda x, *_: x.new_empty(x.shape),
    "attend": lambda query, *_: query.new_empty(query.shape),
}
