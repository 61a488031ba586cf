"""A HiFi-GAN stage: the sum of several branches, each of two residual convolutions."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from tts.layers.conv import Conv


class MultiReceptiveField(nn.Module):
    """[1, reach + T, C] -> [1, T, C]. The branches share one input, so a stream keeps one history for them all."""

    def __init__(self, pairs: Iterable[tuple[Conv, Conv]]) -> None:
        super().__init__()
        pairs = list(pairs)
        self.pairs: Any = nn.ModuleList(nn.ModuleList(pair) for pair in pairs)
        self.context_size = max(inner.context_size + outer.context_size for inner, outer in pairs)

    def forward(self, x: Tensor, emitted: int, last: bool) -> Tensor:
        """`made` outputs came before these, and with `last` none follow. Beyond those ends, inner values are zero."""
        outputs = []
        for inner, outer in self.pairs:
            crop, margin = (self.context_size - inner.context_size - outer.context_size) // 2, outer.context_size // 2
            y = inner(x[:, crop : x.shape[1] - crop])
            if margin > emitted:
                y[:, : margin - emitted] = 0
            if last:
                y[:, -margin:] = 0
            outputs.append(outer(y))
        return sum(outputs[1:], outputs[0])
