"""A whole layer of a transformer as one call of our kernels. A step then has little else to do."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from tts.backends.cpu.packed import Packed
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import Angles
from tts.layers.stored import StoredLinear
from tts.layers.transformer import GeluLayer

PRODUCTS = ("attention_in", "attention_out", "up", "down")


class FusedLayer(nn.Module):
    norms: Tensor
    scales: Tensor

    def __init__(
        self, index: int, products: Sequence[Packed], norms: Sequence[Tensor], gated: bool, heads: int, eps: float
    ) -> None:
        super().__init__()
        for name, product in zip(PRODUCTS, products, strict=True):
            self.register_buffer(name, product.weights)
        self.register_buffer("scales", torch.cat([product.scale for product in products]))
        self.register_buffer("norms", torch.cat([norm.detach().float() for norm in norms]))
        self.options = (gated, heads, products[-1].in_channels, eps, *(product.steps for product in products))
        self.index = index

    @classmethod
    def of_gated(cls, plain: Any, fast: bool = False) -> Self:
        """Stands in for a layer with transformers' names, RMS norms, a SiLU gate and no biases."""
        attention, mlp = plain.self_attn, plain.mlp
        groups = (
            [attention.q_proj, attention.k_proj, attention.v_proj], [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj], [mlp.down_proj],
        )  # fmt: skip
        products = [Packed(StoredLinear.joined(group), fast) for group in groups]
        norms = [plain.input_layernorm, plain.post_attention_layernorm]
        norms += [getattr(attention, name, None) for name in ("q_norm", "k_norm")]
        weights = [norm.weight for norm in norms if hasattr(norm, "weight")]
        heads = attention.q_proj.out_features // attention.head_dim
        return cls(attention.layer_idx, products, weights, True, heads, plain.input_layernorm.variance_epsilon)

    @classmethod
    def of_gelu(cls, plain: GeluLayer, fast: bool = False) -> Self:
        products = [Packed(getattr(plain, name), fast) for name in PRODUCTS]
        for product, scale in zip(products[1::2], () if plain.scales is None else plain.scales, strict=False):
            product.scale[: len(scale)] *= scale
        norms = [*plain.attention_norm.parameters(), *plain.feed_forward_norm.parameters()]
        return cls(plain.attend.layer, products, norms, False, plain.heads, plain.attention_norm.eps)

    def forward(
        self,
        x: Tensor,
        position_embeddings: Angles,
        attention_mask: Tensor,
        cache: StaticShiftKVCache,
        metadata: AttentionMetadata[Tensor],
        stores_only: bool = False,
        **_: object,
    ) -> Tensor:
        weights = self.norms, self.scales, *(getattr(self, name) for name in PRODUCTS)
        where = *cache.layer(self.index), metadata.slot_mapping, metadata.block_tables, attention_mask
        return torch.ops.shiftvoice.layer.default(x, *weights, *position_embeddings, *where, stores_only, *self.options)
