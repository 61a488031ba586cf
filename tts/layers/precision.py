"""The forms in which a CPU's tuned layers keep weights.

`fast` rounds a backbone's weights to 8 bits as they are loaded. So every path, tuned or not, speaks with the same.
"""

import torch
from torch import Tensor

INT16_MAX = 2**15 - 1
WEIGHTS_TOTAL = 2**19  # of one output's rounded weights; it leaves 12 of a sum's 31 bits for the input


def int8_scale(weight: Tensor) -> Tensor:
    """One step of each output's weights, [out]."""
    return weight.flatten(1).abs().amax(1).clamp(min=1e-12) / 127


def narrowest_form(weight: Tensor) -> tuple[Tensor, Tensor]:
    """`weight` in the smallest type that loses nothing, and the scale [out] that restores it."""
    ones = torch.ones(len(weight))
    if (narrow := weight.bfloat16()) is weight or torch.equal(narrow, weight):
        return narrow, ones
    scale = int8_scale(weight)
    steps = weight.flatten(1) / scale[:, None]
    if (steps - steps.round()).abs().max() < 1e-3:
        return steps.round().to(torch.int8).view_as(weight), scale
    return weight, ones


def as_whole_numbers(weight: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, int]:
    """From `narrowest_form`: int8 or int16 weights, their scale, and the largest input that cannot overflow a sum."""
    if weight.dtype != torch.int8:
        sizes = weight.float().abs().flatten(1)
        scale = torch.maximum(sizes.sum(1) / WEIGHTS_TOTAL, sizes.amax(1) / INT16_MAX).clamp(min=1e-20)
        weight = (weight.float() / scale[:, None, None]).round().to(torch.int16)
    total = max(1, int(weight.abs().flatten(1).sum(1, dtype=torch.int32).max()))
    return weight, scale, min(INT16_MAX, (2**31 - 1) // total) - 1
