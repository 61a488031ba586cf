"""Streams a stack of causal convolutions over [rows, time, channels]. Each row keeps every convolution's history."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from tts.layers.conv import prepend_history


class Snake(nn.Module):
    """The activation x + height * sin(frequency * x)^2, with both parameters for each channel."""

    frequency: Tensor
    height: Tensor

    def __init__(self, frequency: Tensor, inverse_height: Tensor) -> None:
        super().__init__()
        self.register_buffer("frequency", frequency)
        self.register_buffer("height", 1 / (inverse_height + 1e-9))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(x, torch.sin(x * self.frequency).square(), self.height)


class DepthwiseConv(nn.Module):
    """Maps [n, context_size + T, C] to [n, T, C]. `weight` is [C, 1, taps]."""

    taps: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor, dilation: int = 1) -> None:
        super().__init__()
        self.in_channels, self.context_size, self.dilation = len(weight), (weight.shape[2] - 1) * dilation, dilation
        self.register_buffer("taps", weight[:, 0].T.contiguous())
        self.register_buffer("bias", bias)

    def forward(self, x: Tensor) -> Tensor:
        length = x.shape[1] - self.context_size
        y = self.bias
        for index in range(self.taps.shape[0]):
            y = torch.addcmul(y, x.narrow(1, index * self.dilation, length), self.taps[index])
        return y


class Residual(nn.Sequential):
    """Layers whose output is added to their input."""


def receptive_frames(layers: nn.Module) -> int:
    """Return how many earlier input frames affect the output of an upsampling stack."""
    frames, rate = 0.0, 1
    for layer in layers.modules():
        frames += getattr(layer, "context_size", 0) / rate
        rate *= getattr(layer, "stride", 1)
    return math.ceil(frames)


class Histories(nn.Module):
    """The streaming state of `layers` for `rows` batch rows, and one extra row for padding.

    It holds no weights, so `run` also takes an optimized copy of the same layers.
    """

    def __init__(self, layers: nn.Module, rows: int, device: torch.device) -> None:
        super().__init__()
        layer: Any
        for name, layer in layers.named_modules():
            if getattr(layer, "context_size", 0):
                history = torch.zeros(rows + 1, layer.context_size, layer.in_channels, device=device)
                self.register_buffer(_buffer_name(name), history, persistent=False)

    def reset(self, row: int) -> None:
        for history in self.buffers():
            history[row] = 0

    def run(self, layer: nn.Module, x: Tensor, rows: Tensor, name: str = "") -> Tensor:
        """Run the next frames `x` of `rows` through the layers. `name` is the path to `layer` within them."""
        if isinstance(layer, nn.Sequential):
            y = x
            for index, inner in enumerate(layer):
                y = self.run(inner, y, rows, f"{name}.{index}".lstrip("."))
            return x + y if isinstance(layer, Residual) else y
        if (history := getattr(self, _buffer_name(name), None)) is not None:
            x = prepend_history(x, history, rows)
        return layer(x)


def _buffer_name(layer: str) -> str:
    return f"history_{layer.replace('.', '_')}"
