"""The forms in which a CPU's tuned layers keep weights.

`fast` rounds a backbone's weights to 8 bits as they are loaded. So every path, tuned or not, speaks with the same.
"""

import torch
from torch import Tensor

INT16_MAX = 2**15 - 1
MAX_WEIGHT_L1_NORM = 2**19  # of one output's rounded weights; it leaves 12 of a sum's 31 bits for the input


def int8_scale(weight: Tensor) -> Tensor:
    """One step of each output's weights, [out]."""
    return weight.flatten(1).abs().amax(1).clamp(min=1e-12) / 127


def compress_losslessly(weight: Tensor) -> tuple[Tensor, Tensor]:
    """`weight` in the smallest type that loses nothing, and the scale [out] that restores it."""
    ones = torch.ones(len(weight))
    if (bf16 := weight.bfloat16()) is weight or torch.equal(bf16, weight):
        return bf16, ones
    scale = int8_scale(weight)
    levels = weight.flatten(1) / scale[:, None]
    if (levels - levels.round()).abs().max() < 1e-3:
        return levels.round().to(torch.int8).view_as(weight), scale
    return weight, ones


def quantize_for_int16_dot(weight: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, int]:
    """From `compress_losslessly`: int8 or int16 weights, their scale, and the largest input that cannot overflow a sum."""
    if weight.dtype != torch.int8:
        magnitudes = weight.float().abs().flatten(1)
        scale = torch.maximum(magnitudes.sum(1) / MAX_WEIGHT_L1_NORM, magnitudes.amax(1) / INT16_MAX).clamp(min=1e-20)
        weight = (weight.float() / scale[:, None, None]).round().to(torch.int16)
    max_l1_norm = max(1, int(weight.abs().flatten(1).sum(1, dtype=torch.int32).max()))
    return weight, scale, min(INT16_MAX, (2**31 - 1) // max_l1_norm) - 1
