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

from tts.audio.pcm import Samples
from tts.layers.attention import prefill_rows
from tts.models.qwen.codec import MAX_FRAMES_PER_CALL
from tts.models.qwen.constants import FRAME_SAMPLES, GROUPS
from tts.models.qwen.network import QwenNetwork
from tts.models.qwen.prompt import MAX_TOKENS, Layout, Template, frame_cap
from tts.models.qwen.speaker import ABSENT
from tts.models.qwen.step import CODES, PAGE_SIZE, TOP_K, QwenStep
from tts.models.runner import CacheNeeds, ModelRunner, RowOutputs
from tts.models.segments import Phase, Segment, SegmentOutput

CPU_PREFILL_POSITIONS = 3 * PAGE_SIZE  # In one chunk, so that a long prompt delays other rows by about two steps.
GPU_PREFILL_POSITIONS, GPU_PREFILL_ROWS = 8 * PAGE_SIZE, 32
MAX_PRIMED_VOICES = 4  # Each primed codec state takes 6 MB.
PRIMING_SAMPLE_FRAMES = 4  # In one priming chunk that runs the convolutions, which are most of the codec's work.


def sample_noise(segment: Segment) -> NDArray[np.float32]:
    """Return the Gumbel noise for every frame up to the length cap, scaled by the temperature."""
    shape = (frame_cap(len(segment.prompt.tokens)), GROUPS, TOP_K)
    return (np.random.default_rng(segment.seed).gumbel(size=shape) * segment.temperature).astype(np.float32)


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


class QwenRunner(ModelRunner[QwenStep, _Row]):
    writes_prefix_in_prefill = True

    def __init__(self, network: QwenNetwork, rows: int, template: Template) -> None:
        super().__init__(QwenStep(network, rows), MAX_TOKENS)
        self._template = template
        self._primed: LRUCache[str, list[Tensor]] = LRUCache(MAX_PRIMED_VOICES)

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        layout = self._template.lay_out(segment)
        length = len(layout.ids) + frame_cap(len(segment.prompt.tokens)) - 1
        return CacheNeeds(length, pinned=layout.prefix, prefix_key=(segment.voice.key, segment.conditioning))

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        self.step.reset(row)
        layout = self._template.lay_out(segment)
        last = len(layout.ids) - 1  # The last position is not prefilled. It is the first decode step's input.
        state = _Row(layout, segment.voice.key, sample_noise(segment), layout.ids[last, 1:], last)
        # Cut at the same positions whether or not the prefix is cached, so that a seed always gives the same samples.
        shared = layout.prefix // PAGE_SIZE * PAGE_SIZE
        size = GPU_PREFILL_POSITIONS if self.executor.on_gpu else CPU_PREFILL_POSITIONS
        state.prefill_chunks.extend(pairwise([*range(cached, shared, size), *range(shared, last, size), last]))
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

    def batchable_with(self, row: int) -> list[int]:
        return super().batchable_with(row)[: GPU_PREFILL_ROWS - 1] if self.executor.on_gpu else []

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
            np.stack([state.previous for state in states]),
            np.array([state.frames for state in states]),
            np.stack([state.noise[state.frames] for state in states]),
            np.full((len(rows), GROUPS), ABSENT),
            *self.executor.decode_metadata(rows, [state.position for state in states]),
            *self.step.predictor_cache.place(rows, [0] * len(rows), GROUPS),
            *self.step.codec.cache.place(rows, [len(state.layout.speaker.frames) + state.frames for state in states]),
        ]
        outputs = self.executor(inputs)
        return {row: self._advance(self.states[row], output) for row, output in zip(rows, outputs, strict=True)}

    def _first_recent_frame(self, frames: int) -> int:
        """Return the first of a clip's frames that is still within the convolutions' receptive field at its end."""
        return max(0, frames - self.step.network.codec.context_size)

    def _advance(self, state: _Row, output: Samples) -> SegmentOutput:
        state.previous = output[CODES].astype(np.int64)
        if not np.isfinite(output).all():  # NaN logits still give valid codes, so pass a NaN to the engine's check.
            return SegmentOutput(np.full(1, np.nan, np.float32), last=True)
        if state.previous[0] == self._template.config.talker_config.codec_eos_token_id:
            return SegmentOutput(np.zeros(0, np.float32), last=True)
        state.frames += 1
        state.position += 1
        is_capped = state.frames == len(state.noise)
        return SegmentOutput(output[:FRAME_SAMPLES].copy(), last=is_capped, capped=is_capped)
