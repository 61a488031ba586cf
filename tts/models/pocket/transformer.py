"""The transformer of Pocket's backbone and of its codec.

It is called as transformers' decoders are, but is our own: importing theirs would double the time to the first audio.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from tts.layers.activations import Activation, Linear
from tts.layers.attention import Angles, RotaryAttention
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


class SelfAttention(nn.Module):
    def __init__(self, file: Checkpoint, name: str, layer: int, shape: Shape) -> None:
        super().__init__()
        width, heads, key_heads, size, _ = shape
        weight = file.stored(f"{name}.in_proj.weight", (heads + 2 * key_heads) * size, width)
        queries, *shared = torch.arange(len(weight)).view(-1, size).split([heads, key_heads, key_heads])
        # Only the smallest models share keys and values between heads. Each head gets a copy, so one kernel does.
        order = torch.stack([queries, *(part.repeat_interleave(heads // key_heads, 0) for part in shared)])
        order[:2] = order[:2, :, pairs_to_halves(size)]  # of the queries and the keys
        self.in_proj = Linear(weight.index_select(0, order.flatten()))
        self.attend = RotaryAttention(layer)
        self.out_proj = file.linear(f"{name}.out_proj", width, heads * size)

    def forward(self, x: Tensor, position_embeddings: Angles, attention_mask: Tensor, **options: Any) -> Tensor:
        where = options["cache"], options["placement"]
        return self.out_proj(self.attend(self.in_proj(x), position_embeddings, attention_mask, *where).flatten(2))


class Layer(nn.Module):
    scales: Tensor | None

    def __init__(self, file: Checkpoint, name: str, layer: int, shape: Shape, scaled: bool) -> None:
        super().__init__()
        width, feed_forward = shape.width, shape.feed_forward
        self.input_layernorm = file.norm(f"{name}.norm1", width)
        self.self_attn = SelfAttention(file, f"{name}.self_attn", layer, shape)
        self.feed_forward = nn.Sequential(
            file.norm(f"{name}.norm2", width),
            file.linear(f"{name}.linear1", feed_forward, width),
            file.linear(f"{name}.linear2", width, feed_forward, activation=Activation.GELU),
        )
        scales = [file.floats(f"{name}.layer_scale_{number}.scale", width) for number in (1, 2) if scaled]
        self.register_buffer("scales", torch.stack(scales) if scaled else None)

    def forward(self, x: Tensor, **options: Any) -> Tensor:
        x = self._add(x, self.self_attn(self.input_layernorm(x), **options), 0)
        return self._add(x, self.feed_forward(x), 1)

    def _add(self, x: Tensor, y: Tensor, which: int) -> Tensor:
        return x + y if self.scales is None else torch.addcmul(x, y, self.scales[which])


class Transformer(nn.Module):
    frequencies: Tensor

    def __init__(self, file: Checkpoint, name: str, layers: int, shape: Shape, base: float, scaled: bool) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(Layer(file, f"{name}.layers.{i}", i, shape, scaled) for i in range(layers))
        depth = shape.head_size
        self.register_buffer("frequencies", 1.0 / base ** (torch.arange(0, depth, 2) / depth))

    def rotary_emb(self, x: Tensor, positions: Tensor) -> Angles:
        angles = positions[..., None] * self.frequencies
        return angles.cos(), angles.sin()
