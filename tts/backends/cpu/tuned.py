"""Makes a copy of a network whose layers are the fastest that this machine has. The weights keep their values."""

import copy
from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.cpu.packed import Packed, Wins
from tts.backends.cpu.winograd import WinogradBranches
from tts.layers.attention import attend_in_place
from tts.layers.branches import Branches
from tts.layers.conv import Conv


class HalfLinear(nn.Module):
    """Multiplies in half precision, for a GPU. Norms, attention and the residual stream stay in float32."""

    weight: Tensor

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.register_buffer("weight", plain.weight.detach().half())
        self.bias = plain.bias

    def forward(self, x: Tensor) -> Tensor:
        y = F.linear(x.half(), self.weight).float()
        return y if self.bias is None else y + self.bias


def with_kernels(network: Any, wins: Wins, fast: bool) -> nn.Module:
    """For a CPU, once the kernels' library is loaded.

    `network.cached_decoders` are the decoders that use our cache. `network.bulk` are the parts that do most of
    the arithmetic and can bear a little error in it.
    """
    tuned = _copy_sharing_tensors(network)
    if all(wins.get("branches", {}).values()):
        _replace(tuned, (Branches,), WinogradBranches)
    if fast and all(wins.get("whole numbers", {}).values()):
        for part in tuned.bulk:
            _replace(part, (nn.Linear, Conv), lambda layer: Packed(layer, wins, whole_numbers=True))
    _replace(tuned, (nn.Linear, Conv), lambda layer: Packed(layer, wins))
    if all(wins.get("attention", {}).values()):
        for decoder in tuned.cached_decoders:
            attend_in_place(decoder)
    return tuned


def in_half_precision(network: nn.Module) -> nn.Module:
    tuned = _copy_sharing_tensors(network)
    _replace(tuned, (nn.Linear,), HalfLinear)
    return tuned


def _copy_sharing_tensors(network: nn.Module) -> Any:
    return copy.deepcopy(network, {id(tensor): tensor for tensor in [*network.parameters(), *network.buffers()]})


def _replace(module: nn.Module, kinds: tuple[type, ...], make: Callable[[Any], nn.Module]) -> None:
    for name, child in list(module.named_children()):
        if isinstance(child, kinds):
            setattr(module, name, make(child))
        elif not isinstance(child, Packed):
            _replace(child, kinds, make)
