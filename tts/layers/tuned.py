"""Makes a copy of a network whose layers are the fastest that this machine has. The weights keep their values."""

import copy
from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.attention import attend_in_place
from tts.layers.conv import Conv
from tts.layers.packed import Packed

Wins = Mapping[str, Mapping[int, bool]]  # for a kind of layer and a row count: is our kernel the faster?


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


def with_kernels(network: nn.Module, wins: Wins) -> nn.Module:
    """For a CPU, once the kernels' library is loaded. `network.cached_decoders` are those that use our cache."""
    tuned = _replace_layers(
        network, lambda layer: Packed(layer, wins) if isinstance(layer, nn.Linear | Conv) else layer
    )
    if all(wins.get("attention", {}).values()):
        for decoder in tuned.cached_decoders:  # type: ignore[union-attr]
            attend_in_place(decoder)
    return tuned


def in_half_precision(network: nn.Module) -> nn.Module:
    return _replace_layers(network, lambda layer: HalfLinear(layer) if isinstance(layer, nn.Linear) else layer)


@torch.no_grad()
def _replace_layers(network: nn.Module, replace: Callable[[nn.Module], nn.Module]) -> nn.Module:
    shared = {id(tensor): tensor for tensor in [*network.parameters(), *network.buffers()]}
    tuned = copy.deepcopy(network, shared)
    for parent in list(tuned.modules()):
        for name, child in list(parent.named_children()):
            setattr(parent, name, replace(child))
    return tuned
