"""The transformer of Pocket's backbone and of its codec.

It has the interface of a transformers decoder, but does not use that library, whose import would double the time to
first audio.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tts.layers.attention import RotaryEmbedding
from tts.layers.transformer import GeluLayer
from tts.models.checkpoint import Checkpoint


class Shape(NamedTuple):
    width: int
    heads: int
    key_heads: int
    head_size: int
    feed_forward: int


def pairs_to_halves(size: int) -> Tensor:
    """Return the channel permutation from interleaved RoPE, which Kyutai uses, to our half-split RoPE."""
    return torch.cat([torch.arange(0, size, 2), torch.arange(1, size, 2)])


def read_layer(file: Checkpoint, name: str, index: int, shape: Shape, scaled: bool) -> GeluLayer:
    width, heads, key_heads, size, feed_forward = shape
    projections = file.stored(f"{name}.self_attn.in_proj.weight", (heads + 2 * key_heads) * size, width)
    queries, *shared = torch.arange(len(projections)).view(-1, size).split([heads, key_heads, key_heads])
    # Only the smallest models use grouped-query attention. Each head gets a copy of its keys and values.
    order = torch.stack([queries, *(part.repeat_interleave(heads // key_heads, 0) for part in shared)])
    order[:2] = order[:2, :, pairs_to_halves(size)]  # Only the queries and the keys are rotated.
    weights = [
        projections.index_select(0, order.flatten()),
        file.stored(f"{name}.self_attn.out_proj.weight", width, heads * size),
        file.stored(f"{name}.linear1.weight", feed_forward, width),
        file.stored(f"{name}.linear2.weight", width, feed_forward),
    ]
    norms = [file.norm(f"{name}.norm{number}", width) for number in (1, 2)]
    scales = [file.floats(f"{name}.layer_scale_{number}.scale", width) for number in (1, 2) if scaled]
    return GeluLayer(index, heads, norms, weights, torch.stack(scales) if scaled else None)


class Transformer(nn.Module):
    def __init__(self, file: Checkpoint, name: str, layers: int, shape: Shape, base: float, scaled: bool) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(
            read_layer(file, f"{name}.layers.{i}", i, shape, scaled) for i in range(layers)
        )
        self.rotary_emb = RotaryEmbedding(shape.head_size, base)
