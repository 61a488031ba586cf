"""Runs the mini model. The decoder steps all rows together, and the vocoder is a phase of its own.

On a CPU, each row streams through its voice's vocoder with its own state. While a client has audio buffered, that call
runs on the kernels' worker threads, beside the next decode steps. A GPU vocodes many rows in one stateless pass, over
windows that overlap by the receptive field, which gives the same samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tts.audio.pcm import Samples
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import prefill_rows, run_layers
from tts.models.mini import config
from tts.models.mini.alignment import Cursor, DurationSampler
from tts.models.mini.config import FRAMES_PER_STEP, LATENT_SIZE, MAX_PHONEMES, PRIOR_SIZE, SKETCH_SIZE, WIDTH
from tts.models.mini.network import LOOKAHEAD, with_lookahead
from tts.models.mini.weights import MiniWeights
from tts.models.runner import CacheNeeds, ModelRunner, RowOutputs
from tts.models.segments import Phase, Segment, SegmentOutput
from tts.models.step import Arrays, DecodeStep, device_of
from tts.models.vits.vocoder import VocoderStream

PAGE_SIZE = 32
STEP_LATENTS = FRAMES_PER_STEP * LATENT_SIZE
FRAME_SIZE = LATENT_SIZE + PRIOR_SIZE  # A latent, and the noise for its prior.
SKETCH_LENGTH = config.state_count(MAX_PHONEMES) + 1 + LOOKAHEAD  # The cursor reads zeros past the end of the text.
# Decode steps per vocoder call. Short calls are mostly overhead, so only a request's first segment opens with them.
# The first is the shortest that exceeds the vocoder's receptive field.
OPENING_STEPS, VOCODER_STEPS = (12, 4, 12), 24
MAX_VOCODER_ROWS = 32  # On a GPU. One pass then takes about 1.5 GB.
WINDOW_FRAMES = 32  # Windows are padded to a multiple of this, because cuDNN makes a new plan for each shape.


class MiniStep(DecodeStep):
    network: MiniWeights
    sketch: Tensor
    unused_weights = ("network.vocoders.", "network.speech.encoder.")
    fed_back = slice(None)

    def __init__(self, network: MiniWeights, rows: int) -> None:
        super().__init__()
        device = device_of(network)
        self.network = network
        self.cache = StaticShiftKVCache(
            config.LAYERS, config.WINDOW, rows, config.HEADS, WIDTH // config.HEADS, device,
            prefix=MAX_PHONEMES, page_size=PAGE_SIZE,
        )  # fmt: skip
        sketch = torch.zeros(rows + 1, SKETCH_LENGTH, SKETCH_SIZE, device=device)
        self.register_buffer("sketch", sketch, persistent=False)

    def forward(self, previous: Tensor, controls: Tensor, *attention: Tensor) -> Tensor:
        """Return [n, 96]: this step's latents, and the logits of the next step's timing token.

        Args:
            previous: [n, 80], the latents of the last step.
            controls: [n, 7], the voice, the timing token, the frames spent in the last state, and each frame's state.
            *attention: The fields of `AttentionMetadata`.
        """
        speech, metadata = self.network.speech, AttentionMetadata(*attention)
        sketch = self.sketch[metadata.rows[:, None], with_lookahead(controls[:, 3:])][:, None]
        x = speech.embed_steps(previous[:, None], controls[:, 0], sketch, controls[:, 1:2], controls[:, 2:3])
        hidden = speech.decoder.norm(run_layers(speech.decoder, x, self.cache, metadata))
        return torch.cat(speech.read_steps(hidden, sketch), 2)[:, 0]

    def idle_inputs(self, rows: int) -> Arrays:
        metadata = self.cache.place_idle(rows)
        return np.zeros((rows, STEP_LATENTS), np.float32), np.zeros((rows, 3 + FRAMES_PER_STEP), np.int64), *metadata


@dataclass
class _Row:
    segment: Segment
    voice: int
    cursor: Cursor
    durations: DurationSampler
    noise_rng: np.random.Generator  # Separate from the durations', so that neither depends on when the vocoder runs.
    position: int = 0
    previous: Samples = field(default_factory=lambda: np.zeros(STEP_LATENTS, np.float32))
    pending_latents: list[Samples] = field(default_factory=list)  # One item for each step since the last vocoder call.
    vocoder_calls: int = 0
    vocoder: VocoderStream = field(default_factory=VocoderStream)  # For a CPU.
    must_collect: bool = False  # The audio of its deferred vocoder call is ready, or is needed now.
    window: Samples = field(default_factory=lambda: np.zeros((0, FRAME_SIZE), np.float32))  # For a GPU.
    context_frames: int = 0  # Frames at the start of `window` whose samples have already been returned.

    @property
    def is_vocoder_due(self) -> bool:
        is_opening = self.segment.seed[1] == 0 and self.vocoder_calls < len(OPENING_STEPS)
        steps = OPENING_STEPS[self.vocoder_calls] if is_opening else VOCODER_STEPS
        return self.cursor.finished or len(self.pending_latents) >= steps

    def take_frames(self) -> Samples:
        """Remove the pending latents, and return them with their noise as [frames, FRAME_SIZE]."""
        frames, cursor = np.concatenate(self.pending_latents).reshape(-1, LATENT_SIZE), self.cursor
        self.pending_latents.clear()
        frames = frames if self.vocoder_calls else frames[config.DROPPED_FRAMES :]
        self.vocoder_calls += 1
        past_the_end = cursor.frames - FRAMES_PER_STEP - cursor.starts[-1] if cursor.finished else 0
        noise = self.noise_rng.standard_normal((len(frames), PRIOR_SIZE), np.float32)
        noise *= np.float32(config.NOISE[self.voice] * self.segment.temperature)
        return np.hstack([frames, noise])[: len(frames) - past_the_end]

    def output(self, samples: Samples) -> SegmentOutput:
        frame_seconds = config.SAMPLES_PER_FRAME / config.SAMPLE_RATE
        starts = tuple(max(0, frame - config.DROPPED_FRAMES) * frame_seconds for frame in self.cursor.phoneme_starts)
        return SegmentOutput(samples, self.cursor.finished, token_starts=starts)


class MiniRunner(ModelRunner[MiniStep, _Row]):
    def __init__(self, network: MiniWeights, rows: int) -> None:
        super().__init__(MiniStep(network, rows), MAX_PHONEMES)

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        phonemes = len(segment.prompt.tokens)
        return CacheNeeds(phonemes + config.WINDOW, pinned=phonemes)

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        voice = list(config.PIPER_VOICES).index(segment.voice.key)
        duration_rng, noise_rng = np.random.default_rng(segment.seed).spawn(2)
        durations = DurationSampler(duration_rng, config.TIMING_SPREAD * segment.temperature)
        return _Row(segment, voice, Cursor(config.state_count(len(segment.prompt.tokens))), durations, noise_rng)

    def phase(self, row: int) -> Phase:
        if (state := self.states[row]).position == 0:
            return Phase.PREFILL
        return Phase.VOCODE if state.is_vocoder_due or state.must_collect else Phase.DECODE

    def batchable_with(self, row: int) -> list[int]:
        if not self.executor.on_gpu:
            return []
        if self.phase(row) is Phase.PREFILL:
            return super().batchable_with(row)
        # Each voice has its own vocoder. Rows that are half due join too, and from then on fall due together.
        return [
            other
            for other, state in self.states.items()
            if other != row
            and state.voice == self.states[row].voice
            and (state.is_vocoder_due or 2 * len(state.pending_latents) >= VOCODER_STEPS)
        ][: MAX_VOCODER_ROWS - 1]

    def prefill(self, rows: Sequence[int]) -> None:
        """Prefill each whole text at once. The longest takes only a few milliseconds."""
        states, speech = [self.states[row] for row in rows], self.step.network.speech
        texts, voice_ids = [state.segment.prompt.tokens for state in states], np.array([s.voice for s in states])
        (phonemes, voices), metadata = self.prefill_inputs(rows, [0] * len(rows), texts, voice_ids)
        encoded, sketch = speech.encoder(phonemes, voices)
        self.step.sketch[metadata.rows] = F.pad(sketch, (0, 0, 0, SKETCH_LENGTH - sketch.shape[1]))
        prefill_rows(speech.decoder, encoded, self.cache, metadata)
        for state, text in zip(states, texts, strict=True):
            state.position = len(text)

    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        while True:
            self._decode_step(rows)
            can_continue = has_time()
            for state in (self.states[row] for row in rows):
                if state.vocoder.uncollected:
                    state.must_collect = not can_continue or self.step.network.work_queue.is_idle()
            if not can_continue or any(self.phase(row) is Phase.VOCODE for row in rows):
                return {}

    def _decode_step(self, rows: Sequence[int]) -> None:
        states = [self.states[row] for row in rows]
        previous = np.stack([state.previous for state in states])
        controls = np.array([[s.voice, s.cursor.timing, s.cursor.stay, *s.cursor.states] for s in states])
        metadata = self.executor.decode_metadata(rows, [state.position for state in states])
        for state, output in zip(states, self.executor([previous, controls, *metadata]), strict=True):
            state.previous, logits = output[:STEP_LATENTS], output[STEP_LATENTS:]
            state.pending_latents.append(state.previous)
            state.position += 1
            state.cursor.move(state.durations.sample(logits))

    def vocode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        if self.executor.on_gpu:
            return self._vocode_windows(rows)
        return {row: output for row in rows if (output := self._vocode_stream(self.states[row], has_time))}

    def _vocode_stream(self, state: _Row, has_time: Callable[[], bool]) -> SegmentOutput | None:
        network, stream = self.step.network, state.vocoder
        work_queue, state.must_collect = network.work_queue, False
        work_queue.synchronize()  # Only one call is deferred at a time, so that an urgent row never waits for many.
        parts = [stream.collect(work_queue)] if stream.uncollected else []
        if state.is_vocoder_due:
            (frames,), is_last = self.executor.to_device([state.take_frames()]), state.cursor.finished
            stream.submit(
                network.vocoders[state.voice], network.speech.priors(frames, state.voice), is_last, work_queue
            )
            if is_last or not (work_queue.is_async and has_time()):
                parts.append(stream.collect(work_queue))
        return state.output(torch.cat(parts).numpy()) if parts else None

    def _vocode_windows(self, rows: Sequence[int]) -> RowOutputs:
        states = [self.states[row] for row in rows]
        lengths = np.zeros(1 << (len(rows) - 1).bit_length(), np.int64)  # The batch is padded to a power of two.
        for index, state in enumerate(states):
            state.window = np.concatenate([state.window, state.take_frames()])
            lengths[index] = len(state.window)
        windows = np.zeros((len(lengths), -(-lengths.max() // WINDOW_FRAMES) * WINDOW_FRAMES, FRAME_SIZE), np.float32)
        for window, state in zip(windows, states, strict=False):
            window[: len(state.window)] = state.window
        (frames, counts), voice = self.executor.to_device([windows, lengths]), states[0].voice
        network = self.step.network
        decoded = network.vocoders[voice](network.speech.priors(frames, voice), counts).numpy(force=True)

        outputs, reach = {}, network.vocoders[voice].reach
        for row, state, samples in zip(rows, states, decoded, strict=False):
            final = len(state.window) - (0 if state.cursor.finished else reach)  # Later frames cannot change these.
            by_frame = samples.reshape(-1, config.SAMPLES_PER_FRAME)
            outputs[row] = state.output(by_frame[state.context_frames : final].flatten())
            state.window, state.context_frames = state.window[max(0, final - reach) :], min(final, reach)
        return outputs
