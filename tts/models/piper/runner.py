"""Runs a Piper voice. A row's prefill samples its whole prior, and each vocoder step then streams a part of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
import torch

from tts.audio.pcm import Samples
from tts.models.piper.config import VoiceConfig
from tts.models.piper.network import PiperNetwork
from tts.models.piper.phonemes import Phonemizer
from tts.models.piper.prior import PriorModel
from tts.models.runner import NonAutoregressiveRunner, RowOutputs
from tts.models.segments import Phase, Segment, SegmentOutput
from tts.models.vits.vocoder import VocoderStream

# The frames of audio from one vocoder call. A request's first segment starts with few, and doubles them at each call.
FIRST_FRAMES = 12
MAX_FRAMES = 192
MAX_HIGH_FRAMES = 48  # A `high` voice takes six times the work, and one call must not delay the other streams for long.


@dataclass
class _Row:
    segment: Segment
    speaker: int
    vocoder: VocoderStream
    chunk_frames: int
    prior: Samples | None = None
    token_starts: tuple[float, ...] = ()
    position: int = 0  # The frames that the vocoder has taken.


class PiperRunner(NonAutoregressiveRunner[_Row]):
    def __init__(self, network: PiperNetwork, rows: int, config: VoiceConfig, phonemizer: Phonemizer) -> None:
        super().__init__(network, rows)
        self._prior, self._phonemizer = PriorModel(network.prior_graph.numpy().tobytes(), config), phonemizer
        self._frame_seconds = network.vocoder.samples_per_frame / config.sample_rate
        self._max_frames = MAX_HIGH_FRAMES if network.vocoder.has_deep_blocks else MAX_FRAMES

    def init_row(self, row: int, segment: Segment, cached: int) -> _Row:
        assert segment.voice.state is not None
        speaker, is_first = int(segment.voice.state), segment.seed[1] == 0
        return _Row(segment, speaker, VocoderStream(speaker), FIRST_FRAMES if is_first else self._max_frames)

    def phase(self, row: int) -> Phase:
        return Phase.PREFILL if self.states[row].prior is None else Phase.VOCODE

    def prefill(self, rows: Sequence[int]) -> None:
        for state in (self.states[row] for row in rows):
            segment = state.segment
            ids, rng = self._phonemizer.ids(segment.prompt.tokens), np.random.default_rng(segment.seed)
            state.prior, durations = self._prior.sample(list(chain(*ids)), state.speaker, segment.temperature, rng)
            # Each token starts where the symbol before it ends. The last value is the end of the last token.
            ends = durations.cumsum()[[count - 1 for count in accumulate(map(len, ids[:-1]))]]
            state.token_starts = tuple((ends * self._frame_seconds).tolist())

    def vocode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        return {row: self._vocode_chunk(self.states[row]) for row in rows}

    def _vocode_chunk(self, state: _Row) -> SegmentOutput:
        assert state.prior is not None
        network = self.step.network
        assert isinstance(network, PiperNetwork)
        start, state.position = state.position, (state.position or network.vocoder.reach) + state.chunk_frames
        state.chunk_frames = min(2 * state.chunk_frames, self._max_frames)
        frames, is_last = torch.from_numpy(state.prior[start : state.position]), state.position >= len(state.prior)
        samples = state.vocoder.push(network.vocoder, frames, is_last, network.work_queue)
        return SegmentOutput(samples.numpy(), is_last, token_starts=state.token_starts)
