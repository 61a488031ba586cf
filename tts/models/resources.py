"""Whether this machine's CPU and memory are enough for a model. It is asked before anything is fetched."""

from contextlib import suppress
from pathlib import Path

import psutil

from tts.models.abilities import cost_of
from tts.models.registry import BEST
from tts.models.segments import Model

WORKING_BYTES = 10**9  # beside the weights: their packing, and a few rows' caches
CONTAINER = Path("/sys/fs/cgroup")


def free_memory() -> int:
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no container, or no limit on it
        held = dict(line.split() for line in (CONTAINER / "memory.stat").read_text().splitlines())["anon"]
        free = min(free, int((CONTAINER / "memory.max").read_text()) - int(held))
    return free


def memory_warning(model: Model) -> str | None:
    if not (weights := cost_of(model).weight_bytes) or (need := weights + WORKING_BYTES) <= (free := free_memory()):
        return None
    return (
        f"{Path(model.name).name} needs about {need / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free. "
        "Choose a smaller model."
    )


def speed_warning(model: Model, precision: str) -> str | None:
    if cost_of(model).suits_cpu:
        return None
    return (
        f"{Path(model.name).name} is made for a GPU, and a small CPU makes its speech more slowly than it plays. "
        f"The model `{BEST}` keeps pace{', and the precision `fast` helps this one' * (precision != 'fast')}."
    )
