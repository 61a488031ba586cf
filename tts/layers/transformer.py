"""A transformer's layer with layer norms and GELU. It is called as transformers' own layers are."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.attention import CosSin, RotaryAttention
from tts.layers.weight_only import WeightOnlyLinear


class GeluLayer(nn.Module):
    scales: Tensor | None

    def __init__(
        self, index: int, heads: int, norms: Sequence[nn.LayerNorm], weights: Sequence[Tensor], scales: Tensor | None
    ) -> None:
        """weights: into the attention (queries, keys and values) and out of it, then the feed-forward's two.

        scales: [2, width], of what the attention and the feed-forward add.
        """
        super().__init__()
        self.heads, self.attend, (self.attention_norm, self.feed_forward_norm) = heads, RotaryAttention(index), norms
        self.attention_in, self.attention_out, self.up, self.down = map(WeightOnlyLinear, weights)
        self.register_buffer("scales", scales)

    def forward(self, x: Tensor, position_embeddings: CosSin, attention_mask: Tensor, **options: Any) -> Tensor:
        projected, where = self.attention_in(self.attention_norm(x)), (options["cache"], options["metadata"])
        attended = self.attend(projected, position_embeddings, attention_mask, *where)
        if options.get("kv_only"):
            return x
        x = self._add(x, self.attention_out(attended.flatten(2)), 0)
        return self._add(x, self.down(F.gelu(self.up(self.feed_forward_norm(x)), approximate="tanh")), 1)

    def _add(self, x: Tensor, y: Tensor, which: int) -> Tensor:
        return x + y if self.scales is None else torch.addcmul(x, y, self.scales[which])
