"""Layers around weights as they were stored. Narrow ones are whole numbers, which `Module.float()` leaves alone."""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DEQUANTIZE_BLOCK_WEIGHTS = 2**18  # weights that are widened at a time on a CPU, so that they stay in its cache


def int8_scale(weight: Tensor) -> Tensor:
    """One step of each output's weights, [out]."""
    return weight.flatten(1).abs().amax(1).clamp(min=1e-12) / 127


def _to_raw(weight: Tensor) -> Tensor:
    return weight.view(torch.int16) if weight.dtype == torch.bfloat16 else weight.float()


def _from_raw(raw_weight: Tensor) -> Tensor:
    return raw_weight.view(torch.bfloat16) if raw_weight.dtype == torch.int16 else raw_weight


class WeightOnlyLinear(nn.Linear):
    """Multiplies in float32. A backend replaces it as it does any linear layer."""

    raw_weight: Tensor
    scale: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        nn.Module.__init__(self)
        self.out_features, self.in_features = weight.shape
        self.register_buffer("raw_weight", _to_raw(weight))
        self.register_buffer("scale", None)
        self.register_parameter("bias", None if bias is None else nn.Parameter(bias.float(), requires_grad=False))

    @classmethod
    def concatenate(cls, layers: Sequence["WeightOnlyLinear"]) -> Self:
        """One layer with the outputs of all. They have no biases, and are all rounded or none."""
        merged = cls(torch.empty(sum(layer.out_features for layer in layers), layers[0].in_features, device="meta"))
        merged.raw_weight = torch.cat([layer.raw_weight for layer in layers]) if layers[1:] else layers[0].raw_weight
        if scales := [layer.scale for layer in layers if layer.scale is not None]:
            merged.scale = torch.cat(scales)
        return merged

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        return _from_raw(self.raw_weight) if self.scale is None else self.raw_weight * self.scale[:, None]

    def quantize_to_int8(self) -> None:
        weight = self.weight.to(torch.float32, copy=True)
        self.scale = int8_scale(weight)
        self.raw_weight = weight.div_(self.scale[:, None]).round_().to(torch.int8)

    def dequantize(self) -> None:
        """For a model small enough, on torch's own operators, which are faster with float32."""
        self.raw_weight, self.scale = self.weight.float(), None

    def forward(self, x: Tensor) -> Tensor:
        weight = _from_raw(self.raw_weight)
        if weight.dtype == torch.float32:
            return F.linear(x, weight, self.bias)
        in_blocks = x.is_cpu and not torch.compiler.is_compiling()
        blocks = weight.split(max(1, DEQUANTIZE_BLOCK_WEIGHTS // self.in_features)) if in_blocks else [weight]
        y = torch.cat([F.linear(x, block.float()) for block in blocks], -1)
        y = y if self.scale is None else y * self.scale
        return y if self.bias is None else y + self.bias


class ChannelSelect(WeightOnlyLinear):
    """Moves channels and changes none: each row of its weights has a single 1. No precision may round its input."""


class WeightOnlyEmbedding(nn.Module):
    """An embedding whose rows come out in float32."""

    raw_weight: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("raw_weight", _to_raw(weight))

    def forward(self, ids: Tensor) -> Tensor:
        return _from_raw(self.raw_weight[ids]).float()
