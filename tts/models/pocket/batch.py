"""Pocket's rows. One step runs the backbone, the head and the vocoder, and gives each row 80 ms of audio."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tts.audio.pcm import Samples
from tts.cache import Placement, StaticShiftKVCache
from tts.layers.attention import prefill_rows, run_layers
from tts.models.pocket.config import FRAME_SAMPLES, LATENT_SIZE, MAX_TOKENS, MAX_VOICE_POSITIONS, WINDOW
from tts.models.pocket.mimi import MimiState
from tts.models.pocket.network import PocketNetwork
from tts.models.pocket.prompt import frame_cap
from tts.models.protocols import Piece, Segment
from tts.models.step import Arrays, Step, StepRunner, device_of

PAGE_SIZE = 32
PAGES_PER_ROW = 7  # what a usual sentence needs; the longest needs ten, and a voice its own
PREFILL_TOKENS = 25  # at a time, so that a long text holds up the other rows for about one step
MIN_FRAMES = 6  # before these, an end-of-speech signal is noise
FADE_IN = 120  # samples; without it each segment starts with a click


class PocketStep(Step):
    network: PocketNetwork
    not_in_step = ("network.encoder.",)
    any_rows = True
    steering = slice(FRAME_SAMPLES, None)

    def __init__(self, network: PocketNetwork, rows: int) -> None:
        super().__init__()
        a = network.architecture
        self.network = network
        self.cache = StaticShiftKVCache(
            a.layers, WINDOW - MAX_VOICE_POSITIONS, rows, a.heads, a.head_size, device_of(network),
            prefix=MAX_VOICE_POSITIONS, slide=False,
            page_size=PAGE_SIZE, pages=rows * PAGES_PER_ROW + WINDOW // PAGE_SIZE,
        )  # fmt: skip
        self.mimi = MimiState(network.mimi, rows)

    def forward(self, previous: Tensor, noise: Tensor, *where: Tensor) -> Tensor:
        """previous, noise: [n, 32]; then a placement in the backbone's cache, and one in the vocoder's.

        Returns [n, 1920 + 32 + 1]: the samples, the latent and the end-of-speech logit.
        """
        network, backbone, half = self.network, self.network.backbone, len(where) // 2
        x = backbone.embed_latent(previous[:, None])
        hidden = backbone.norm(run_layers(backbone, x, self.cache, Placement(*where[:half])))[:, 0]
        latent = network.head(noise, hidden)
        frame = network.latent_proj(latent * network.latent_std + network.latent_mean)
        samples = self.mimi.decode(network.mimi, frame, Placement(*where[half:]))
        return torch.cat([samples, latent, network.end_head(hidden)], 1)

    def idle_inputs(self, rows: int) -> Arrays:
        latents = (np.zeros((rows, LATENT_SIZE), np.float32) for _ in range(2))
        return *latents, *self.cache.place_idle(rows), *self.mimi.cache.place_idle(rows, self.mimi.ticks)


def draw_noise(segment: Segment) -> NDArray[np.float32]:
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


class PocketBatch:
    def __init__(self, network: PocketNetwork, rows: int, end_threshold: float) -> None:
        self._step = PocketStep(network, rows)
        self._end_threshold = end_threshold
        self._rows: dict[int, _Row] = {}
        self.runner = StepRunner(self._step)

    def has_room(self, segment: Segment) -> bool:
        voice = _voice_state(segment).shape[3]
        return self._step.cache.has_room(_length(segment), pinned=voice, share=segment.voice.key)

    def admit(self, row: int, segment: Segment) -> None:
        cache, state, prompt = self._step.cache, _voice_state(segment), segment.prompt
        if len(prompt.tokens) > MAX_TOKENS:
            raise ValueError(f"A segment has {len(prompt.tokens)} tokens, and the cache is sized for {MAX_TOKENS}.")
        voice = state.shape[3]
        present = cache.reserve(row, _length(segment), pinned=voice, share=segment.voice.key)
        cache.fill(row, [(keys, values) for keys, values in torch.from_numpy(state)[..., present:, :]], present)
        self._step.mimi.reset(row)
        first = self._step.network.first_latent
        self._rows[row] = _Row(prompt.tokens, voice, first, draw_noise(segment), prompt.tail_steps)

    def needs_own_step(self, row: int) -> bool:
        return bool(self._rows[row].unread)

    def along_with(self, row: int) -> list[int]:
        return [other for other, state in self._rows.items() if state.unread and other != row]

    def step(self, rows: Sequence[int]) -> dict[int, Piece]:
        if self.needs_own_step(rows[0]):
            self._prefill(rows)
            return {}
        states, mimi = [self._rows[row] for row in rows], self._step.mimi
        inputs = [
            np.stack([state.previous for state in states]),
            np.stack([state.noise[state.frames] for state in states]),
            *self.runner.place(rows, [state.position for state in states]),
            *mimi.cache.place(rows, [state.frames * mimi.ticks for state in states], mimi.ticks),
        ]
        outputs = self.runner(inputs)
        return {row: self._advance(self._rows[row], output) for row, output in zip(rows, outputs, strict=True)}

    def release(self, row: int) -> None:
        self._rows.pop(row, None)
        self._step.cache.reset(row)

    def _prefill(self, rows: Sequence[int]) -> None:
        states, cache, backbone = [self._rows[row] for row in rows], self._step.cache, self._step.network.backbone
        most = MAX_TOKENS if self.runner.wide else PREFILL_TOKENS
        counts = [len(state.unread) if len(state.unread) <= most else len(state.unread) // 2 for state in states]
        padded = np.zeros((len(rows), max(counts)), np.int64)
        placement = cache.place_chunks(rows, [state.position for state in states], counts)
        for own, state, count in zip(padded, states, counts, strict=True):
            own[:count], state.unread = state.unread[:count], state.unread[count:]
            state.position += count
        tokens, *where = self.runner.to_device([padded, *placement])
        prefill_rows(backbone, backbone.embed_tokens(tokens), cache, Placement(*where))

    def _advance(self, state: _Row, output: Samples) -> Piece:
        samples, state.previous, end_logit = output[:FRAME_SAMPLES].copy(), output[FRAME_SAMPLES:-1], output[-1]
        if state.frames == 0:
            samples[:FADE_IN] *= np.linspace(0, 1, FADE_IN, dtype=np.float32)
        if state.last_frame is None and state.frames >= MIN_FRAMES and end_logit > self._end_threshold:
            state.last_frame = state.frames + state.tail
        state.frames += 1
        state.position += 1
        at_cap = state.frames == len(state.noise)
        return Piece(samples, at_cap or state.frames == state.last_frame, at_cap and state.last_frame is None)


def _voice_state(segment: Segment) -> NDArray[np.float32]:
    assert segment.voice.state is not None
    return segment.voice.state


def _length(segment: Segment) -> int:
    """The positions that a segment can reach: its voice, its text and its length cap."""
    tokens = len(segment.prompt.tokens)
    return int(_voice_state(segment).shape[3]) + tokens + frame_cap(tokens)
