"""Pocket's rows: their text, their latents and their audio."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from tts.audio.pcm import Samples
from tts.cache import AttentionMetadata
from tts.layers.attention import prefill_rows
from tts.models.pocket.config import LATENT_SIZE, MAX_TOKENS
from tts.models.pocket.mimi import MimiState
from tts.models.pocket.network import PocketNetwork
from tts.models.pocket.prompt import frame_cap
from tts.models.pocket.step import PocketStep, VocodingStep
from tts.models.segments import Segment, SegmentOutput
from tts.models.step import Arrays, Output, StepExecutor

PREFILL_TOKENS = 32  # of a row at a time, so that a long text holds up the other rows for about one full step
FRAMES_TOGETHER = 4  # of all rows, in one call of the vocoder. More would gain nothing
MIN_FRAMES = 6  # before these, an end-of-speech signal is noise
FADE_IN = 120  # samples; without it each segment starts with a click


def sample_noise(segment: Segment) -> NDArray[np.float32]:
    """For every frame up to the length cap. The temperature is a variance."""
    shape = (frame_cap(len(segment.prompt.tokens)), LATENT_SIZE)
    return np.random.default_rng(segment.seed).standard_normal(shape, np.float32) * np.float32(segment.temperature**0.5)


@dataclass
class _Row:
    unread: tuple[int, ...]  # tokens that the prefill has yet to reach
    position: int
    previous: Samples
    noise: NDArray[np.float32]
    tail: int
    frames: int = 0
    last_frame: int | None = None  # known once the model has signalled the end

    @property
    def is_over(self) -> bool:
        return self.frames in (len(self.noise), self.last_frame)


class PocketRunner:
    def __init__(self, network: PocketNetwork, rows: int, end_threshold: float) -> None:
        self._mimi = MimiState(network.mimi, rows, 1 if network.on_gpu else FRAMES_TOGETHER)
        self._step = VocodingStep(network, rows, self._mimi) if network.on_gpu else PocketStep(network, rows)
        self._end_threshold = end_threshold
        self._rows: dict[int, _Row] = {}
        self._expected: dict[
            int, tuple[SegmentOutput, bool]
        ] = {}  # what the vocoder is making, and whether it is a first
        self.runner = StepExecutor(self._step)

    def has_room(self, segment: Segment) -> bool:
        voice = _voice_state(segment).shape[3]
        return self._step.cache.has_room(_length(segment), pinned=voice, prefix_key=segment.voice.key)

    def admit(self, row: int, segment: Segment) -> None:
        cache, state, prompt = self._step.cache, _voice_state(segment), segment.prompt
        if len(prompt.tokens) > MAX_TOKENS:
            raise ValueError(f"A segment has {len(prompt.tokens)} tokens, and the cache is sized for {MAX_TOKENS}.")
        voice, clear = state.shape[3], not self._step.network.skips_masked
        present = cache.reserve(row, _length(segment), pinned=voice, prefix_key=segment.voice.key, clear=clear)
        cache.fill(row, [(keys, values) for keys, values in torch.from_numpy(state)[..., present:, :]], present)
        self._mimi.reset(row, clear)
        first = self._step.network.first_latent
        self._rows[row] = _Row(prompt.tokens, voice, first, sample_noise(segment), prompt.tail_steps)

    def needs_own_step(self, row: int) -> bool:
        return bool(self._rows[row].unread)

    def along_with(self, row: int) -> list[int]:
        return [other for other, state in self._rows.items() if state.unread and other != row]

    def step(self, rows: Sequence[int]) -> dict[int, SegmentOutput]:
        if self.needs_own_step(rows[0]):
            self._prefill(rows)
            return {}
        return self.stride(rows, lambda: False)

    def stride(self, rows: Sequence[int], has_time: Callable[[], bool]) -> dict[int, SegmentOutput]:
        states = [self._rows[row] for row in rows]
        starts = [state.frames for state in states]
        if self.runner.on_gpu:
            samples = self._frame(rows, self._place_ticks(rows, starts, 1))[:, LATENT_SIZE + 1 :].copy()
            self._expect(rows, starts, samples)
            return self._collect()
        made = [self._frame(rows)]
        while len(made) < self._mimi.frames // len(rows) and not any(s.is_over for s in states) and has_time():
            made.append(self._frame(rows))
        latents, network = np.stack(made, 1)[..., :LATENT_SIZE], self._step.network
        frames, *where = self.runner.to_device([latents, *self._place_ticks(rows, starts, len(made))])
        network.work_queue.synchronize()
        samples = network.vocode(frames, self._mimi, AttentionMetadata(*where)).numpy(force=True)
        # Take the previous step's audio only now. It may belong to other rows, and must survive a fault in `vocode`.
        pieces = self._take_expected()
        self._expect(rows, starts, samples)
        if network.work_queue.is_async and not any(state.is_over for state in states) and has_time():
            return pieces  # the vocoder goes on in the gaps of the next frames' work
        for row, piece in self._collect().items():
            earlier = pieces.get(row)
            pieces[row] = replace(piece, samples=np.append(earlier.samples, piece.samples)) if earlier else piece
        return pieces

    def release(self, row: int) -> None:
        self._step.network.work_queue.synchronize()  # it may yet write to the row
        self._expected.pop(row, None)
        self._rows.pop(row, None)
        self._step.cache.reset(row)

    def _expect(self, rows: Sequence[int], starts: Sequence[int], samples: Samples) -> None:
        for row, start, own in zip(rows, starts, samples, strict=True):
            state = self._rows[row]
            self._expected[row] = (
                SegmentOutput(own, state.is_over, state.is_over and state.last_frame is None),
                not start,
            )

    def _collect(self) -> dict[int, SegmentOutput]:
        self._step.network.work_queue.synchronize()
        return self._take_expected()

    def _take_expected(self) -> dict[int, SegmentOutput]:
        """Return the deferred audio. The vocoder calls that write it must have finished."""
        expected, self._expected = self._expected, {}
        for piece, is_first in expected.values():
            if is_first:
                piece.samples[:FADE_IN] *= np.linspace(0, 1, FADE_IN, dtype=np.float32)
        return {row: piece for row, (piece, _) in expected.items()}

    def _prefill(self, rows: Sequence[int]) -> None:
        states, cache, backbone = [self._rows[row] for row in rows], self._step.cache, self._step.network.backbone
        most = MAX_TOKENS if self.runner.on_gpu else PREFILL_TOKENS
        counts = [len(state.unread) if len(state.unread) <= most else len(state.unread) // 2 for state in states]
        padded = np.zeros((len(rows), max(counts)), np.int64)
        metadata = cache.place_chunks(rows, [state.position for state in states], counts)
        for own, state, count in zip(padded, states, counts, strict=True):
            own[:count], state.unread = state.unread[:count], state.unread[count:]
            state.position += count
        tokens, *where = self.runner.to_device([padded, *metadata])
        prefill_rows(backbone, backbone.embed_tokens(tokens), cache, AttentionMetadata(*where))

    def _place_ticks(self, rows: Sequence[int], starts: Sequence[int], frames: int) -> Arrays:
        ticks = self._mimi.ticks
        return self._mimi.cache.place(rows, [start * ticks for start in starts], frames * ticks)

    def _frame(self, rows: Sequence[int], for_vocoder: Arrays = ()) -> Output:
        states = [self._rows[row] for row in rows]
        latents = np.array([(state.previous, state.noise[state.frames]) for state in states]).swapaxes(0, 1)
        outputs = self.runner([*latents, *self.runner.place(rows, [state.position for state in states]), *for_vocoder])
        for state, output in zip(states, outputs, strict=True):
            self._advance(state, output)
        return outputs

    def _advance(self, state: _Row, output: Samples) -> None:
        state.previous, end_logit = output[:LATENT_SIZE], output[LATENT_SIZE]
        if state.last_frame is None and state.frames >= MIN_FRAMES and end_logit > self._end_threshold:
            state.last_frame = state.frames + state.tail
        state.frames += 1
        state.position += 1


def _voice_state(segment: Segment) -> NDArray[np.float32]:
    assert segment.voice.state is not None
    return segment.voice.state


def _length(segment: Segment) -> int:
    """The positions that a segment can reach: its voice, its text and its length cap."""
    tokens = len(segment.prompt.tokens)
    return int(_voice_state(segment).shape[3]) + tokens + frame_cap(tokens)
