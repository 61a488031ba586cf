"""Swaps a network's layers in a copy of it. The weights keep their values, and are not copied."""

import copy
from collections.abc import Callable
from typing import Any

from torch import nn


def copy_sharing_tensors(network: nn.Module) -> Any:
    return copy.deepcopy(network, {id(tensor): tensor for tensor in [*network.parameters(), *network.buffers()]})


def replace_layers(module: nn.Module, kinds: tuple[type, ...], make: Callable[[Any], nn.Module]) -> None:
    for name, child in list(module.named_children()):
        if isinstance(child, kinds):
            setattr(module, name, make(child))
        else:
            replace_layers(child, kinds, make)
