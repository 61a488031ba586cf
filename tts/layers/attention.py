"""Runs a transformers decoder's layers against our cache."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from tts.cache import Placement, StaticShiftKVCache

IN_PLACE = "shiftvoice"  # the attention that reads the cache's pages where they are


def run_layers(decoder: Any, x: Tensor, cache: StaticShiftKVCache, placement: Placement[Tensor]) -> Tensor:
    """[n, T, width] through `decoder.layers`, without its final norm.

    The decoder's own `forward` is passed over: it builds masks and swaps special embeddings, and we want neither.
    """
    options = _options(decoder, x, cache, placement)
    for layer in decoder.layers:
        x = layer(x, **options)
    return x


def prefill(decoder: Any, x: Tensor, cache: StaticShiftKVCache, row: int, start: int = 0) -> None:
    """Store the keys and values of [1, T, width]. Nothing reads the output, so the last feed-forward is skipped."""
    options = _options(decoder, x, cache, cache.place_chunk(row, start, x.shape[1]))
    *layers, last = decoder.layers
    for layer in layers:
        x = layer(x, **options)
    last.self_attn(last.input_layernorm(x), **options)


def _options(decoder: Any, x: Tensor, cache: StaticShiftKVCache, placement: Placement[Tensor]) -> dict[str, Any]:
    return {
        "cache": cache,
        "attention_mask": cache.mask(placement, x.dtype),
        "position_embeddings": decoder.rotary_emb(x, placement.positions),
        "placement": placement,
        "gather": decoder.config._attn_implementation != IN_PLACE,
    }


def attend_in_place(decoder: Any) -> None:
    """Switch `decoder` to our attention kernel, which must be loaded."""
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
