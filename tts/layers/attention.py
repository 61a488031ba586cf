"""Attention over the KV cache, and functions that run a decoder's layers against that cache.

A decoder is a transformers model, or any module with `layers` and `rotary_emb` that are called in the same way.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.cache import AttentionMetadata, StaticShiftKVCache

PAGED_ATTENTION_PREFIX = "shiftvoice"  # Marks our attention functions in transformers' registry.

CosSin = tuple[Tensor, Tensor]  # The cosines and sines of a rotary position embedding (RoPE).


def run_layers(decoder: Any, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]) -> Tensor:
    """Run [n, T, width] through `decoder.layers`, without the decoder's final norm.

    This bypasses the decoder's own `forward`, which would build its own masks and replace special embeddings.
    """
    options = layer_options(decoder, x, cache, metadata)
    for layer in decoder.layers:
        x = layer(x, **options)
    return x


def prefill(decoder: Any, x: Tensor, cache: StaticShiftKVCache, row: int, start: int = 0) -> None:
    """Write the keys and values of [1, T, width] to one row of the cache, from position `start` on."""
    prefill_rows(decoder, x, cache, cache.place_chunk(row, start, x.shape[1]))


def prefill_rows(decoder: Any, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]) -> None:
    """Write the keys and values of [n, T, width] to the cache. `metadata` marks any padding.

    Nothing reads the output, so the last layer's feed-forward network is skipped.
    """
    options = layer_options(decoder, x, cache, metadata)
    *layers, last = decoder.layers
    for layer in layers:
        x = layer(x, **options)
    if hasattr(last, "self_attn"):
        last.self_attn(last.input_layernorm(x), **options)
    else:  # It is a `GeluLayer`, or a layer that the backend has fused into one kernel.
        last(x, **options, kv_only=True)
    # A fused kernel writes to the pages directly, and does not update the lengths.
    cache.lengths[metadata.rows] = metadata.positions.amax(1) + 1


def layer_options(
    decoder: Any, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]
) -> dict[str, Any]:
    """Return the keyword arguments for each of the decoder's layers."""
    is_paged = hasattr(decoder, "config") and PAGED_ATTENTION_PREFIX in (decoder.config._attn_implementation or "")
    return {
        "cache": cache,
        "attention_mask": cache.mask(metadata, x.dtype),
        "position_embeddings": decoder.rotary_emb(x, metadata.positions),
        "metadata": metadata,
        "gather": not is_paged,
    }


def use_attention(decoder: Any, device: str, attend: Callable[..., Tensor]) -> None:
    """Make a transformers decoder call `attend(query [n, T, H, D], keys, values, block_tables, mask, scale)`."""
    from transformers import AttentionInterface

    def attention_function(
        module: nn.Module, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, **options: Any
    ) -> tuple[Tensor, None]:
        block_tables = options["metadata"].block_tables
        return attend(query.transpose(1, 2), keys, values, block_tables, mask, options["scaling"]), None

    # The name includes the device, because the registry is global and a process may use several devices.
    AttentionInterface.register(name := f"{PAGED_ATTENTION_PREFIX}_{device}", attention_function)
    decoder.config._attn_implementation = name


class RotaryEmbedding(nn.Module):
    """Computes RoPE's cosines and sines, each [n, T, head_dim / 2], for positions [n, T]."""

    frequencies: Tensor

    def __init__(self, head_dim: int, base: float) -> None:
        super().__init__()
        self.register_buffer("frequencies", 1.0 / base ** (torch.arange(0, head_dim, 2) / head_dim), persistent=False)

    def forward(self, x: Tensor, positions: Tensor) -> CosSin:
        angles = positions[..., None] * self.frequencies
        return angles.cos(), angles.sin()


class RotaryAttention(nn.Module):
    """RoPE and attention, without the projections. It is a module of its own so that a backend can replace it."""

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
        """Attend, and return [n, T, H, D].

        `x` is [n, T, 3 * H * D], the queries, keys and values. Each of `angles` is [n, T, D / 2].
        """
        cos, sin = (part[:, None] for part in angles)
        qkv = x.unflatten(2, (3, -1, 2 * cos.shape[3])).permute(2, 0, 3, 1, 4)
        low, high = qkv[:2].chunk(2, 4)
        query, key = torch.cat([low * cos - high * sin, high * cos + low * sin], 4)
        if cache is None:
            return F.scaled_dot_product_attention(query, key, qkv[2], mask).transpose(1, 2)
        return self.attend((query, key, qkv[2]), mask, cache, metadata)

    def attend(
        self,
        qkv: tuple[Tensor, Tensor, Tensor],
        mask: Tensor,
        cache: StaticShiftKVCache,
        metadata: AttentionMetadata[Tensor],
    ) -> Tensor:
        """Update the cache and attend. `qkv` has the rotated queries and keys, and the values, each [n, H, T, D]."""
        query, key, value = qkv
        keys, values = cache.update(key, value, self.layer, {"metadata": metadata})
        return F.scaled_dot_product_attention(query, keys, values, mask).transpose(1, 2)
