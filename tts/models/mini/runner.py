"""The mini model's rows. The network steps them together.

On a CPU each row has its own stream through its voice's vocoder. A GPU decodes many rows' frames at once, with enough
of the frames around them that the samples are the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tts.audio.pcm import Samples
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import prefill_rows, run_layers
from tts.models.mini import config
from tts.models.mini.config import FRAMES_PER_STEP, LATENT_SIZE, MAX_PHONEMES, PRIOR_SIZE, SKETCH_SIZE, WIDTH
from tts.models.mini.cursor import Cursor
from tts.models.mini.network import AHEAD, cursor_and_ahead
from tts.models.mini.piper_voices import PIPER_VOICES
from tts.models.mini.timing import Timing
from tts.models.mini.vocoder import REACH, VocoderStream
from tts.models.mini.weights import MiniWeights
from tts.models.segments import Segment, SegmentOutput
from tts.models.step import Arrays, DecodeStep, StepExecutor, device_of

PAGE_SIZE = 32
STEP_LATENTS = FRAMES_PER_STEP * LATENT_SIZE
FRAME_SIZE = LATENT_SIZE + PRIOR_SIZE  # a latent, and the noise for its prior
SKETCH_PLACES = config.places_of(MAX_PHONEMES) + 1 + AHEAD  # zeros follow the text, for a cursor that has left it
# Steps for each call of the vocoder. A small call is mostly overhead, so only a request's first segment has any.
# The first is the fewest that outrun the vocoder's reach.
OPENING_STEPS, VOCODER_STEPS = (12, 4, 12), 24
VOCODER_ROWS = 32  # in one pass, which then takes about 1.5 GB
WINDOW_FRAMES = 32  # windows are a multiple of this, since cuDNN plans afresh for each shape


class MiniStep(DecodeStep):
    network: MiniWeights
    sketch: Tensor
    unused_weights = ("network.vocoders.", "network.speech.encoder.")
    any_rows = True
    fed_back = slice(None)

    def __init__(self, network: MiniWeights, rows: int) -> None:
        super().__init__()
        device = device_of(network)
        self.network = network
        self.cache = StaticShiftKVCache(
            config.LAYERS, config.WINDOW, rows, config.HEADS, WIDTH // config.HEADS, device,
            prefix=MAX_PHONEMES, page_size=PAGE_SIZE,
        )  # fmt: skip
        sketch = torch.zeros(rows + 1, SKETCH_PLACES, SKETCH_SIZE, device=device)
        self.register_buffer("sketch", sketch, persistent=False)

    def forward(self, previous: Tensor, controls: Tensor, *where: Tensor) -> Tensor:
        """previous: [n, 80] latents; controls: [n, 7] voice, timing, stay and four cursor places.

        Returns [n, 96]: this step's latents, and the logits of the next step's timing.
        """
        speech, metadata = self.network.speech, AttentionMetadata(*where)
        sketch = self.sketch[metadata.rows[:, None], cursor_and_ahead(controls[:, 3:])][:, None]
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
    timing: Timing
    noise_random: np.random.Generator  # apart from the timing's, so that neither depends on when the vocoder is called
    position: int = 0
    previous: Samples = field(default_factory=lambda: np.zeros(STEP_LATENTS, np.float32))
    undecoded: list[Samples] = field(default_factory=list)
    vocoder: VocoderStream = field(default_factory=VocoderStream)
    vocoder_calls: int = 0
    window: Samples = field(default_factory=lambda: np.zeros((0, FRAME_SIZE), np.float32))  # in place of the stream
    sounded: int = 0  # frames at the window's start whose samples have been made

    @property
    def vocoder_is_due(self) -> bool:
        is_opening = self.segment.seed[1] == 0 and self.vocoder_calls < len(OPENING_STEPS)
        wanted = OPENING_STEPS[self.vocoder_calls] if is_opening else VOCODER_STEPS
        return self.cursor.finished or len(self.undecoded) >= wanted

    def take_frames(self) -> Samples:
        frames, cursor = np.concatenate(self.undecoded).reshape(-1, LATENT_SIZE), self.cursor
        self.undecoded.clear()
        frames = frames if self.vocoder_calls else frames[config.UNHEARD_FRAMES :]
        self.vocoder_calls += 1
        # The last step may run on past the end of the text.
        spare = cursor.frames - FRAMES_PER_STEP - cursor.starts[-1] if cursor.finished else 0
        noise = self.noise_random.standard_normal((len(frames), PRIOR_SIZE), np.float32)
        noise *= np.float32(config.NOISE[self.voice] * self.segment.temperature)
        return np.hstack([frames, noise])[: len(frames) - spare]

    def piece(self, samples: Samples) -> SegmentOutput:
        frame_seconds = config.SAMPLES_PER_FRAME / config.SAMPLE_RATE
        starts = tuple(max(0, frame - config.UNHEARD_FRAMES) * frame_seconds for frame in self.cursor.phoneme_starts)
        return SegmentOutput(samples, self.cursor.finished, token_starts=starts)


class MiniRunner:
    def __init__(self, network: MiniWeights, rows: int) -> None:
        self._step = MiniStep(network, rows)
        self._rows: dict[int, _Row] = {}
        self.runner = StepExecutor(self._step)

    def has_room(self, segment: Segment) -> bool:
        phonemes = len(segment.prompt.tokens)
        return self._step.cache.has_room(phonemes + config.WINDOW, pinned=phonemes)

    def admit(self, row: int, segment: Segment) -> None:
        phonemes = len(segment.prompt.tokens)
        self._step.cache.reserve(row, phonemes + config.WINDOW, pinned=phonemes)
        voice = list(PIPER_VOICES).index(segment.voice.key)
        lengths, noise = np.random.default_rng(segment.seed).spawn(2)
        timing = Timing(lengths, config.TIMING_SPREAD * segment.temperature)
        self._rows[row] = _Row(segment, voice, Cursor(config.places_of(phonemes)), timing, noise)

    def needs_own_step(self, row: int) -> bool:
        return self._rows[row].position == 0 or self._rows[row].vocoder_is_due

    def along_with(self, row: int) -> list[int]:
        if not self.runner.on_gpu:
            return []
        first, others = self._rows[row], {other: state for other, state in self._rows.items() if other != row}
        if first.position == 0:
            return [other for other, state in others.items() if state.position == 0]
        # Rows that are half due come too, and are then in step with this one.
        due = [other for other, s in others.items() if s.vocoder_is_due or 2 * len(s.undecoded) >= VOCODER_STEPS]
        return [other for other in due if others[other].voice == first.voice][: VOCODER_ROWS - 1]

    def step(self, rows: Sequence[int]) -> dict[int, SegmentOutput]:
        first = self._rows[rows[0]]
        if first.vocoder_is_due:
            return self._vocode_windows(rows) if self.runner.on_gpu else {rows[0]: self._vocode(first)}
        if first.position == 0:
            self._prefill(rows)
        else:
            self._decode(rows)
        return {}

    def release(self, row: int) -> None:
        self._rows.pop(row, None)
        self._step.cache.reset(row)

    def _prefill(self, rows: Sequence[int]) -> None:
        """In one go: the longest text takes a few milliseconds."""
        states, cache, speech = [self._rows[row] for row in rows], self._step.cache, self._step.network.speech
        lengths = [len(state.segment.prompt.tokens) for state in states]
        padded, metadata = (
            np.zeros((len(rows), max(lengths)), np.int64),
            cache.place_chunks(rows, [0] * len(rows), lengths),
        )
        for own, state, length in zip(padded, states, lengths, strict=True):
            own[:length], state.position = state.segment.prompt.tokens, length
        phonemes, voices, *where = self.runner.to_device([padded, np.array([s.voice for s in states]), *metadata])
        text, sketch = speech.encoder(phonemes, voices)
        self._step.sketch[where[0]] = F.pad(sketch, (0, 0, 0, SKETCH_PLACES - sketch.shape[1]))
        prefill_rows(speech.decoder, text, cache, AttentionMetadata(*where))

    def _decode(self, rows: Sequence[int]) -> None:
        states = [self._rows[row] for row in rows]
        previous = np.stack([state.previous for state in states])
        controls = np.array([[s.voice, s.cursor.timing, s.cursor.stay, *s.cursor.places] for s in states])
        outputs = self.runner([previous, controls, *self.runner.place(rows, [s.position for s in states])])
        for state, output in zip(states, outputs, strict=True):
            state.previous, logits = output[:STEP_LATENTS], output[STEP_LATENTS:]
            state.undecoded.append(state.previous)
            state.position += 1
            state.cursor.move(state.timing.choose(logits))

    def _vocode(self, state: _Row) -> SegmentOutput:
        (frames,) = self.runner.to_device([state.take_frames()])
        network = self._step.network
        vocoder, priors = network.vocoders[state.voice], network.speech.priors(frames, state.voice)
        return state.piece(state.vocoder.push(vocoder, priors, state.cursor.finished, network.work_queue).numpy())

    def _vocode_windows(self, rows: Sequence[int]) -> dict[int, SegmentOutput]:
        states = [self._rows[row] for row in rows]
        lengths = np.zeros(1 << (len(rows) - 1).bit_length(), np.int64)
        for index, state in enumerate(states):
            state.window = np.concatenate([state.window, state.take_frames()])
            lengths[index] = len(state.window)
        windows = np.zeros((len(lengths), -(-lengths.max() // WINDOW_FRAMES) * WINDOW_FRAMES, FRAME_SIZE), np.float32)
        for own, state in zip(windows, states, strict=False):
            own[: len(state.window)] = state.window
        (frames, counts), voice = self.runner.to_device([windows, lengths]), states[0].voice
        network = self._step.network
        decoded = network.vocoders[voice](network.speech.priors(frames, voice), counts).numpy(force=True)

        pieces = {}
        for row, state, samples in zip(rows, states, decoded, strict=False):
            certain = len(state.window) - (0 if state.cursor.finished else REACH)
            pieces[row] = state.piece(samples.reshape(-1, config.SAMPLES_PER_FRAME)[state.sounded : certain].flatten())
            state.window, state.sounded = state.window[max(0, certain - REACH) :], min(certain, REACH)
        return pieces
