"""Replacements for whole blocks of layers. Each runs as one call of our kernels.

That leaves little Python overhead in a step, and lets a whole vocoder run on the asynchronous work queue. In each
constructor, `plain` is the layer to replace, and `fast` allows quantized inputs.
"""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any, Self

import torch
from torch import Tensor, nn

from tts.backends.cpu.kernels.library import native
from tts.backends.cpu.packed import PackedGemm
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import CosSin
from tts.layers.conv import Conv, GatedConv, MultiReceptiveField
from tts.layers.transformer import GeluLayer
from tts.layers.weight_only import WeightOnlyLinear

PROJECTIONS = ("attention_in", "attention_out", "up", "down")
MAX_TAPS, SPLIT_TAPS = 7, 6  # They must match kernels/winograd.h.


class FusedLayer(nn.Module):
    """A whole transformer layer, including its attention and its write to the KV cache."""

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
        """Fuse a Llama or Qwen3 layer: transformers' attribute names, RMSNorm, SwiGLU and no biases."""
        attention, mlp = plain.self_attn, plain.mlp
        groups = (
            [attention.q_proj, attention.k_proj, attention.v_proj], [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj], [mlp.down_proj],
        )  # fmt: skip
        gemms = [PackedGemm(WeightOnlyLinear.concatenate(group), fast) for group in groups]
        norms = [plain.input_layernorm, plain.post_attention_layernorm]
        # Qwen3 also normalizes each query and key head. Other layers lack these norms, or have `nn.Identity` there.
        norms += [getattr(attention, name, None) for name in ("q_norm", "k_norm")]
        weights = [norm.weight for norm in norms if hasattr(norm, "weight")]
        heads = attention.q_proj.out_features // attention.head_dim
        return cls(attention.layer_idx, gemms, weights, True, heads, plain.input_layernorm.variance_epsilon)

    @classmethod
    def from_gelu(cls, plain: GeluLayer, fast: bool = False) -> Self:
        gemms = [PackedGemm(getattr(plain, name), fast) for name in PROJECTIONS]
        # Fold the LayerScale factors into the scales of `attention_out` and `down`.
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


class KernelHistoryConcat(nn.Module):
    """`HistoryConcat` as a kernel, so that it can be deferred together with the convolutions around it."""

    def forward(self, history: Tensor, history_length: int, x: Tensor, zeros: int) -> Tensor:
        return torch.ops.shiftvoice.concat_history.default(history, history_length, x, zeros)


class KernelChannelConcat(nn.Module):
    """`ChannelConcat` as a kernel, for one stream."""

    def forward(self, left: Tensor, left_channels: range, right: Tensor, right_channels: range) -> Tensor:
        return torch.ops.shiftvoice.concat_channels.default(
            left, left_channels.start, left_channels.stop, right, right_channels.start, right_channels.stop
        )


class FusedGatedConv(nn.Module):
    """A `GatedConv` for one stream. Its convolution must have 5 taps, no dilation and a multiple of 16 channels."""

    def __init__(self, plain: GatedConv, fast: bool = False) -> None:
        super().__init__()
        out = self.out = PackedGemm(plain.out, fast)
        self.context_size = plain.context_size
        self._weights = _transform_weights(plain.conv.weight)
        self._out_arguments = out.weights, out.scale, out.bias, out.quant_max, out.out_channels, plain.output_offset

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        return torch.ops.shiftvoice.gated_conv.default(x, self._weights, bias, *self._out_arguments)


class WinogradMrf(nn.Module):
    """A `MultiReceptiveField` that uses Winograd's algorithm, as kernels/winograd.h explains.

    Its convolutions must have an odd number of taps from 3 to 11, and a multiple of 32 channels.
    """

    def __init__(self, plain: MultiReceptiveField) -> None:
        super().__init__()
        convs: list[Conv] = [conv for branch in plain.branches for conv in branch]
        self.context_size = plain.context_size
        parts = [
            part
            for conv in convs
            for part in (conv.weight.split(SPLIT_TAPS, 1) if conv.weight.shape[1] > MAX_TAPS else [conv.weight])
        ]
        self._weights = torch.stack([_transform_weights(part) for part in parts])
        self._biases = torch.stack([conv.bias for conv in convs if conv.bias is not None])
        shapes = torch.tensor([[(conv.weight.shape[1], conv.dilation) for conv in each] for each in plain.branches])
        self._options = shapes, plain.block_size, convs[0].slope

    def forward(self, x: Tensor, emitted: int, last: bool) -> Tensor:
        return torch.ops.shiftvoice.winograd_mrf(x, self._weights, self._biases, *self._options, emitted, last)


def _transform_weights(weight: Tensor) -> Tensor:
    """Apply Winograd's filter transform, [out, taps, in] -> [point, panel, in, panel width].

    It evaluates the taps as a polynomial at each point, and divides by that point's Lagrange denominator.
    """
    roots = takewhile(bool, map(native().shiftvoice_winograd_root, count()))
    points = torch.tensor([0, *(sign * root for root in roots for sign in (1, -1))], dtype=torch.float64)
    divisors = (points[:, None] - points).fill_diagonal_(1).prod(1, keepdim=True)
    powers = points[:, None] ** torch.arange(weight.shape[1]) / divisors
    values = torch.einsum("pt,oti->pio", powers, weight.double()).float()
    values = torch.cat([values, weight[:, -1].T[None]])  # The value at infinity is the last tap.
    return values.unflatten(2, (-1, native().shiftvoice_panel_width())).transpose(1, 2).contiguous()
