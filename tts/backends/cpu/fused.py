"""A whole layer of a transformer as one call of our kernels. A step then has little else to do."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from tts.backends.cpu.packed import PackedGemm
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import CosSin
from tts.layers.transformer import GeluLayer
from tts.layers.weight_only import WeightOnlyLinear

PROJECTIONS = ("attention_in", "attention_out", "up", "down")


class FusedLayer(nn.Module):
    norms: Tensor
    scales: Tensor

    def __init__(
        self, index: int, gemms: Sequence[PackedGemm], norms: Sequence[Tensor], gated: bool, heads: int, eps: float
    ) -> None:
        super().__init__()
        for name, gemm in zip(PROJECTIONS, gemms, strict=True):
            self.register_buffer(name, gemm.weights)
        self.register_buffer("scales", torch.cat([gemm.scale for gemm in gemms]))
        self.register_buffer("norms", torch.cat([norm.detach().float() for norm in norms]))
        self.options = (gated, heads, gemms[-1].in_channels, eps, *(gemm.quant_max for gemm in gemms))
        self.index = index

    @classmethod
    def from_gated(cls, plain: Any, fast: bool = False) -> Self:
        """Stands in for a layer with transformers' names, RMS norms, a SiLU gate and no biases."""
        attention, mlp = plain.self_attn, plain.mlp
        groups = (
            [attention.q_proj, attention.k_proj, attention.v_proj], [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj], [mlp.down_proj],
        )  # fmt: skip
        gemms = [PackedGemm(WeightOnlyLinear.concatenate(group), fast) for group in groups]
        norms = [plain.input_layernorm, plain.post_attention_layernorm]
        norms += [getattr(attention, name, None) for name in ("q_norm", "k_norm")]
        weights = [norm.weight for norm in norms if hasattr(norm, "weight")]
        heads = attention.q_proj.out_features // attention.head_dim
        return cls(attention.layer_idx, gemms, weights, True, heads, plain.input_layernorm.variance_epsilon)

    @classmethod
    def from_gelu(cls, plain: GeluLayer, fast: bool = False) -> Self:
        gemms = [PackedGemm(getattr(plain, name), fast) for name in PROJECTIONS]
        for gemm, scale in zip(gemms[1::2], () if plain.scales is None else plain.scales, strict=False):
            gemm.scale[: len(scale)] *= scale
        norms = [*plain.attention_norm.parameters(), *plain.feed_forward_norm.parameters()]
        return cls(plain.attend.layer, gemms, norms, False, plain.heads, plain.attention_norm.eps)

    def forward(
        self,
        x: Tensor,
        position_embeddings: CosSin,
        attention_mask: Tensor,
        cache: StaticShiftKVCache,
        metadata: AttentionMetadata[Tensor],
        kv_only: bool = False,
        **_: object,
    ) -> Tensor:
        weights = self.norms, self.scales, *(getattr(self, name) for name in PROJECTIONS)
        cache_arguments = *cache.layer(self.index), metadata.slot_mapping, metadata.block_tables, attention_mask
        return torch.ops.shiftvoice.transformer_layer.default(
            x, *weights, *position_embeddings, *cache_arguments, kv_only, *self.options
        )
