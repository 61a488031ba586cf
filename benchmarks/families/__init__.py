"""What `make check-gpu` needs of each family in the registry, in a module of the family's name.

`random_model(folder, tiny)` gives a model with random weights, and uses no network.
`upstream(model, device)`, if there is one, gives the family's own package as a `Speak`, or raises ImportError.
"""

from importlib import import_module
from typing import Any


def family(name: str) -> Any:
    return import_module(f"{__name__}.{name}")
