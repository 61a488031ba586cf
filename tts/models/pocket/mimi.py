"""Mimi's decoder as a stream, one or a few latent frames a call.

Each convolution keeps its last inputs, or every frame would begin with a click.
The attention window lives in our cache.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.activations import Activation
from tts.layers.attention import run_layers
from tts.layers.conv import Conv, MonoConv, after_past
from tts.layers.network import Network, WorkQueue
from tts.models.checkpoint import Checkpoint
from tts.models.pocket.config import Codec
from tts.models.pocket.transformer import Shape, Transformer

TICKS = 16  # positions of the codec's transformer in a frame
RATIOS = (6, 5, 4)


class MimiDecoder(nn.Module):
    spread: Tensor

    def __init__(
        self, upsample: Tensor, transformer: Any, heads: int, window: int, blocks: Sequence[Sequence[nn.Module]]
    ) -> None:
        """upsample: [width, 1, 2 * ticks] spreads a frame over its own ticks and the next frame's.

        blocks: of convolutions. A block of more than one is residual.
        """
        super().__init__()
        self.ticks, self.heads, self.window = upsample.shape[2] // 2, heads, window
        self.register_buffer("spread", upsample[:, 0].T.reshape(2, self.ticks, -1).float().contiguous())
        self.transformer = transformer
        self.convs: Any = nn.ModuleList()
        self.blocks: list[range] = []  # of `convs`
        for block in blocks:
            self.blocks.append(range(len(self.convs), len(self.convs) + len(block)))
            self.convs.extend(block)


def codec_transformer(file: Checkpoint, side: str, a: Codec) -> Transformer:
    shape = Shape(a.width, a.heads, a.heads, a.width // a.heads, a.feed_forward)
    return Transformer(file, f"mimi.{side}_transformer.transformer", a.layers, shape, 10_000, scaled=True)


def read_decoder(file: Checkpoint, a: Codec) -> MimiDecoder:
    def parts(place: str, *shape: int, outputs: int | None = None) -> tuple[Tensor, Tensor]:
        return file.weight_and_bias(f"mimi.decoder.model.{place}", *shape, outputs=outputs)

    elu: dict[str, Any] = {"activation": Activation.ELU}
    width = a.filters * 2 ** len(RATIOS)
    blocks: list[list[nn.Module]] = [[Conv(*parts("0.conv", width, a.width, a.taps))]]
    for stage, ratio in enumerate(RATIOS):
        width, block = width // 2, f"{3 * stage + 3}.block"
        grow = parts(f"{3 * stage + 2}.convtr", 2 * width, width, 2 * ratio, outputs=width)
        inner, outer = parts(f"{block}.1.conv", width // 2, width, 3), parts(f"{block}.3.conv", width, width // 2, 1)
        blocks += [[Conv.from_transposed(*grow, **elu)], [Conv(*inner, **elu), Conv(*outer, **elu)]]
    blocks.append([MonoConv(*parts(f"{3 * len(RATIOS) + 2}.conv", 1, width, 3), **elu)])
    upsample = file.stored("mimi.upsample.convtr.convtr.weight", a.width, 1, 2 * TICKS)
    return MimiDecoder(upsample, codec_transformer(file, "decoder", a), a.heads, a.window, blocks)


class MimiState(nn.Module):
    """The streams of `rows` rows, and of one spare row for idle places."""

    past_frame: Tensor

    def __init__(self, decoder: MimiDecoder, rows: int, frames: int = 1) -> None:
        """frames: the most that a call may take, if the window holds as many."""
        super().__init__()
        width, device = decoder.spread.shape[2], decoder.spread.device
        self.ticks, self.frames = decoder.ticks, min(frames, decoder.window // decoder.ticks)
        self.cache = StaticShiftKVCache(
            len(decoder.transformer.layers), decoder.window, rows, decoder.heads, width // decoder.heads,
            device, max_chunk=self.frames * self.ticks,
        )  # fmt: skip
        shapes = {f"past_{index}": conv.past_shape for index, conv in enumerate(decoder.convs)}
        for name, shape in (shapes | {"past_frame": (1, width)}).items():
            self.register_buffer(name, torch.zeros(rows + 1, *shape, device=device), persistent=False)

    def reset(self, row: int, clear: bool = True) -> None:
        self.cache.reset(row, clear=clear)
        for past in self.buffers(recurse=False):
            past[row] = 0

    def decode(
        self,
        decoder: MimiDecoder,
        frames: Tensor,
        metadata: AttentionMetadata[Tensor],
        work_queue: WorkQueue = Network.work_queue,
    ) -> Tensor:
        """[n, frames, width] -> [n, samples]. `metadata` is for the frames' ticks in `cache`.

        Nothing may read the samples before `work_queue` has caught up.
        """
        both = after_past(frames, self.past_frame, metadata.rows)[:, :, None]
        x = torch.addcmul(both[:, 1:] * decoder.spread[0], both[:, :-1], decoder.spread[1])
        with work_queue.deferring():
            return self._samples(decoder, x, metadata)

    def _samples(self, decoder: MimiDecoder, x: Tensor, metadata: AttentionMetadata[Tensor]) -> Tensor:
        x = run_layers(decoder.transformer, x.flatten(1, 2), self.cache, metadata).reshape(x.shape)
        for block in decoder.blocks:
            y = x
            for index in block:
                added = [x] if block.start < index == block[-1] else []
                y = decoder.convs[index].stream(y, getattr(self, f"past_{index}"), metadata.rows, *added)
            x = y
        return x.flatten(1)
