"""Loads the kernels as `torch.ops.shiftvoice`."""

import ctypes
import threading
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

SCHEMAS = {
    "product": "Tensor x, Tensor weights, Tensor scale, Tensor bias, int outputs, int stride, int dilation, "
    "int activation, float slope, bool residual, int steps",
    "attend": "Tensor query, Tensor keys, Tensor values, Tensor tables, Tensor mask, float scale",
    "rotate_and_store": "Tensor x, Tensor cos, Tensor sin, Tensor(a!) keys, Tensor(b!) values, Tensor slots",
    "gated_layer": "Tensor x, Tensor norms, Tensor scales, Tensor attention_in, Tensor attention_out, Tensor up, "
    "Tensor down, Tensor cos, Tensor sin, Tensor(a!) keys, Tensor(b!) values, Tensor slots, Tensor tables, "
    "Tensor mask, int heads, int inner, float eps, int steps_in, int steps_out, int steps_up, int steps_down",
    "branches": "Tensor x, Tensor weights, Tensor biases, Tensor shapes, float slope, int made, bool last",
}
C_TYPES = {"Tensor": "AtenTensorHandle", "int": "int64_t", "float": "double", "bool": "int32_t"}

_lock = threading.Lock()
_library: Any = None


def native() -> Any:
    """The library's plain C functions, or None before it is loaded."""
    return _library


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
    "gated_layer": lambda x, *_: x.new_empty(x.shape),
    "attend": lambda query, *_: query.new_empty(query.shape),
    "rotate_and_store": lambda x, cos, sin, keys, *_: x.new_empty(*x.shape[:2], keys.shape[1], keys.shape[3]),
}
