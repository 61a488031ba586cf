"""Runs Pocket TTS. A decode step generates latents with the backbone, and then vocodes them with Mimi."""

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
from tts.models.runner import CacheNeeds, ModelRunner, RowOutputs
from tts.models.segments import Phase, Segment, SegmentOutput
from tts.models.step import Arrays, Output

CPU_PREFILL_TOKENS = 32  # A longer prompt is prefilled in halves, so that it delays other rows by about one step.
MAX_VOCODER_FRAMES = 4  # In one vocoder call of a multi-step decode, summed over its rows. More are no faster.
MIN_FRAMES = 6  # An end-of-speech signal before this many frames is ignored.
FADE_IN_SAMPLES = 120  # Without a fade-in, each segment starts with a click.


def sample_noise(segment: Segment) -> NDArray[np.float32]:
    """Return the noise for every frame up to the length cap. The temperature is its variance."""
    shape = (frame_cap(len(segment.prompt.tokens)), LATENT_SIZE)
    return np.random.default_rng(segment.seed).standard_normal(shape, np.float32) * np.float32(segment.temperature**0.5)


@dataclass
class _Row:
    unprefilled: tuple[int, ...]  # The tokens that are not in the cache yet.
    position: int
    previous: Samples  # The last latent.
    noise: NDArray[np.float32]
    tail_steps: int
    frames: int = 0
    end_frame: int | None = None  # Known once the model has signalled the end of speech.

    @property
    def is_finished(self) -> bool:
        return self.frames in (len(self.noise), self.end_frame)


class PocketRunner(ModelRunner[PocketStep, _Row]):
    def __init__(self, network: PocketNetwork, rows: int, end_threshold: float) -> None:
        self._mimi = MimiState(network.mimi, rows, 1 if network.on_gpu else MAX_VOCODER_FRAMES)
        step = VocodingStep(network, rows, self._mimi) if network.on_gpu else PocketStep(network, rows)
        super().__init__(step, MAX_TOKENS)
        self._end_threshold = end_threshold
        # By row: an output that the vocoder may still be writing, and whether it is its segment's first.
        self._deferred: dict[int, tuple[SegmentOutput, bool]] = {}

    @property
    def must_clear_pages(self) -> bool:
        return not self.step.network.skips_masked

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        voice, tokens = _voice_state(segment).shape[3], len(segment.prompt.tokens)
        return CacheNeeds(voice + tokens + frame_cap(tokens), pinned=voice, prefix_key=segment.voice.key)

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        voice, prompt = _voice_state(segment), segment.prompt
        self.cache.fill(row, [(keys, values) for keys, values in torch.from_numpy(voice)[..., cached:, :]], cached)
        self._mimi.reset(row, self.must_clear_pages)
        first_latent = self.step.network.first_latent
        return _Row(prompt.tokens, voice.shape[3], first_latent, sample_noise(segment), prompt.tail_steps)

    def release(self, row: int) -> None:
        self._deferred.pop(row, None)
        super().release(row)

    def phase(self, row: int) -> Phase:
        return Phase.PREFILL if self.states[row].unprefilled else Phase.DECODE

    def prefill(self, rows: Sequence[int]) -> None:
        states, backbone = [self.states[row] for row in rows], self.step.network.backbone
        limit = MAX_TOKENS if self.executor.on_gpu else CPU_PREFILL_TOKENS
        texts = [state.unprefilled for state in states]
        chunks = [text if len(text) <= limit else text[: len(text) // 2] for text in texts]
        (tokens,), metadata = self.prefill_inputs(rows, [state.position for state in states], chunks)
        prefill_rows(backbone, backbone.embed_tokens(tokens), self.cache, metadata)
        for state, chunk in zip(states, chunks, strict=True):
            state.unprefilled, state.position = state.unprefilled[len(chunk) :], state.position + len(chunk)

    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        states, network = [self.states[row] for row in rows], self.step.network
        starts = [state.frames for state in states]
        if self.executor.on_gpu:  # The step includes the vocoder.
            samples = self._decode_frame(rows, self._vocoder_metadata(rows, starts, 1))[:, LATENT_SIZE + 1 :].copy()
            self._defer(rows, starts, samples)
            return self._take_deferred()

        def can_continue() -> bool:
            return not any(state.is_finished for state in states) and has_time()

        steps = [self._decode_frame(rows)]
        while len(steps) < self._mimi.frames // len(rows) and can_continue():
            steps.append(self._decode_frame(rows))
        latents = np.stack(steps, 1)[..., :LATENT_SIZE]
        frames, *metadata = self.executor.to_device([latents, *self._vocoder_metadata(rows, starts, len(steps))])
        network.work_queue.synchronize()
        samples = network.vocode(frames, self._mimi, AttentionMetadata(*metadata)).numpy(force=True)
        # Take the previous step's audio only now. It may belong to other rows, and must survive a fault in `vocode`.
        outputs = self._take_deferred()
        self._defer(rows, starts, samples)
        if network.work_queue.is_async and can_continue():
            return outputs  # The worker threads finish this vocoder call during the next step.
        network.work_queue.synchronize()
        for row, output in self._take_deferred().items():
            earlier = outputs.get(row)
            outputs[row] = replace(output, samples=np.append(earlier.samples, output.samples)) if earlier else output
        return outputs

    def _defer(self, rows: Sequence[int], starts: Sequence[int], samples: Samples) -> None:
        for row, start, row_samples in zip(rows, starts, samples, strict=True):
            state = self.states[row]
            is_capped = state.is_finished and state.end_frame is None
            self._deferred[row] = SegmentOutput(row_samples, state.is_finished, is_capped), start == 0

    def _take_deferred(self) -> RowOutputs:
        """Return the deferred audio. The vocoder calls that write it must have finished."""
        deferred, self._deferred = self._deferred, {}
        for output, is_first in deferred.values():
            if is_first:
                output.samples[:FADE_IN_SAMPLES] *= np.linspace(0, 1, FADE_IN_SAMPLES, dtype=np.float32)
        return {row: output for row, (output, _) in deferred.items()}

    def _vocoder_metadata(self, rows: Sequence[int], starts: Sequence[int], frames: int) -> Arrays:
        ticks = self._mimi.ticks
        return self._mimi.cache.place(rows, [start * ticks for start in starts], frames * ticks)

    def _decode_frame(self, rows: Sequence[int], vocoder_metadata: Arrays = ()) -> Output:
        states = [self.states[row] for row in rows]
        previous, noise = np.array([(state.previous, state.noise[state.frames]) for state in states]).swapaxes(0, 1)
        metadata = self.executor.decode_metadata(rows, [state.position for state in states])
        outputs = self.executor([previous, noise, *metadata, *vocoder_metadata])
        for state, output in zip(states, outputs, strict=True):
            self._advance(state, output)
        return outputs

    def _advance(self, state: _Row, output: Samples) -> None:
        state.previous, end_logit = output[:LATENT_SIZE], output[LATENT_SIZE]
        if state.end_frame is None and state.frames >= MIN_FRAMES and end_logit > self._end_threshold:
            state.end_frame = state.frames + state.tail_steps
        state.frames += 1
        state.position += 1


def _voice_state(segment: Segment) -> NDArray[np.float32]:
    assert segment.voice.state is not None
    return segment.voice.state
