"""Describes the machine that a benchmark runs on, and measures its memory bandwidth."""

import os
import platform
import re
import time
from pathlib import Path

import torch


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
    """Return the bytes per second that all cores can read from a tensor that is far larger than their caches."""
    data, times = torch.ones(2**27), []
    for _ in range(7):
        started_at = time.perf_counter()
        data.sum()
        times.append(time.perf_counter() - started_at)
    return data.nbytes / min(times)
