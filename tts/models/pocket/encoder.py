"""Mimi's encoder, which turns a whole clip into the latents of a voice."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.cache import StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.models.checkpoint import Checkpoint
from tts.models.pocket.config import Codec
from tts.models.pocket.mimi import RATIOS, TICKS, codec_transformer


class CausalConv(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None = None, stride: int = 1, padding: str = "constant") -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight.float()), None if bias is None else nn.Parameter(bias)
        self.stride, self.padding = stride, padding

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(x, (self.weight.shape[2] - self.stride, 0), self.padding)
        return F.conv1d(padded, self.weight, self.bias, self.stride)


class MimiEncoder(nn.Module):
    def __init__(self, file: Checkpoint, sizes: Codec, latent_size: int) -> None:
        super().__init__()

        def conv(index: object, *shape: int, stride: int = 1) -> CausalConv:
            return CausalConv(*file.weight_and_bias(f"mimi.encoder.model.{index}.conv", *shape), stride)

        self.architecture, width = sizes, sizes.filters
        self.first, self.residuals, self.shrinks = conv(0, width, 1, sizes.taps), nn.ModuleList(), nn.ModuleList()
        for stage, ratio in enumerate(reversed(RATIOS)):
            block = f"{3 * stage + 1}.block"
            inner, outer = conv(f"{block}.1", width // 2, width, 3), conv(f"{block}.3", width, width // 2, 1)
            self.residuals.append(nn.Sequential(nn.ELU(), inner, nn.ELU(), outer))
            self.shrinks.append(conv(3 * stage + 3, 2 * width, width, 2 * ratio, stride=ratio))
            width *= 2
        self.last = conv(3 * len(RATIOS) + 2, sizes.width, width, 3)
        self.transformer = codec_transformer(file, "encoder", sizes)
        weight = file.stored("mimi.downsample.conv.conv.weight", latent_size, sizes.width, 2 * TICKS)
        self.to_frames = CausalConv(weight, stride=TICKS, padding="replicate")

    def forward(self, audio: Tensor) -> Tensor:
        """Encode [samples], a whole number of frames, to [1, frames, latent size]."""
        sizes, x = self.architecture, self.first(audio[None, None])
        for residual, shrink in zip(self.residuals, self.shrinks, strict=True):
            x = shrink(F.elu(x + residual(x)))
        window, depth = sizes.window, sizes.width // sizes.heads
        cache = StaticShiftKVCache(sizes.layers, window, 1, sizes.heads, depth, x.device, max_chunk=window)
        parts = [
            run_layers(self.transformer, part, cache, cache.place_chunk(0, index * window, part.shape[1]))
            for index, part in enumerate(self.last(F.elu(x)).transpose(1, 2).split(window, 1))
        ]
        return self.to_frames(torch.cat(parts, 1).transpose(1, 2)).transpose(1, 2)
