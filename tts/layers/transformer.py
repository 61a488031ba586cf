"""Transformer layers that are called like those of transformers. Importing theirs would double the startup time."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.attention import CosSin, RotaryAttention, RotaryEmbedding
from tts.layers.weight_only import WeightOnlyLinear


class GeluLayer(nn.Module):
    """A pre-norm transformer layer with LayerNorm and a GELU feed-forward network.

    Args:
        index: The layer's index in the KV cache.
        heads: The number of attention heads.
        norms: The norms before the attention and before the feed-forward network.
        weights: The fused QKV projection, the attention's output projection, and the up and down projections.
        scales: LayerScale factors, [2, width], for the outputs of the attention and the feed-forward network.
    """

    scales: Tensor | None

    def __init__(
        self, index: int, heads: int, norms: Sequence[nn.LayerNorm], weights: Sequence[Tensor], scales: Tensor | None
    ) -> None:
        super().__init__()
        self.heads, self.attend, (self.attention_norm, self.feed_forward_norm) = heads, RotaryAttention(index), norms
        self.attention_in, self.attention_out, self.up, self.down = map(WeightOnlyLinear, weights)
        self.register_buffer("scales", scales)

    def forward(self, x: Tensor, position_embeddings: CosSin, attention_mask: Tensor, **options: Any) -> Tensor:
        qkv = self.attention_in(self.attention_norm(x))
        attended = self.attend(qkv, position_embeddings, attention_mask, options["cache"], options["metadata"])
        if options.get("kv_only"):
            return x
        x = self._add_residual(x, self.attention_out(attended.flatten(2)), 0)
        return self._add_residual(x, self.down(F.gelu(self.up(self.feed_forward_norm(x)), approximate="tanh")), 1)

    def _add_residual(self, x: Tensor, y: Tensor, which: int) -> Tensor:
        return x + y if self.scales is None else torch.addcmul(x, y, self.scales[which])


class RMSNorm(nn.RMSNorm):
    variance_epsilon = 1e-6  # This is transformers' name for `eps`, which a backend reads.

    def __init__(self, width: int) -> None:
        super().__init__(width, self.variance_epsilon)


class Attention(nn.Module):
    def __init__(self, index: int, width: int, heads: int) -> None:
        super().__init__()
        self.layer_idx, self.head_dim, self.attend = index, width // heads, RotaryAttention(index)
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (_linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, position_embeddings: CosSin, attention_mask: Tensor, **options: Any) -> Tensor:
        qkv = torch.cat([self.q_proj(x), self.k_proj(x), self.v_proj(x)], 2)
        attended = self.attend(qkv, position_embeddings, attention_mask, options["cache"], options["metadata"])
        return self.o_proj(attended.flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.gate_proj, self.up_proj = _linear(width, inner), _linear(width, inner)
        self.down_proj = _linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class LlamaLayer(nn.Module):
    def __init__(self, index: int, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.input_layernorm, self.self_attn = RMSNorm(width), Attention(index, width, heads)
        self.post_attention_layernorm, self.mlp = RMSNorm(width), FeedForward(width, feed_forward)

    def forward(self, x: Tensor, **options: Any) -> Tensor:
        x = x + self.self_attn(self.input_layernorm(x), **options)
        return x + self.mlp(self.post_attention_layernorm(x))


class Llama(nn.Module):
    """A Llama decoder, with transformers' weight names. For inference with a KV cache, pass it to `run_layers`."""

    def __init__(self, layers: int, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(LlamaLayer(index, width, heads, feed_forward) for index in range(layers))
        self.norm, self.rotary_emb = RMSNorm(width), RotaryEmbedding(width // heads, 10_000)

    def forward(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        """Run without a cache, for training. `x` is [n, T, width], `positions` is [n, T] and `mask` is [n, 1, T, T]."""
        angles = self.rotary_emb(x, positions)
        for layer in self.layers:
            x = layer(x, position_embeddings=angles, attention_mask=mask, cache=None, metadata=None)
        return self.norm(x)


def _linear(inputs: int, outputs: int) -> nn.Linear:
    nn.init.normal_((layer := nn.Linear(inputs, outputs, bias=False)).weight, std=0.02)
    return layer
