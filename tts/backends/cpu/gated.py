"""A whole Llama-style layer as one call of our kernels. A step of a hundred layers then has little else to do."""

from typing import Any

import torch
from torch import Tensor, nn

from tts.backends.cpu.packed import Packed
from tts.cache import Placement, StaticShiftKVCache
from tts.layers.attention import Angles
from tts.layers.stored import StoredLinear

PRODUCTS = ("attention_in", "attention_out", "gate_and_up", "down")


class GatedLayer(nn.Module):
    """Stands in for `plain`: one of transformers' layers with RMS norms, a SiLU gate and no biases."""

    norms: Tensor
    scales: Tensor

    def __init__(self, plain: Any, whole_numbers: bool = False) -> None:
        super().__init__()
        attention, mlp = plain.self_attn, plain.mlp
        groups = (
            [attention.q_proj, attention.k_proj, attention.v_proj], [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj], [mlp.down_proj],
        )  # fmt: skip
        products = [Packed(StoredLinear.joined(group), whole_numbers) for group in groups]
        for name, product in zip(PRODUCTS, products, strict=True):
            self.register_buffer(name, product.weights)
        self.register_buffer("scales", torch.cat([product.scale for product in products]))
        norms = [plain.input_layernorm, plain.post_attention_layernorm]
        norms += [getattr(attention, name, None) for name in ("q_norm", "k_norm")]
        self.register_buffer("norms", torch.cat([norm.weight.float() for norm in norms if hasattr(norm, "weight")]))
        sizes = attention.q_proj.out_features // attention.head_dim, mlp.down_proj.in_features
        self.options = (*sizes, plain.input_layernorm.variance_epsilon, *(product.options[-1] for product in products))
        self.layer = attention.layer_idx

    def forward(
        self,
        x: Tensor,
        position_embeddings: Angles,
        attention_mask: Tensor,
        cache: StaticShiftKVCache,
        placement: Placement[Tensor],
        **_: object,
    ) -> Tensor:
        weights = self.norms, self.scales, *(getattr(self, name) for name in PRODUCTS)
        where = *cache.layer(self.layer), placement.slots, placement.tables, attention_mask
        return torch.ops.shiftvoice.gated_layer.default(x, *weights, *position_embeddings, *where, *self.options)
