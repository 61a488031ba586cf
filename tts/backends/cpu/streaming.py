"""What lies between a stream's convolutions, on our kernels, so that a whole vocoder can be put off."""

import torch
from torch import Tensor, nn

from tts.backends.cpu.packed import PackedGemm
from tts.layers.conv import HistoryConcat
from tts.layers.gate import GatedConv


class KernelHistoryConcat(nn.Module):
    def __init__(self, plain: HistoryConcat) -> None:
        super().__init__()

    def forward(self, history: Tensor, history_length: int, x: Tensor, zeros: int) -> Tensor:
        return torch.ops.shiftvoice.concat_history.default(history, history_length, x, zeros)


class FusedGatedConv(nn.Module):
    """Stands in for `plain`, whose convolution has no dilation."""

    def __init__(self, plain: GatedConv, fast: bool = False) -> None:
        super().__init__()
        conv, out = self.conv, self.out = PackedGemm(plain.conv, fast), PackedGemm(plain.out, fast)
        self.context_size = plain.context_size
        self._parts = [part for each in (conv, out) for part in (each.weights, each.scale, each.bias, each.quant_max)]
        self._sizes = conv.in_channels, out.in_channels, out.out_channels, plain.output_offset

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.shiftvoice.gated_conv.default(x, *self._parts, *self._sizes)
