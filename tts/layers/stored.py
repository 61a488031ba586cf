"""Layers around weights as they were stored. Narrow ones are whole numbers, which `Module.float()` leaves alone."""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.precision import int8_scale

BLOCK = 2**18  # weights that are widened at a time on a CPU, so that they stay in its cache


def _bits(weight: Tensor) -> Tensor:
    return weight.view(torch.int16) if weight.dtype == torch.bfloat16 else weight.float()


def _values(bits: Tensor) -> Tensor:
    return bits.view(torch.bfloat16) if bits.dtype == torch.int16 else bits


class StoredLinear(nn.Linear):
    """Multiplies in float32. A backend replaces it as it does any linear layer."""

    bits: Tensor
    scale: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        nn.Module.__init__(self)
        self.out_features, self.in_features = weight.shape
        self.register_buffer("bits", _bits(weight))
        self.register_buffer("scale", None)
        self.register_parameter("bias", None if bias is None else nn.Parameter(bias.float(), requires_grad=False))

    @classmethod
    def joined(cls, layers: Sequence["StoredLinear"]) -> Self:
        """One layer with the outputs of all. They have no biases, and are all rounded or none."""
        joined = cls(torch.empty(sum(layer.out_features for layer in layers), layers[0].in_features, device="meta"))
        joined.bits = torch.cat([layer.bits for layer in layers]) if layers[1:] else layers[0].bits
        if scales := [layer.scale for layer in layers if layer.scale is not None]:
            joined.scale = torch.cat(scales)
        return joined

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        return _values(self.bits) if self.scale is None else self.bits * self.scale[:, None]

    def quantize_to_int8(self) -> None:
        weight = self.weight.to(torch.float32, copy=True)
        self.scale = int8_scale(weight)
        self.bits = weight.div_(self.scale[:, None]).round_().to(torch.int8)

    def widen(self) -> None:
        """For a model small enough, on torch's own operators, which are faster with float32."""
        self.bits, self.scale = self.weight.float(), None

    def forward(self, x: Tensor) -> Tensor:
        weight = _values(self.bits)
        if weight.dtype == torch.float32:
            return F.linear(x, weight, self.bias)
        in_blocks = x.is_cpu and not torch.compiler.is_compiling()
        blocks = weight.split(max(1, BLOCK // self.in_features)) if in_blocks else [weight]
        y = torch.cat([F.linear(x, block.float()) for block in blocks], -1)
        y = y if self.scale is None else y * self.scale
        return y if self.bias is None else y + self.bias


class Selection(StoredLinear):
    """Moves channels and changes none: each row of its weights has a single 1. No precision may round its input."""


class StoredTable(nn.Module):
    """An embedding whose rows come out in float32."""

    bits: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("bits", _bits(weight))

    def forward(self, ids: Tensor) -> Tensor:
        return _values(self.bits[ids]).float()
