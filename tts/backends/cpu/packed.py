"""Linear layers and convolutions on our kernel, with their weights packed in the order that it reads them."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.conv import Conv
from tts.layers.precision import as_whole_numbers, narrowest_form

CHUNK = 16  # as in kernels/product.h

Wins = Mapping[str, Mapping[int, bool]]  # for a kind of layer and a row count: is our kernel the faster?


class Packed(nn.Module):
    """Stands in for `plain`, and keeps it only if it is the faster of the two for some number of rows."""

    weights: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, plain: nn.Linear | Conv, wins: Wins, whole_numbers: bool = False) -> None:
        """With no entry in `wins`, our kernel is used. `whole_numbers` trades a little error for speed."""
        super().__init__()
        conv = plain if isinstance(plain, Conv) else Conv(plain.weight[..., None], None)
        self.is_linear, self.outputs = conv is not plain, len(conv.weight)
        self.reach, self.stride = conv.reach, conv.stride
        self.in_channels, self.out_channels = conv.in_channels, conv.out_channels

        weight, scale, steps = *narrowest_form(conv.weight.detach()), 0
        self.kind = f"{'linear' if self.is_linear else 'conv'} {str(weight.dtype).removeprefix('torch.')}"
        self.wins = dict(wins.get(self.kind, {}))
        self.plain = None if all(self.wins.values()) else plain
        if whole_numbers:
            weight, scale, steps = as_whole_numbers(weight, scale)
        self.options = (conv.dilation, float(conv.slope), conv.residual, steps)

        spare = -self.outputs % (width := torch.ops.shiftvoice.panel_width())
        line = (CHUNK, 2) if whole_numbers else (CHUNK,)
        panels = F.pad(weight, (0, -self.in_channels % math.prod(line), 0, 0, 0, spare))
        panels = panels.unflatten(2, (-1, *line)).unflatten(0, (-1, width)).transpose(2, 3).movedim(1, 4)
        if weight.dtype == torch.bfloat16:  # one 32-bit lane then holds a weight of each half of the panel
            panels = panels.unflatten(4, (2, -1)).transpose(4, 5).flatten(4)
        bias = torch.zeros_like(scale) if plain.bias is None else plain.bias.detach()
        self.register_buffer("weights", panels.contiguous())
        self.register_buffer("scale", F.pad(scale, (0, spare)))
        self.register_buffer("bias", F.pad(bias, (0, spare)))

    def forward(self, x: Tensor) -> Tensor:
        if self.plain is not None and not nearest(self.wins, x.numel() // self.in_channels):
            return self.plain(x)
        sequences = x.reshape(1, -1, self.in_channels) if self.is_linear else x
        y = torch.ops.shiftvoice.product(sequences, self.weights, self.scale, self.bias, self.outputs, *self.options)
        return y.view(*x.shape[:-1], self.outputs) if self.is_linear else y.view(len(x), -1, self.out_channels)


def nearest(timed: Mapping[int, bool], rows: int) -> bool:
    return timed[min(timed, key=lambda count: max(count / rows, rows / count))]
