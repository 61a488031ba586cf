"""Layers that keep their weights in bfloat16 or int8 to save memory, and compute in float32.

A bfloat16 weight is held as its int16 bit pattern, so that `Module.float()` does not convert it. The `fast` precision
quantizes a backbone to int8 when it is loaded, so the eager and the optimized layers use the same weights.
"""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DEQUANTIZE_BLOCK_WEIGHTS = 2**18  # A CPU converts this many weights at a time, so that they stay in its cache.


def int8_scale(weight: Tensor) -> Tensor:
    """Return the scale of each output channel for symmetric int8 quantization, [out]."""
    return weight.flatten(1).abs().amax(1).clamp(min=1e-12) / 127


def _to_raw(weight: Tensor) -> Tensor:
    return weight.view(torch.int16) if weight.dtype == torch.bfloat16 else weight.float()


def _from_raw(raw_weight: Tensor) -> Tensor:
    return raw_weight.view(torch.bfloat16) if raw_weight.dtype == torch.int16 else raw_weight


class WeightOnlyLinear(nn.Linear):
    """A linear layer with float32, bfloat16 or int8 weights. A backend replaces it like any other `nn.Linear`."""

    raw_weight: Tensor
    scale: Tensor | None  # [out], only for int8 weights.

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        nn.Module.__init__(self)  # `nn.Linear.__init__` would allocate float32 weights.
        self.out_features, self.in_features = weight.shape
        self.register_buffer("raw_weight", _to_raw(weight))
        self.register_buffer("scale", None)
        self.register_parameter("bias", None if bias is None else nn.Parameter(bias.float(), requires_grad=False))

    @classmethod
    def concatenate(cls, layers: Sequence["WeightOnlyLinear"]) -> Self:
        """Return one layer with the outputs of all `layers`. They must have no biases, and all or none must be int8."""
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
        """Convert the weights to float32. That takes more memory, but is faster on PyTorch's own operators."""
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


def weight_only_linears(*modules: nn.Module) -> list[WeightOnlyLinear]:
    return [layer for module in modules for layer in module.modules() if isinstance(layer, WeightOnlyLinear)]


def quantize_to_int8(*modules: nn.Module) -> None:
    """Quantize every `WeightOnlyLinear` in the modules, in place."""
    for layer in weight_only_linears(*modules):
        layer.quantize_to_int8()


class WeightOnlyEmbedding(nn.Module):
    """An embedding table in float32 or bfloat16 that returns float32 rows."""

    raw_weight: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("raw_weight", _to_raw(weight))

    def forward(self, ids: Tensor) -> Tensor:
        return _from_raw(self.raw_weight[ids]).float()
