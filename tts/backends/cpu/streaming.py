"""What lies between a stream's convolutions, on our kernels, so that a whole vocoder can be put off."""

import torch
from torch import Tensor, nn

from tts.backends.cpu.packed import Packed
from tts.layers.conv import Join
from tts.layers.gate import Gate


class KernelJoin(nn.Module):
    def __init__(self, plain: Join) -> None:
        super().__init__()

    def forward(self, past: Tensor, held: int, x: Tensor, zeros: int) -> Tensor:
        return torch.ops.shiftvoice.join.default(past, held, x, zeros)


class FusedGate(nn.Module):
    """Stands in for `plain`, whose convolution has no dilation."""

    def __init__(self, plain: Gate, fast: bool = False) -> None:
        super().__init__()
        conv, out = self.conv, self.out = Packed(plain.conv, fast), Packed(plain.out, fast)
        self.reach = plain.reach
        self._parts = [part for each in (conv, out) for part in (each.weights, each.scale, each.bias, each.steps)]
        self._sizes = conv.in_channels, out.in_channels, out.out_channels, plain.changed

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.shiftvoice.gate.default(x, *self._parts, *self._sizes)
