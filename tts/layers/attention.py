"""Runs a decoder's layers against our cache: one of transformers', or one that is called the same way."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.cache import AttentionMetadata, StaticShiftKVCache

PAGED_ATTENTION_PREFIX = "shiftvoice"  # in the name of an attention that reads the cache's pages where they are

CosSin = tuple[Tensor, Tensor]  # cosines and sines


def run_layers(decoder: Any, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]) -> Tensor:
    """[n, T, width] through `decoder.layers`, without its final norm.

    The decoder's own `forward` is passed over: it builds masks and swaps special embeddings, and we want neither.
    """
    options = layer_options(decoder, x, cache, metadata)
    for layer in decoder.layers:
        x = layer(x, **options)
    return x


def prefill(decoder: Any, x: Tensor, cache: StaticShiftKVCache, row: int, start: int = 0) -> None:
    """Store the keys and values of [1, T, width]. Nothing reads the output, so the last feed-forward is skipped."""
    prefill_rows(decoder, x, cache, cache.place_chunk(row, start, x.shape[1]))


def prefill_rows(decoder: Any, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]) -> None:
    """`prefill` for [n, T, width], where `place_chunks` has marked the padding."""
    options = layer_options(decoder, x, cache, metadata)
    *layers, last = decoder.layers
    for layer in layers:
        x = layer(x, **options)
    if hasattr(last, "self_attn"):
        last.self_attn(last.input_layernorm(x), **options)
    else:  # a GELU layer, or a whole layer as one kernel
        last(x, **options, kv_only=True)
    cache.lengths[metadata.rows] = metadata.positions.amax(1) + 1  # kernels that write the pages keep no count


def layer_options(
    decoder: Any, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]
) -> dict[str, Any]:
    """What each of the decoder's layers is called with."""
    return {
        "cache": cache,
        "attention_mask": cache.mask(metadata, x.dtype),
        "position_embeddings": decoder.rotary_emb(x, metadata.positions),
        "metadata": metadata,
        "gather": not hasattr(decoder, "config")
        or PAGED_ATTENTION_PREFIX not in (decoder.config._attn_implementation or ""),
    }


def use_attention(decoder: Any, device: str, attend: Callable[..., Tensor]) -> None:
    """Gives one of transformers' decoders `attend(query [n, T, H, D], keys, values, tables, mask, scale)`."""
    from transformers import AttentionInterface

    def attention_function(
        module: nn.Module, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, **options: Any
    ) -> tuple[Tensor, None]:
        return attend(
            query.transpose(1, 2), keys, values, options["metadata"].block_tables, mask, options["scaling"]
        ), None

    # It keeps one list of attentions, and a process may use several devices.
    AttentionInterface.register(name := f"{PAGED_ATTENTION_PREFIX}_{device}", attention_function)
    decoder.config._attn_implementation = name


class RotaryEmbedding(nn.Module):
    frequencies: Tensor

    def __init__(self, head_dim: int, base: float) -> None:
        super().__init__()
        self.register_buffer("frequencies", 1.0 / base ** (torch.arange(0, head_dim, 2) / head_dim), persistent=False)

    def forward(self, x: Tensor, positions: Tensor) -> CosSin:
        angles = positions[..., None] * self.frequencies
        return angles.cos(), angles.sin()


class RotaryAttention(nn.Module):
    """All of one layer's attention but its projections, as one module that a backend can replace."""

    def __init__(self, layer: int) -> None:
        super().__init__()
        self.layer = layer

    def forward(
        self,
        x: Tensor,
        angles: CosSin,
        mask: Tensor,
        cache: StaticShiftKVCache | None,
        metadata: AttentionMetadata[Tensor],
    ) -> Tensor:
        """x: [n, T, 3 * H * D] queries, keys and values; angles: [n, T, D / 2]. Returns [n, T, H, D]."""
        cos, sin = (part[:, None] for part in angles)
        parts = x.unflatten(2, (3, -1, 2 * cos.shape[3])).permute(2, 0, 3, 1, 4)
        low, high = parts[:2].chunk(2, 4)
        query, key = torch.cat([low * cos - high * sin, high * cos + low * sin], 4)
        if cache is None:
            return F.scaled_dot_product_attention(query, key, parts[2], mask).transpose(1, 2)
        return self.attend((query, key, parts[2]), mask, cache, metadata)

    def attend(
        self,
        parts: tuple[Tensor, Tensor, Tensor],
        mask: Tensor,
        cache: StaticShiftKVCache,
        metadata: AttentionMetadata[Tensor],
    ) -> Tensor:
        """parts: the rotated queries and keys, and the values, each [n, H, T, D]."""
        query, key, value = parts
        keys, values = cache.update(key, value, self.layer, {"metadata": metadata})
        return F.scaled_dot_product_attention(query, keys, values, mask).transpose(1, 2)
