"""Checks an optimized path against the eager one, by generating the same few frames with each.

The optimized path is teacher-forced with the eager outputs. Both then get the same inputs at every step, so a near tie
that falls the other way cannot make them diverge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import nn

from tts.audio.pcm import Samples
from tts.compilation.config import BuildConfig
from tts.models.segments import Batch, Model, Segment
from tts.models.step import Arrays, Output, StepExecutor

TEXTS = ("Quick brown foxes jump.", "We all heard it.")

# Speech often opens with silence, where a relative error says nothing. So the eager run continues until it is audible.
AUDIBLE_RMS = 2e-2  # -34 dBFS
MIN_PIECES, MIN_AUDIBLE_PIECES, MAX_PIECES = 3, 2, 16
MIN_REFERENCE_RMS = 3e-3  # -50 dBFS. The error of quieter audio is measured against this level.

# The limits are RMS errors, as a fraction of the eager path's RMS.
EXACT_TOLERANCE = 1e-3  # 60 dB
FAST_AUDIO_TOLERANCE = 2.5e-2  # 32 dB
FAST_STEP_TOLERANCE = 5e-2  # 26 dB, for latents and logits


class SelfCheckError(Exception):
    pass


@dataclass
class _Spoken:
    outputs: list[Output] = field(default_factory=list)  # of each step
    pieces: list[Samples] = field(default_factory=list)
    has_ended: bool = False

    def is_complete(self, reference: "_Spoken | None") -> bool:
        if reference:
            return self.has_ended or len(self.pieces) >= len(reference.pieces)
        audible = sum(_rms(piece) >= AUDIBLE_RMS for piece in self.pieces)
        has_speech = len(self.pieces) >= MIN_PIECES and audible >= MIN_AUDIBLE_PIECES
        return self.has_ended or has_speech or len(self.pieces) >= MAX_PIECES


class SelfCheck:
    """It keeps what the eager step made, and neither weights nor rows."""

    def __init__(self, model: Model, plain: nn.Module, config: BuildConfig) -> None:
        self._model, self._voice = model, model.encode_preset(plain, model.default_voice)
        is_exact = config.backend.is_exact(plain)
        self._audio_tolerance = EXACT_TOLERANCE if is_exact else FAST_AUDIO_TOLERANCE
        self._step_tolerance = EXACT_TOLERANCE if is_exact else FAST_STEP_TOLERANCE
        self._expected = self._speak(self.create_runner(plain), len(TEXTS), ())

    def create_runner(self, network: nn.Module) -> Batch:
        """The smallest that `verify` takes."""
        return self._model.create_runner(network, len(TEXTS))

    def verify(self, batch: Batch, size: int = 1) -> None:
        """Raises unless `batch` agrees, in steps of up to `size` rows. It must be idle, and is so again afterwards."""
        step = batch.runner.step
        for got, expected in zip(self._speak(batch, size, self._expected), self._expected, strict=False):
            for part in (step.fed_back, step.scores):
                got_part, expected_part = ([output[part] for output in each.outputs] for each in (got, expected))
                _compare("step output", got_part, expected_part, self._step_tolerance)
            _compare("audio", got.pieces, expected.pieces, self._audio_tolerance)

    @torch.inference_mode()
    def _speak(self, batch: Batch, size: int, leaders: Sequence[_Spoken]) -> list[_Spoken]:
        spoken = [_Spoken() for _ in TEXTS[:size]]
        references: Sequence[_Spoken | None] = leaders or [None] * len(spoken)
        try:
            for row, text in enumerate(TEXTS[:size]):
                batch.admit(row, Segment(self._model.tokenize(text), self._voice, (0, row), 0.3))
            while rows := [row for row, each in enumerate(spoken) if not each.is_complete(references[row])]:
                rows = [row for row in rows if batch.needs_own_step(row)][:1] or rows
                batch.runner.supervisor = partial(_steer, batch.runner, rows, spoken, leaders)
                for row, piece in batch.step(rows).items():
                    spoken[row].pieces.append(piece.samples)
                    spoken[row].has_ended = piece.last
        finally:
            batch.runner.supervisor = None
            for row in range(len(spoken)):
                batch.release(row)
        return spoken


def _rms(values: Samples) -> float:
    return float(np.linalg.norm(values)) / max(1, len(values)) ** 0.5


def _compare(name: str, got_parts: list[Samples], expected_parts: list[Samples], tolerance: float) -> None:
    got, expected = np.concatenate(got_parts), np.concatenate(expected_parts)
    error = _rms(got - expected) / max(_rms(expected), MIN_REFERENCE_RMS) if len(got) == len(expected) else np.inf
    if not error <= tolerance:
        raise SelfCheckError(f"its {name} differs from the eager step's by {error:.1e}, over the limit of {tolerance}")


def _steer(
    runner: StepExecutor, rows: list[int], spoken: list[_Spoken], leaders: Sequence[_Spoken], inputs: Arrays
) -> Output:
    if any(len(spoken[row].outputs) >= len(leaders[row].outputs) for row in rows if leaders):
        raise SelfCheckError("it takes more steps than the eager one")
    led = np.stack([leaders[row].outputs[len(spoken[row].outputs)] for row in rows]) if leaders else None
    output = runner.run(inputs if led is None else runner.step.force_tokens(inputs, led))
    for row, own in zip(rows, output, strict=True):
        spoken[row].outputs.append(own.copy())
    if led is not None:
        output[:, runner.step.fed_back] = led[:, runner.step.fed_back]
    return output
