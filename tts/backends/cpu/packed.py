"""Linear layers and convolutions on our GEMM kernel, with their weights packed in the order that it reads them."""

import mmap
from contextlib import suppress
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.cpu.kernels.library import DotFormat, native, native_dot_formats
from tts.layers.conv import Conv
from tts.layers.weight_only import WeightOnlyLinear, int8_scale

CHUNK = 16  # It must match CHUNK in kernels/gemm_input.h.
INT16_MAX = 2**15 - 1
MAX_WEIGHT_L1_NORM = 2**19  # For one output's quantized weights. It leaves 12 of an int32 sum's 31 bits for the input.
HUGE_PAGE_BYTES = 2**21


class PackedGemm(nn.Module):
    """Replaces the linear layer or convolution `plain`. kernels/gemm.h describes the layout of the weights.

    With `fast`, the input is quantized if the processor has a dot-product instruction for the weights' type.
    """

    weights: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, plain: nn.Linear | Conv, fast: bool = False) -> None:
        super().__init__()
        int8_scales = plain.scale if isinstance(plain, WeightOnlyLinear) else None
        matrix: Any = plain.weight if int8_scales is None else plain.raw_weight
        conv = plain if isinstance(plain, Conv) else Conv(matrix[..., None], None)
        self.context_size, self.stride, self.history_shape = conv.context_size, conv.stride, conv.history_shape
        self.in_channels, self.out_channels = conv.in_channels, conv.out_channels

        formats = native_dot_formats() if fast else DotFormat(0)
        weight, self.quant_max = conv.weight.detach(), 0
        weight, scale = compress_losslessly(weight) if int8_scales is None else (weight, int8_scales)
        width = native().shiftvoice_panel_width()
        if len(weight) == 1:  # The kernel for a single output takes float32 weights.
            weights_per_lane, width, weight = 1, 1, weight * scale.float()
        elif weight.dtype == torch.int8 and DotFormat.INT8 in formats:
            weights_per_lane = 4
        elif weight.dtype == torch.bfloat16 and DotFormat.BF16 in formats:
            weights_per_lane = 2
        elif DotFormat.INT16 in formats:
            weights_per_lane = 2
            weight, scale, self.quant_max = quantize_for_int16_dot(weight, scale)
        else:
            weights_per_lane = 1
        geometry = len(weight), conv.stride if conv is plain else 0, conv.dilation  # Stride 0 means a linear layer.
        self.options = (*geometry, int(conv.activation), float(conv.slope), self.quant_max)

        output_padding = -len(weight) % width
        padding = (0, -self.in_channels % (weights_per_lane * CHUNK), 0, 0, 0, output_padding)
        panels = F.pad(weight, padding) if any(padding) else weight
        panels = panels.unflatten(2, (-1, weights_per_lane, CHUNK)).unflatten(0, (-1, width)).permute(0, 3, 2, 5, 1, 4)
        shape = panels.shape  # [panel, chunk, tap, CHUNK, width, weights_per_lane]
        if weight.dtype == torch.bfloat16 and weights_per_lane == 1:
            # Interleave the panel's two halves, so that each 32-bit lane holds one weight of each.
            panels = panels.unflatten(4, (2, -1)).transpose(4, 5)
        bias = torch.zeros_like(scale) if plain.bias is None else plain.bias.detach().float()
        self.register_buffer("weights", _empty_on_huge_pages(panels).copy_(panels).view(shape))
        self.register_buffer("scale", F.pad(scale, (0, output_padding)))
        self.register_buffer("bias", F.pad(bias, (0, output_padding)))

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """A `bias` replaces the layer's own. The number of outputs must then be a multiple of the panel width."""
        bias = self.bias if bias is None else bias
        return torch.ops.shiftvoice.gemm.default(x, self.weights, self.scale, bias, *self.options)

    def stream(self, x: Tensor, history: Tensor, rows: Tensor, addend: Tensor | None = None) -> Tensor:
        addend = x.new_empty(0) if addend is None else addend
        return torch.ops.shiftvoice.conv_stream.default(
            x, history, rows, addend, self.weights, self.scale, self.bias, *self.options
        )


def compress_losslessly(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return `weight` in the smallest type that loses nothing (bfloat16, int8 or its own), and its scale, [out]."""
    ones = torch.ones(len(weight))
    if (bf16 := weight.bfloat16()) is weight or torch.equal(bf16, weight):
        return bf16, ones
    scale = int8_scale(weight)
    levels = weight.flatten(1) / scale[:, None]
    if (levels - levels.round()).abs().max() < 1e-3:
        return levels.round().to(torch.int8).view_as(weight), scale
    return weight, ones


def quantize_for_int16_dot(weight: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, int]:
    """Prepare the result of `compress_losslessly` for the int16 dot product.

    Returns:
        The int8 or int16 weights, their scale, and the largest quantized input that cannot overflow an int32 sum.
    """
    if weight.dtype != torch.int8:
        magnitudes = weight.float().abs().flatten(1)
        scale = torch.maximum(magnitudes.sum(1) / MAX_WEIGHT_L1_NORM, magnitudes.amax(1) / INT16_MAX).clamp(min=1e-20)
        weight = (weight.float() / scale[:, None, None]).round().to(torch.int16)
    max_l1_norm = max(1, int(weight.abs().flatten(1).sum(1, dtype=torch.int32).max()))
    return weight, scale, min(INT16_MAX, (2**31 - 1) // max_l1_norm) - 1


def _empty_on_huge_pages(tensor: Tensor) -> Tensor:
    """Like `torch.empty_like`, but on transparent huge pages where available. Those are read about 7% faster."""
    if tensor.nbytes < HUGE_PAGE_BYTES or not hasattr(mmap, "MADV_HUGEPAGE"):
        return torch.empty(tensor.shape, dtype=tensor.dtype)
    memory = mmap.mmap(-1, tensor.nbytes + HUGE_PAGE_BYTES, mmap.MAP_PRIVATE)
    start = -torch.frombuffer(memory, dtype=torch.uint8).data_ptr() % HUGE_PAGE_BYTES
    with suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE, start, tensor.nbytes)
    return torch.frombuffer(memory, dtype=tensor.dtype, count=tensor.numel(), offset=start).view(tensor.shape)
