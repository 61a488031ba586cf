"""The transformer of Pocket's backbone and of its codec.

It is called as transformers' decoders are, but is our own: importing theirs would double the time to the first audio.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tts.layers.attention import Rotary
from tts.layers.transformer import GeluLayer
from tts.models.checkpoint import Checkpoint


class Shape(NamedTuple):
    width: int
    heads: int
    key_heads: int
    head_size: int
    feed_forward: int


def pairs_to_halves(size: int) -> Tensor:
    """The order of a head's channels: Kyutai rotates neighbours, and we rotate i with i + size / 2."""
    return torch.cat([torch.arange(0, size, 2), torch.arange(1, size, 2)])


def read_layer(file: Checkpoint, name: str, index: int, shape: Shape, scaled: bool) -> GeluLayer:
    width, heads, key_heads, size, feed_forward = shape
    projections = file.stored(f"{name}.self_attn.in_proj.weight", (heads + 2 * key_heads) * size, width)
    queries, *shared = torch.arange(len(projections)).view(-1, size).split([heads, key_heads, key_heads])
    # Only the smallest models share keys and values between heads. Each head gets a copy.
    order = torch.stack([queries, *(part.repeat_interleave(heads // key_heads, 0) for part in shared)])
    order[:2] = order[:2, :, pairs_to_halves(size)]  # of the queries and the keys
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
        self.rotary_emb = Rotary(shape.head_size, base)
