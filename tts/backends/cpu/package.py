"""Extracts and runs a compiled step. We keep only the package's shared library, so loading it unpacks nothing."""

import ctypes
import struct
import weakref
import zipfile
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tts.backends.cpu.kernels.library import native

PT_GNU_STACK, PF_X = 0x6474E551, 1  # An ELF program header type, and the flag that marks it executable.

_aoti: Any = torch._C._aoti
# Torch passes tensor handles to and from C in capsules.
_unwrap = ctypes.PYFUNCTYPE(c_void_p, py_object, c_void_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_wrap = ctypes.PYFUNCTYPE(py_object, c_void_p, c_void_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


def disable_openmp() -> None:
    """Make Inductor compile without OpenMP in this process from now on. Clang does not include it, even on macOS."""
    from torch._inductor import cpp_builder

    headers = [str(Path(__file__).parent / "kernels" / "no_openmp")]
    cpp_builder._get_openmp_args = lambda cpp_compiler: ([], [], headers, [], [], [])


def extract_library(archive: Path) -> Path:
    """Write the shared library in an AOTInductor archive next to that archive, and return its path."""
    with zipfile.ZipFile(archive) as files:
        (name,) = (name for name in files.namelist() if name.endswith((".so", ".pyd")))
        code = bytearray(files.read(name))
    # The library requests an executable stack that it never uses. glibc 2.41 refuses to load it, so clear the flag.
    if code.startswith(b"\x7fELF"):
        start, size, count = struct.unpack_from("<Q14xHH", code, 32)
        for header in range(start, start + size * count, size):
            if struct.unpack_from("<I", code, header) == (PT_GNU_STACK,):
                code[header + 4] &= ~PF_X
    library = archive.with_suffix(".so")
    library.write_bytes(code)
    return library


class Package:
    """Calls a compiled step through its C interface, with `tensors` bound as its first inputs.

    Torch's own binding holds the GIL for a whole step, which would stall the server and every consumer of audio.
    """

    def __init__(self, file: Path, tensors: Sequence[Tensor]) -> None:
        library, self._model, self._outputs = ctypes.CDLL(str(file)), c_void_p(), c_size_t()
        if library.AOTInductorModelContainerCreateWithDevice(byref(self._model), c_size_t(1), b"cpu", None):
            raise RuntimeError("Could not load the compiled step.")
        library.AOTInductorModelContainerGetNumOutputs(self._model, byref(self._outputs))
        self._run, self._bound = library.AOTInductorModelContainerRunSingleThreaded, _handles(tensors)
        # Do not close it when the interpreter exits, because another thread may still be running a step.
        weakref.finalize(self, _close, library, self._model, self._bound).atexit = False

    def __call__(self, *inputs: Tensor) -> Tensor:
        bound, step_inputs = self._bound, _handles(inputs)
        counts = c_size_t(len(bound)), c_size_t(len(step_inputs)), self._outputs
        if not (output := native().shiftvoice_run(self._run, self._model, bound, step_inputs, *counts)):
            raise RuntimeError("The compiled step failed.")
        return _tensor(output)


def _handles(tensors: Sequence[Tensor]) -> "ctypes.Array[c_void_p]":
    capsules = _aoti.unsafe_alloc_void_ptrs_from_tensors(list(tensors))
    return (c_void_p * len(capsules))(*(_unwrap(capsule, None) for capsule in capsules))


def _tensor(handle: int | None) -> Tensor:
    return _aoti.alloc_tensor_by_stealing_from_void_ptr(_wrap(handle, None, None))


def _close(library: ctypes.CDLL, model: c_void_p, bound: "ctypes.Array[c_void_p]") -> None:
    library.AOTInductorModelContainerDelete(model)
    for handle in bound:
        _tensor(handle)  # The tensor takes ownership of the handle, and frees it.
