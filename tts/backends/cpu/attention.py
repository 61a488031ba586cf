"""Attention on our kernel, which reads the cache's pages where they are."""

from typing import Any

import torch
from torch import Tensor, nn

from tts.cache import Placement
from tts.layers.attention import IN_PLACE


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
