"""What `fast` means on a CPU: weights rounded to eight bits. The arithmetic stays float32.

The rounding is done once, on the plain float32 layers. So every path, tuned or not, speaks with the same
weights, and a tuned layer merely stores them in fewer bytes.
"""

import torch
from torch import Tensor, nn


def int8_scale(weight: Tensor) -> Tensor:
    """One step of each output's weights, [out]."""
    return weight.flatten(1).abs().amax(1).clamp(min=1e-12) / 127


def round_to_int8(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            scale = int8_scale(layer.weight)[:, None]
            layer.weight.copy_((layer.weight / scale).round() * scale)


def narrowest_form(weight: Tensor) -> tuple[Tensor, Tensor]:
    """`weight` in the smallest type that loses nothing, and the scale [out] that restores it."""
    ones = weight.new_ones(len(weight))
    if torch.equal(narrow := weight.bfloat16(), weight):
        return narrow, ones
    scale = int8_scale(weight)
    steps = weight.flatten(1) / scale[:, None]
    if (steps - steps.round()).abs().max() < 1e-3:
        return steps.round().to(torch.int8).view_as(weight), scale
    return weight, ones
