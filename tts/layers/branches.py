"""A HiFi-GAN stage: the sum of several branches, each of two residual convolutions."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from tts.layers.conv import Conv
from tts.layers.packed import Packed


class Branches(nn.Module):
    """[1, reach + T, C] -> [1, T, C]. The branches share one input, so a stream keeps one history for them all."""

    def __init__(self, pairs: Iterable[tuple[Conv, Conv]]) -> None:
        super().__init__()
        pairs = list(pairs)
        self.pairs: Any = nn.ModuleList(nn.ModuleList(pair) for pair in pairs)
        self.reach = max(inner.reach + outer.reach for inner, outer in pairs)

    def forward(self, x: Tensor, made: int, last: bool) -> Tensor:
        """`made` outputs came before these, and with `last` none follow. Beyond those ends, inner values are zero."""
        convs = [conv for pair in self.pairs for conv in pair]
        if all(isinstance(conv, Packed) and conv.plain is None for conv in convs):
            return _in_one_pass(convs, x, made, last)
        outputs = []
        for inner, outer in self.pairs:
            spare, margin = (self.reach - inner.reach - outer.reach) // 2, outer.reach // 2
            y = inner(x[:, spare : x.shape[1] - spare])
            if margin > made:
                y[:, : margin - made] = 0
            if last:
                y[:, -margin:] = 0
            outputs.append(outer(y))
        return sum(outputs[1:], outputs[0])


def _in_one_pass(convs: list[Packed], x: Tensor, made: int, last: bool) -> Tensor:
    tensors = [tensor for conv in convs for tensor in (conv.weights, conv.scale, conv.bias)]
    dilations, slopes, _, steps = zip(*(conv.options for conv in convs), strict=True)
    return torch.ops.shiftvoice.branches(x, tensors, dilations, steps, slopes[0], made, last)
