"""Attention on our kernel, which reads the cache's pages where they are."""

from typing import Any

import torch
from torch import Tensor, nn

from tts.cache import Placement, StaticShiftKVCache
from tts.layers.attention import IN_PLACE, Angles, RotaryAttention


class InPlaceAttention(nn.Module):
    """Stands in for `plain`."""

    def __init__(self, plain: RotaryAttention) -> None:
        super().__init__()
        self.layer = plain.layer

    def forward(
        self, x: Tensor, angles: Angles, mask: Tensor, cache: StaticShiftKVCache, placement: Placement[Tensor]
    ) -> Tensor:
        keys, values = cache.layer(self.layer)
        query = torch.ops.shiftvoice.rotate_and_store.default(x, *angles, keys, values, placement.slots)
        return torch.ops.shiftvoice.attend.default(query, keys, values, placement.tables, mask, keys.shape[3] ** -0.5)


def attend_in_place(decoder: Any) -> None:
    """For one of transformers' decoders."""
    from transformers import AttentionInterface

    AttentionInterface.register(IN_PLACE, _paged_attention)
    decoder.config._attn_implementation = IN_PLACE


def _paged_attention(
    module: nn.Module,
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    *,
    scaling: float,
    placement: Placement[Tensor],
    **_: object,
) -> tuple[Tensor, None]:
    return torch.ops.shiftvoice.attend(query.transpose(1, 2), keys, values, placement.tables, mask, scaling), None
