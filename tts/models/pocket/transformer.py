"""The transformer of Pocket's backbone and of its codec.

It is called as transformers' decoders are, but is our own: importing theirs would double the time to the first audio.
"""

from typing import Any

import torch
from torch import Tensor, nn

from tts.layers.activations import Activation, Linear
from tts.layers.attention import Angles, RotaryAttention
from tts.models.checkpoint import Checkpoint


def pairs_to_halves(size: int) -> Tensor:
    """The order of a head's channels: Kyutai rotates neighbours, and we rotate i with i + size / 2."""
    return torch.cat([torch.arange(0, size, 2), torch.arange(1, size, 2)])


class SelfAttention(nn.Module):
    def __init__(self, file: Checkpoint, name: str, layer: int, width: int, heads: int) -> None:
        super().__init__()
        order = torch.arange(3 * width).view(3, heads, -1)
        order[:2] = order[:2, :, pairs_to_halves(width // heads)]  # of the queries and the keys
        self.in_proj = Linear(file.stored(f"{name}.in_proj.weight", 3 * width, width).index_select(0, order.flatten()))
        self.attend = RotaryAttention(layer)
        self.out_proj = file.linear(f"{name}.out_proj", width, width)

    def forward(self, x: Tensor, position_embeddings: Angles, attention_mask: Tensor, **options: Any) -> Tensor:
        where = options["cache"], options["placement"]
        return self.out_proj(self.attend(self.in_proj(x), position_embeddings, attention_mask, *where).flatten(2))


class Layer(nn.Module):
    scales: Tensor | None

    def __init__(self, file: Checkpoint, name: str, layer: int, shape: tuple[int, int, int], scaled: bool) -> None:
        super().__init__()
        width, heads, feed_forward = shape
        self.input_layernorm = file.norm(f"{name}.norm1", width)
        self.self_attn = SelfAttention(file, f"{name}.self_attn", layer, width, heads)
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

    def __init__(
        self, file: Checkpoint, name: str, layers: int, shape: tuple[int, int, int], base: float, scaled: bool
    ) -> None:
        """shape: the width, the heads and the feed-forward's width."""
        super().__init__()
        self.layers: Any = nn.ModuleList(Layer(file, f"{name}.layers.{i}", i, shape, scaled) for i in range(layers))
        depth = shape[0] // shape[1]
        self.register_buffer("frequencies", 1.0 / base ** (torch.arange(0, depth, 2) / depth))

    def rotary_emb(self, x: Tensor, positions: Tensor) -> Angles:
        angles = positions[..., None] * self.frequencies
        return angles.cos(), angles.sin()
