"""Mimi's decoder as a stream, one latent frame a step.

transformers' own `decode` keeps attention state but no convolution state, and clicks at every frame.
Here each convolution keeps its last inputs, and the attention window lives in our cache.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.cache import Placement, StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.layers.conv import Conv, MonoConv


class MimiDecoder(nn.Module):
    """The weights of transformers' Mimi decoder, or of Pocket's, laid out for streaming."""

    spread: Tensor

    def __init__(self, decoder: Any) -> None:
        super().__init__()
        upsample = decoder.upsample.conv  # depthwise: each frame spreads over its own ticks and the next frame's
        self.ticks: int = upsample.stride[0]
        self.register_buffer("spread", upsample.weight.detach()[:, 0].T.reshape(2, self.ticks, -1).contiguous())
        self.transformer = decoder.decoder_transformer
        self.convs = nn.ModuleList()
        self.blocks: list[range] = []  # of `convs`; a block of more than one is residual
        for layer in decoder.decoder_seanet.layers:
            if parts := [part.conv for part in getattr(layer, "block", [layer]) if hasattr(part, "conv")]:
                self.blocks.append(range(len(self.convs), len(self.convs) + len(parts)))
                self.convs.extend(map(_as_conv, parts))


def _as_conv(conv: nn.Conv1d | nn.ConvTranspose1d) -> Conv | MonoConv:
    if isinstance(conv, nn.ConvTranspose1d):
        return Conv.from_transposed(conv.weight, conv.bias)
    if conv.out_channels == 1:
        return MonoConv(conv.weight, conv.bias)
    return Conv(conv.weight, conv.bias, dilation=conv.dilation[0])


class MimiState(nn.Module):
    """The streams of `rows` rows, and of one spare row for idle places."""

    def __init__(self, decoder: MimiDecoder, rows: int) -> None:
        super().__init__()
        config, device = decoder.transformer.config, decoder.spread.device
        self.ticks = decoder.ticks
        self.cache = StaticShiftKVCache(
            config.num_hidden_layers, config.sliding_window, rows, config.num_key_value_heads, config.head_dim,
            device, max_chunk=decoder.ticks,
        )  # fmt: skip
        convs: list[Any] = list(decoder.convs)
        shapes = {f"past_{i}": (conv.reach, conv.in_channels) for i, conv in enumerate(convs) if conv.reach}
        for name, shape in (shapes | {"past_frame": (1, config.hidden_size)}).items():
            self.register_buffer(name, torch.zeros(rows + 1, *shape, device=device), persistent=False)

    def reset(self, row: int) -> None:
        self.cache.reset(row)
        for past in self.buffers(recurse=False):
            past[row] = 0

    def decode(self, decoder: MimiDecoder, frame: Tensor, placement: Placement[Tensor]) -> Tensor:
        """[n, width] -> [n, samples]. `placement` is for the frame's ticks in `cache`."""
        both = self._after_past("past_frame", frame[:, None], placement.rows)
        x = both[:, 1:] * decoder.spread[0] + both[:, :1] * decoder.spread[1]
        x = run_layers(decoder.transformer, x, self.cache, placement)
        for block in decoder.blocks:
            y = x
            for index in block:
                y = F.elu(y) if index else y
                y = decoder.convs[index](self._after_past(f"past_{index}", y, placement.rows))
            x = x + y if len(block) > 1 else y
        return x[..., 0]

    def _after_past(self, name: str, x: Tensor, rows: Tensor) -> Tensor:
        if (past := getattr(self, name, None)) is None:
            return x
        x = torch.cat([past[rows], x], 1)
        past[rows] = x[:, -past.shape[1] :]
        return x
