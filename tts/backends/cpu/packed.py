"""Linear layers and convolutions on our kernel, with their weights packed in the order that it reads them."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.cpu.kernels.library import native
from tts.layers.activations import activation_of
from tts.layers.conv import Conv
from tts.layers.precision import as_whole_numbers, narrowest_form
from tts.layers.stored import StoredLinear

CHUNK = 16  # as in kernels/product.h


class Packed(nn.Module):
    """Stands in for `plain`."""

    weights: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, plain: nn.Linear | Conv, whole_numbers: bool = False) -> None:
        """`whole_numbers` trades a little error for speed."""
        super().__init__()
        rounded = plain.scale if isinstance(plain, StoredLinear) else None  # its weights are in 8 bits already
        matrix: Any = plain.weight if rounded is None else plain.bits
        conv = plain if isinstance(plain, Conv) else Conv(matrix[..., None], None)
        self.reach, self.stride = conv.reach, conv.stride
        self.in_channels, self.out_channels = conv.in_channels, conv.out_channels

        weight, steps = conv.weight.detach(), 0
        weight, scale = narrowest_form(weight) if rounded is None else (weight, rounded)
        if whole_numbers:
            weight, scale, steps = as_whole_numbers(weight, scale)
        form = len(weight), conv.stride if conv is plain else 0, conv.dilation
        self.options = (*form, int(activation_of(plain)), float(conv.slope), conv.residual, steps)

        spare = -len(weight) % (width := native().shiftvoice_panel_width())
        line = (CHUNK, 2) if whole_numbers else (CHUNK,)
        padding = (0, -self.in_channels % math.prod(line), 0, 0, 0, spare)
        panels = F.pad(weight, padding) if any(padding) else weight
        panels = panels.unflatten(2, (-1, *line)).unflatten(0, (-1, width)).transpose(2, 3).movedim(1, 4)
        if weight.dtype == torch.bfloat16:  # one 32-bit lane then holds a weight of each half of the panel
            panels = panels.unflatten(4, (2, -1)).transpose(4, 5).flatten(4)
        bias = torch.zeros_like(scale) if plain.bias is None else plain.bias.detach().float()
        self.register_buffer("weights", panels.contiguous())
        self.register_buffer("scale", F.pad(scale, (0, spare)))
        self.register_buffer("bias", F.pad(bias, (0, spare)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.shiftvoice.product.default(x, self.weights, self.scale, self.bias, *self.options)
