"""A HiFi-GAN stage on our kernel for Winograd's method, which `kernels/winograd.h` explains."""

from itertools import count, takewhile

import torch
from torch import Tensor, nn

from tts.backends.cpu.kernels.library import native
from tts.layers.branches import MultiReceptiveField
from tts.layers.conv import Conv


class WinogradMrf(nn.Module):
    """Stands in for `plain`, whose convolutions must have 3, 5 or 7 taps and a multiple of 32 channels."""

    def __init__(self, plain: MultiReceptiveField) -> None:
        super().__init__()
        convs: list[Conv] = [conv for pair in plain.pairs for conv in pair]
        self.context_size = plain.context_size
        self._weights = torch.stack([_transform_weights(conv.weight) for conv in convs])
        self._biases = torch.stack([conv.bias for conv in convs if conv.bias is not None])
        self._options = torch.tensor([(conv.weight.shape[1], conv.dilation) for conv in convs]), convs[0].slope

    def forward(self, x: Tensor, emitted: int, last: bool) -> Tensor:
        return torch.ops.shiftvoice.winograd_mrf(x, self._weights, self._biases, *self._options, emitted, last)


def _transform_weights(weight: Tensor) -> Tensor:
    """[out, taps, in] -> [point, panel, in, panel width]: the taps as a polynomial, valued at each point."""
    roots = takewhile(bool, map(native().shiftvoice_winograd_root, count()))
    points = torch.tensor([0, *(sign * root for root in roots for sign in (1, -1))], dtype=torch.float64)
    divisors = (points[:, None] - points).fill_diagonal_(1).prod(1, keepdim=True)
    powers = points[:, None] ** torch.arange(weight.shape[1]) / divisors
    values = torch.einsum("pt,oti->pio", powers, weight.double()).float()
    values = torch.cat([values, weight[:, -1].T[None]])  # at infinity, only the last tap counts
    return values.unflatten(2, (-1, native().shiftvoice_panel_width())).transpose(1, 2).contiguous()
