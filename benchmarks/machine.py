"""Describes the machine that a benchmark runs on, and measures its memory bandwidth."""

import os
import platform
import re
import timeit
from pathlib import Path

import torch

from tts.backends.cpu.packed import PackedGemm
from tts.backends.device import open_backend
from tts.layers.weight_only import WeightOnlyLinear
from tts.settings import Settings


def cpu_capability() -> str:
    """Return the widest instruction set that torch uses here, such as AVX2."""
    return torch.backends.cpu.get_cpu_capability()


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = match[1] if match else platform.processor()
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{processor}, {os.cpu_count()} cores, {cpu_capability()}{gpu}, torch {torch.__version__}"


def memory_bandwidth() -> float:
    """Return the most bytes per second that all cores read from weights that are far larger than their caches.

    This uses our own matrix-vector kernel, because `torch.sum` may read more slowly than the model does.
    """
    open_backend("cpu", "exact", Settings.from_env().cache_dir).load_kernels()
    layer, x = PackedGemm(WeightOnlyLinear(torch.ones(2**16, 2**12, dtype=torch.bfloat16))), torch.ones(1, 2**12)
    return layer.weights.nbytes / min(timeit.repeat(lambda: layer(x), number=1, repeat=50))
