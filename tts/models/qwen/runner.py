"""Qwen's rows. A row reads its prompt in steps of its own, and then gets 80 ms of audio from each shared step."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from tts.audio.pcm import Samples
from tts.cache import AttentionMetadata
from tts.layers.attention import prefill_rows
from tts.models.qwen.codec import MOST_FRAMES
from tts.models.qwen.constants import FRAME_SAMPLES, GROUPS
from tts.models.qwen.network import QwenNetwork
from tts.models.qwen.prompt import MAX_TOKENS, Layout, Template, frame_cap
from tts.models.qwen.speaker import ABSENT
from tts.models.qwen.step import CODES, PAGE_SIZE, TOP_K, QwenStep
from tts.models.segments import Segment, SegmentOutput
from tts.models.step import StepExecutor

PREFILL_POSITIONS = 3 * PAGE_SIZE  # at a time, so that a long prompt holds up the other rows for about two steps
WIDE_POSITIONS, WIDE_ROWS = 8 * PAGE_SIZE, 32  # and on a GPU
PRIMED_VOICES = 4  # of 6 MB each


def sample_noise(segment: Segment) -> NDArray[np.float32]:
    """For every frame up to the length cap."""
    shape = (frame_cap(len(segment.prompt.tokens)), GROUPS, TOP_K)
    return (np.random.default_rng(segment.seed).gumbel(size=shape) * segment.temperature).astype(np.float32)


@dataclass
class _Row:
    previous: NDArray[np.int64]
    position: int  # of `previous`, in the talker's cache
    clip_frames: int  # that the codec has heard before the segment's own
    noise: NDArray[np.float32]
    layout: Layout
    frames: int = 0
    # Each of these takes a step of its own: the spans of the layout, and then the codec's hearing of the clip.
    unread: deque[tuple[int, int]] = field(default_factory=deque)
    chores: deque[Callable[[], None]] = field(default_factory=deque)


class QwenRunner:
    def __init__(self, network: QwenNetwork, rows: int, template: Template) -> None:
        self._step, self._template = QwenStep(network, rows), template
        self._rows: dict[int, _Row] = {}
        self._primed: LRUCache[str, list[Tensor]] = LRUCache(PRIMED_VOICES)
        self.runner = StepExecutor(self._step)

    def has_room(self, segment: Segment) -> bool:
        layout = self._template.lay_out(segment)
        return self._step.cache.has_room(
            _length(segment, layout), pinned=layout.prefix, prefix_key=_prefix_key(segment)
        )

    def admit(self, row: int, segment: Segment) -> None:
        if len(segment.prompt.tokens) > MAX_TOKENS:
            raise ValueError(f"A segment has {len(segment.prompt.tokens)} tokens, and the cache takes {MAX_TOKENS}.")
        layout = self._template.lay_out(segment)
        present = self._step.cache.reserve(
            row, _length(segment, layout), pinned=layout.prefix, prefix_key=_prefix_key(segment), deferred=True
        )
        self._step.reset(row)
        last, clip = len(layout.ids) - 1, layout.speaker.frames  # the last position is the first step's input
        state = self._rows[row] = _Row(layout.ids[last, 1:], last, len(clip), sample_noise(segment), layout)
        # The same cuts whether or not the shared pages are there, so that a seed always gives the same samples.
        shared = layout.prefix // PAGE_SIZE * PAGE_SIZE
        most = WIDE_POSITIONS if self.runner.on_gpu else PREFILL_POSITIONS
        state.unread.extend(pairwise([*range(present, shared, most), *range(shared, last, most), last]))
        if len(clip):
            state.chores.extend(self._priming(row, segment.voice.key, clip))

    def needs_own_step(self, row: int) -> bool:
        return bool(self._rows[row].unread or self._rows[row].chores)

    def along_with(self, row: int) -> list[int]:
        reading = [other for other, state in self._rows.items() if state.unread and other != row]
        return reading[: WIDE_ROWS - 1] if self.runner.on_gpu and self._rows[row].unread else []

    def step(self, rows: Sequence[int]) -> dict[int, SegmentOutput]:
        states, step = [self._rows[row] for row in rows], self._step
        if states[0].unread:
            self._prefill(rows)
            return {}
        if states[0].chores:
            states[0].chores.popleft()()
            return {}
        inputs = [
            np.stack([state.previous for state in states]),
            np.array([state.frames for state in states]),
            np.stack([state.noise[state.frames] for state in states]),
            np.full((len(rows), GROUPS), ABSENT),
            *self.runner.place(rows, [state.position for state in states]),
            *step.predictor_cache.place(rows, [0] * len(rows), GROUPS),
            *step.codec.cache.place(rows, [state.clip_frames + state.frames for state in states]),
        ]
        outputs = self.runner(inputs)
        return {row: self._advance(self._rows[row], output) for row, output in zip(rows, outputs, strict=True)}

    def release(self, row: int) -> None:
        self._rows.pop(row, None)
        self._step.cache.reset(row)

    def _advance(self, state: _Row, output: Samples) -> SegmentOutput:
        state.previous = output[CODES].astype(np.int64)
        if not np.isfinite(output).all():  # a draw from such logits is still a code, and would pass for speech
            return SegmentOutput(np.full(1, np.nan, np.float32), last=True)
        if state.previous[0] == self._template.config.talker_config.codec_eos_token_id:
            return SegmentOutput(np.zeros(0, np.float32), last=True)
        state.frames += 1
        state.position += 1
        capped = state.frames == len(state.noise)
        return SegmentOutput(output[:FRAME_SAMPLES].copy(), capped, capped)

    def _prefill(self, rows: Sequence[int]) -> None:
        talker, cache = self._step.network.talker, self._step.cache
        layouts = [self._rows[row].layout for row in rows]
        starts, ends = np.array([self._rows[row].unread.popleft() for row in rows]).T
        padded = np.zeros((len(rows), max(ends - starts), 1 + GROUPS), np.int64)
        vectors = np.zeros((len(rows), talker.backbone.config.hidden_size), np.float32)
        for own, vector, layout, start, end in zip(padded, vectors, layouts, starts, ends, strict=True):
            own[: end - start] = layout.ids[start:end]
            vector[: len(layout.speaker.vector)] = layout.speaker.vector
        metadata = cache.place_chunks(rows, starts.tolist(), (ends - starts).tolist())
        at_speaker = metadata.positions == np.array([[layout.speaker_position] for layout in layouts])
        ids, speakers, chosen, *where = self.runner.to_device([padded, vectors, at_speaker, *metadata])
        x = talker.embed_text(ids[..., 0]) + talker.embed_frames(ids[..., 1:]) + chosen[..., None] * speakers[:, None]
        prefill_rows(talker.backbone, x, cache, AttentionMetadata(*where))

    def _priming(self, row: int, voice: str, clip: NDArray[np.int64]) -> list[Callable[[], None]]:
        """Speech goes on from the clip, so the codec must have heard it. That is worked out once for a voice."""
        codec = self._step.codec
        if (kept := self._primed.get(voice)) is not None:
            for state, value in zip(codec.of_row(row), kept, strict=True):
                state.copy_(value)
            return []

        def hear(start: int, end: int) -> None:
            decoder, (codes,) = self._step.network.codec, self.runner.to_device([clip[None, start:end]])
            metadata = codec.cache.place_chunk(row, start, end - start)
            latents = codec.latents(decoder, codes, metadata)
            if start >= recent:
                codec.samples(decoder, latents, metadata.rows)
            if end == len(clip):
                self._primed[voice] = [state.clone() for state in codec.of_row(row)]

        recent = max(0, len(clip) - self._step.network.codec.reach)  # the convolutions recall nothing earlier
        cuts = [*range(0, recent, min(MOST_FRAMES, codec.cache.window)), *range(recent, len(clip), 4), len(clip)]
        return [partial(hear, *span) for span in pairwise(cuts)]


def _prefix_key(segment: Segment) -> Hashable:
    return segment.voice.key, segment.conditioning


def _length(segment: Segment, layout: Layout) -> int:
    return len(layout.ids) + frame_cap(len(segment.prompt.tokens)) - 1
