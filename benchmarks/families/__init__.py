"""Per-family hooks for `make check-gpu`. Each family that runs on a GPU needs a module of the same name here.

`random_model(folder, tiny)` returns a model with random weights, and must not download anything.

`upstream(model, device)` is optional. It returns the family's reference implementation as a `SpeakFn`, or raises
ImportError if that package is not installed.
"""

from importlib import import_module
from typing import Any

from tts.models.registry import FAMILIES

GPU_FAMILIES = [name for name, each in FAMILIES.items() if each.named("").capabilities.runs_on_gpu]


def family(name: str) -> Any:
    return import_module(f"{__name__}.{name}")
