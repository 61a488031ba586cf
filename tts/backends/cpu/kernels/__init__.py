"""Our C++ kernels for the CPU. They are compiled on the user's machine, for its processor."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import torch
from torch import Tensor

SOURCE = Path(__file__).with_name("operators.cpp")


def find_compiler() -> str | None:
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++"]
    return next(filter(None, map(shutil.which, names)), None)


def build_library(out: Path, processor: str = "native") -> None:
    root = Path(torch.__file__).parent
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    target = [f"-march={processor}", "-mprefer-vector-width=512"] if is_x86 else [f"-mcpu={processor}"]
    partial = out.with_suffix(".partial")
    command = [
        find_compiler() or "g++", SOURCE, "-o", partial, "-std=c++20", "-O2", "-ffp-contract=fast", *target,
        "-shared", "-fPIC", "-fopenmp", f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-I{root / 'include'}", f"-L{root / 'lib'}", "-ltorch_cpu", "-lc10",
    ]  # fmt: skip
    subprocess.run(list(map(str, command)), check=True)
    partial.replace(out)


def is_loaded() -> bool:
    return hasattr(torch.ops.shiftvoice, "product")


def load_library(path: Path) -> None:
    """Make `torch.ops.shiftvoice` available. A process keeps the first library that it loads."""
    if is_loaded():
        return
    torch.ops.load_library(path)
    torch.library.register_fake("shiftvoice::product", _product_shape)
    torch.library.register_fake("shiftvoice::attend", lambda query, *_: query.new_empty(query.shape))


def _product_shape(
    x: Tensor, weights: Tensor, scale: Tensor, bias: Tensor, outputs: int, dilation: int, *_: object
) -> Tensor:
    return x.new_empty(x.shape[0], x.shape[1] - (weights.shape[2] - 1) * dilation, outputs)
