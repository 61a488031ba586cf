"""Linear layers and convolutions on our kernel, with their weights packed in the order that it reads them."""

import mmap
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.cpu.kernels.library import Group, native, native_groups
from tts.layers.conv import Conv
from tts.layers.precision import as_whole_numbers, narrowest_form
from tts.layers.stored import Selection, StoredLinear

CHUNK = 16  # as in kernels/input.h
HUGE_PAGE = 2**21


class Packed(nn.Module):
    """Stands in for `plain`."""

    weights: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, plain: nn.Linear | Conv, fast: bool = False) -> None:
        """`fast` rounds the input, where the processor can then multiply several channels at once."""
        super().__init__()
        rounded = plain.scale if isinstance(plain, StoredLinear) else None  # its weights are in 8 bits already
        matrix: Any = plain.weight if rounded is None else plain.bits
        conv = plain if isinstance(plain, Conv) else Conv(matrix[..., None], None)
        self.reach, self.stride, self.past_shape = conv.reach, conv.stride, conv.past_shape
        self.in_channels, self.out_channels = conv.in_channels, conv.out_channels

        groups = native_groups() if fast and not isinstance(plain, Selection) else Group(0)
        weight, self.steps = conv.weight.detach(), 0
        weight, scale = narrowest_form(weight) if rounded is None else (weight, rounded)
        width = native().shiftvoice_panel_width()
        if len(weight) == 1:
            in_lane, width, weight = 1, 1, weight * scale.float()
        elif weight.dtype == torch.int8 and Group.BYTES in groups:
            in_lane = 4
        elif weight.dtype == torch.bfloat16 and Group.HALVES in groups:
            in_lane = 2
        elif Group.SHORTS in groups:
            in_lane, (weight, scale, self.steps) = 2, as_whole_numbers(weight, scale)
        else:
            in_lane = 1
        form = len(weight), conv.stride if conv is plain else 0, conv.dilation
        self.options = (*form, int(conv.activation), float(conv.slope), conv.residual, self.steps)

        spare = -len(weight) % width
        padding = (0, -self.in_channels % (in_lane * CHUNK), 0, 0, 0, spare)
        panels = F.pad(weight, padding) if any(padding) else weight
        panels = panels.unflatten(2, (-1, in_lane, CHUNK)).unflatten(0, (-1, width)).permute(0, 3, 2, 5, 1, 4)
        shape = panels.shape  # [panel, chunk, tap, CHUNK, width, in_lane]
        if weight.dtype == torch.bfloat16 and in_lane == 1:  # a lane then holds a weight of each half of the panel
            panels = panels.unflatten(4, (2, -1)).transpose(4, 5)
        bias = torch.zeros_like(scale) if plain.bias is None else plain.bias.detach().float()
        self.register_buffer("weights", _empty_like(panels).copy_(panels).view(shape))
        self.register_buffer("scale", F.pad(scale, (0, spare)))
        self.register_buffer("bias", F.pad(bias, (0, spare)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.shiftvoice.product.default(x, self.weights, self.scale, self.bias, *self.options)

    def stream(self, x: Tensor, past: Tensor, rows: Tensor, added: Tensor | None = None) -> Tensor:
        more = x.new_empty(0) if added is None else added
        return torch.ops.shiftvoice.stream.default(
            x, past, rows, more, self.weights, self.scale, self.bias, *self.options
        )


def _empty_like(tensor: Tensor) -> Tensor:
    """On huge pages where the system has them, since they are read some 7% faster."""
    if tensor.nbytes < HUGE_PAGE or not hasattr(mmap, "MADV_HUGEPAGE"):
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    memory = mmap.mmap(-1, tensor.nbytes + HUGE_PAGE, mmap.MAP_PRIVATE)
    start = -torch.frombuffer(memory, dtype=torch.uint8).data_ptr() % HUGE_PAGE
    with suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE, start, tensor.nbytes)
    return torch.frombuffer(memory, dtype=tensor.dtype, count=tensor.numel(), offset=start).view(tensor.shape)
