"""Runs Qwen3-TTS. A decode step includes the codec, and gives each row 80 ms of audio.

A clone with a transcript continues its reference clip. The codec's state must then be primed with that clip's codes,
which is the row's VOCODE phase. It comes between the prefill and the first decode step.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from tts.layers.attention import prefill_rows
from tts.models.codec_lm.codec import MAX_FRAMES_PER_CALL
from tts.models.codec_lm.constants import ABSENT, GROUPS, MAX_TOKENS
from tts.models.codec_lm.sampling import max_frames, sample_noise
from tts.models.codec_lm.step import CODES
from tts.models.common.runner import ChunkedPrefillRunner
from tts.models.qwen.network import QwenNetwork
from tts.models.qwen.prompt import Layout, Template
from tts.models.qwen.step import QwenStep
from tts.models.runner import CacheNeeds, RowOutputs
from tts.models.segments import Phase, Segment, SegmentOutput
from tts.models.step import Output

MAX_PRIMED_VOICES = 4  # Each primed codec state takes 6 MB.
PRIMING_SAMPLE_FRAMES = 4  # In one priming chunk that runs the convolutions, which are most of the codec's work.


@dataclass
class _Row:
    layout: Layout
    voice_key: str
    noise: NDArray[np.float32]
    previous: NDArray[np.int64]  # The last frame's codes.
    position: int  # The position of `previous` in the talker's cache.
    frames: int = 0
    prefill_chunks: deque[tuple[int, int]] = field(default_factory=deque)  # Ranges of `layout.ids`.
    priming_chunks: deque[tuple[int, int]] = field(default_factory=deque)  # Ranges of the clip's frames.


class QwenRunner(ChunkedPrefillRunner[QwenStep, _Row]):
    def __init__(self, network: QwenNetwork, rows: int, template: Template) -> None:
        super().__init__(QwenStep(network, rows), MAX_TOKENS)
        self._template = template
        self._primed: LRUCache[str, list[Tensor]] = LRUCache(MAX_PRIMED_VOICES)

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        layout = self._template.lay_out(segment)
        length = len(layout.ids) + max_frames(segment) - 1
        return CacheNeeds(length, pinned=layout.prefix, prefix_key=(segment.voice.key, segment.conditioning))

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        self.step.reset_talker(row)
        self.step.codec.reset(row)
        layout = self._template.lay_out(segment)
        last = len(layout.ids) - 1  # The last position is not prefilled. It is the first decode step's input.
        state = _Row(layout, segment.voice.key, sample_noise(segment), layout.ids[last, 1:], last)
        state.prefill_chunks = self.prefill_chunks(cached, layout.prefix, last)
        if (primed := self._primed.get(state.voice_key)) is not None:
            for tensor, value in zip(self.step.codec.of_row(row), primed, strict=True):
                tensor.copy_(value)
        elif frames := len(layout.speaker.frames):
            recent, size = self._first_recent_frame(frames), min(MAX_FRAMES_PER_CALL, self.step.codec.cache.window)
            cuts = [*range(0, recent, size), *range(recent, frames, PRIMING_SAMPLE_FRAMES), frames]
            state.priming_chunks.extend(pairwise(cuts))
        return state

    def phase(self, row: int) -> Phase:
        if self.states[row].prefill_chunks:
            return Phase.PREFILL
        return Phase.VOCODE if self.states[row].priming_chunks else Phase.DECODE

    def prefill(self, rows: Sequence[int]) -> None:
        talker, layouts = self.step.network.talker, [self.states[row].layout for row in rows]
        ranges = [self.states[row].prefill_chunks.popleft() for row in rows]
        chunks = [layout.ids[start:end] for layout, (start, end) in zip(layouts, ranges, strict=True)]
        vectors = np.zeros((len(rows), talker.backbone.config.hidden_size), np.float32)
        for vector, layout in zip(vectors, layouts, strict=True):
            vector[: len(layout.speaker.vector)] = layout.speaker.vector
        extra = vectors, np.array([[layout.speaker_position] for layout in layouts])
        (ids, speakers, positions), metadata = self.prefill_inputs(rows, [start for start, _ in ranges], chunks, *extra)
        speaker_term = (metadata.positions == positions)[..., None] * speakers[:, None]
        x = talker.embed_text(ids[..., 0]) + talker.embed_frames(ids[..., 1:]) + speaker_term
        prefill_rows(talker.backbone, x, self.cache, metadata)

    def vocode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        """Prime the codec with the next chunk of the clip. The final state is cached for the voice's later segments."""
        (row,), codec, decoder = rows, self.step.codec, self.step.network.codec
        state = self.states[row]
        (start, end), clip = state.priming_chunks.popleft(), state.layout.speaker.frames
        (codes,) = self.executor.to_device([clip[None, start:end]])
        metadata = codec.cache.place_chunk(row, start, end - start)
        latents = codec.latents(decoder, codes, metadata)
        if start >= self._first_recent_frame(len(clip)):
            codec.samples(decoder, latents, metadata.rows)
        if end == len(clip):
            self._primed[state.voice_key] = [tensor.clone() for tensor in codec.of_row(row)]
        return {}

    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        states = [self.states[row] for row in rows]
        inputs = [
            np.full((len(rows), GROUPS), ABSENT),
            np.stack([state.noise[state.frames] for state in states]),
            np.stack([state.previous for state in states]),
            np.array([state.frames for state in states]),
            *self.executor.decode_metadata(rows, [state.position for state in states]),
            *self.step.predictor_cache.place(rows, [0] * len(rows), GROUPS),
            *self.step.codec.cache.place(rows, [len(state.layout.speaker.frames) + state.frames for state in states]),
        ]
        outputs = self.executor(inputs)
        return {row: self._advance(self.states[row], output) for row, output in zip(rows, outputs, strict=True)}

    def _first_recent_frame(self, frames: int) -> int:
        """Return the first of a clip's frames that is still within the convolutions' receptive field at its end."""
        return max(0, frames - self.step.network.codec.context_size)

    def _advance(self, state: _Row, output: Output) -> SegmentOutput:
        state.previous = output[CODES].astype(np.int64)
        state.frames += 1
        state.position += 1
        return self.step.segment_output(output, state.frames == len(state.noise))
