"""Mimi's streaming decoder, which takes one or a few latent frames in a call.

Each convolution keeps its last inputs, because otherwise every frame would begin with a click. The attention window is
stored in our KV cache.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.layers.conv import Activation, Conv, SingleOutputConv, prepend_history
from tts.layers.network import Network, WorkQueue
from tts.models.checkpoint import Checkpoint
from tts.models.pocket.config import Codec
from tts.models.pocket.transformer import Shape, Transformer

TICKS = 16  # The codec transformer's positions in one frame.
RATIOS = (6, 5, 4)


class MimiDecoder(nn.Module):
    spread: Tensor

    def __init__(
        self, upsample: Tensor, transformer: Any, heads: int, window: int, blocks: Sequence[Sequence[nn.Module]]
    ) -> None:
        """Assemble the decoder.

        `upsample`, [width, 1, 2 * ticks], spreads a frame over its own ticks and the next frame's. `blocks` are groups
        of convolutions, and a group of more than one has a residual connection.
        """
        super().__init__()
        self.ticks, self.heads, self.window = upsample.shape[2] // 2, heads, window
        self.register_buffer("spread", upsample[:, 0].T.reshape(2, self.ticks, -1).float().contiguous())
        self.transformer = transformer
        self.convs: Any = nn.ModuleList()
        self.blocks: list[range] = []  # Ranges of `convs`.
        for block in blocks:
            self.blocks.append(range(len(self.convs), len(self.convs) + len(block)))
            self.convs.extend(block)


def codec_transformer(file: Checkpoint, side: str, sizes: Codec) -> Transformer:
    shape = Shape(sizes.width, sizes.heads, sizes.heads, sizes.width // sizes.heads, sizes.feed_forward)
    return Transformer(file, f"mimi.{side}_transformer.transformer", sizes.layers, shape, 10_000, scaled=True)


def read_decoder(file: Checkpoint, sizes: Codec) -> MimiDecoder:
    def parts(place: str, *shape: int, outputs: int | None = None) -> tuple[Tensor, Tensor]:
        return file.weight_and_bias(f"mimi.decoder.model.{place}", *shape, outputs=outputs)

    elu: dict[str, Any] = {"activation": Activation.ELU}
    width = sizes.filters * 2 ** len(RATIOS)
    blocks: list[list[nn.Module]] = [[Conv(*parts("0.conv", width, sizes.width, sizes.taps))]]
    for stage, ratio in enumerate(RATIOS):
        width, block = width // 2, f"{3 * stage + 3}.block"
        grow = parts(f"{3 * stage + 2}.convtr", 2 * width, width, 2 * ratio, outputs=width)
        inner, outer = parts(f"{block}.1.conv", width // 2, width, 3), parts(f"{block}.3.conv", width, width // 2, 1)
        blocks += [[Conv.from_transposed(*grow, **elu)], [Conv(*inner, **elu), Conv(*outer, **elu)]]
    blocks.append([SingleOutputConv(*parts(f"{3 * len(RATIOS) + 2}.conv", 1, width, 3), **elu)])
    upsample = file.stored("mimi.upsample.convtr.convtr.weight", sizes.width, 1, 2 * TICKS)
    return MimiDecoder(upsample, codec_transformer(file, "decoder", sizes), sizes.heads, sizes.window, blocks)


class MimiState(nn.Module):
    """The decoder's streaming state for `rows` batch rows, and one extra row for padding."""

    past_frame: Tensor

    def __init__(self, decoder: MimiDecoder, rows: int, frames: int = 1) -> None:
        """`frames` is the most that one call may take. It is reduced to what the attention window holds."""
        super().__init__()
        width, device = decoder.spread.shape[2], decoder.spread.device
        self.ticks, self.frames = decoder.ticks, min(frames, decoder.window // decoder.ticks)
        self.cache = StaticShiftKVCache(
            len(decoder.transformer.layers), decoder.window, rows, decoder.heads, width // decoder.heads,
            device, max_chunk=self.frames * self.ticks,
        )  # fmt: skip
        shapes = {f"past_{index}": conv.history_shape for index, conv in enumerate(decoder.convs)}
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
        """Decode [n, frames, width] to [n, samples]. `metadata` locates the frames' ticks in `cache`.

        The caller must synchronize `work_queue` before it reads the samples.
        """
        both = prepend_history(frames, self.past_frame, metadata.rows)[:, :, None]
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
