"""Checks, before any download, whether this machine's CPU and memory are enough for a model."""

from contextlib import suppress
from pathlib import Path

import psutil

from tts.models.base import Model
from tts.models.registry import PREFERRED_MODEL

WORKING_BYTES = 10**9  # Memory for packing the weights, and for the KV cache of a few rows.
FAST_LOADING_FACTOR = 1.5  # The int8 weights and their packed copy are both in memory until the self-check ends.
CGROUP = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """Return the available bytes, within the container's limit if there is one."""
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # There is no container, or it has no limit.
        used = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())["anon"]
        free = min(free, int((CGROUP / "memory.max").read_text()) - int(used))
    return free


def memory_warning(model: Model, precision: str) -> str | None:
    """Return a message for the user if the model would not fit in the free memory."""
    weights = model.capabilities.cost.weight_bytes * (FAST_LOADING_FACTOR if precision == "fast" else 1)
    if not weights or (need := weights + WORKING_BYTES) <= (free := free_memory()):
        return None
    return (
        f"{Path(model.name).name} needs about {need / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free. "
        "Choose a smaller model."
    )


def speed_warning(model: Model, precision: str) -> str | None:
    """Return a message for the user if the model is slower than real time on a CPU."""
    if model.capabilities.cost.is_realtime_on_cpu:
        return None
    return (
        f"{Path(model.name).name} is made for a GPU, and is slower than real time on a small CPU. "
        f"Use the model `{PREFERRED_MODEL}`{', or the precision `fast`' * (precision != 'fast')}."
    )
