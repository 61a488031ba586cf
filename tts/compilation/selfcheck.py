"""Checks an optimized path against the eager one, by generating the same few frames with each.

The optimized path is teacher-forced with the eager outputs. Both then get the same inputs at every step, so a near tie
that falls the other way cannot make them diverge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from tts.audio.pcm import Samples
from tts.compilation.config import BuildConfig
from tts.layers.network import Network
from tts.models.base import Model
from tts.models.runner import ModelRunner
from tts.models.segments import Phase, Segment
from tts.models.step import Arrays, Output, StepExecutor

TEXTS = ("Quick brown foxes jump.", "We all heard it.")

# Speech often opens with silence, where a relative error says nothing. So the eager run continues until it is audible.
AUDIBLE_RMS = 2e-2  # -34 dBFS
MIN_CHUNKS, MIN_AUDIBLE_CHUNKS, MAX_CHUNKS = 3, 2, 16
MIN_REFERENCE_RMS = 3e-3  # -50 dBFS. The error of quieter audio is measured against this level.

# The limits are RMS errors, as a fraction of the eager path's RMS. On five recordings, the worst audio error of the
# real kyutai/mimi is 0.000003 in float32, 0.005 with 16-bit inputs and 0.015 with 8-bit inputs.
EXACT_TOLERANCE = 1e-3  # 60 dB
FAST_AUDIO_TOLERANCE = 2.5e-2  # 32 dB
FAST_STEP_TOLERANCE = 5e-2  # 26 dB, for latents and logits


class SelfCheckError(Exception):
    """The optimized path's results differ from the eager path's."""


@dataclass
class _Trace:
    """What one row generated."""

    step_outputs: list[Output] = field(default_factory=list)
    chunks: list[Samples] = field(default_factory=list)
    has_ended: bool = False

    def is_complete(self, reference: "_Trace | None") -> bool:
        if reference:
            return self.has_ended or len(self.chunks) >= len(reference.chunks)
        audible = sum(_rms(chunk) >= AUDIBLE_RMS for chunk in self.chunks)
        has_speech = len(self.chunks) >= MIN_CHUNKS and audible >= MIN_AUDIBLE_CHUNKS
        return self.has_ended or has_speech or len(self.chunks) >= MAX_CHUNKS


class SelfCheck:
    """Records the eager network's outputs for `TEXTS`. It keeps no reference to that network."""

    def __init__(self, model: Model, eager: Network, config: BuildConfig) -> None:
        self._model, self._voice = model, model.encode_preset(eager, model.basic_voice)
        is_exact = config.backend.is_exact(eager)
        self._audio_tolerance = EXACT_TOLERANCE if is_exact else FAST_AUDIO_TOLERANCE
        self._step_tolerance = EXACT_TOLERANCE if is_exact else FAST_STEP_TOLERANCE
        self._expected = self._generate(self.create_runner(eager), len(TEXTS), ())

    def create_runner(self, network: Network) -> ModelRunner[Any, Any]:
        """Return the smallest runner that `verify` accepts."""
        return self._model.create_runner(network, len(TEXTS))

    def verify(self, runner: ModelRunner[Any, Any], batch_size: int = 1) -> None:
        """Raise `SelfCheckError` unless the idle runner gives the recorded outputs. It is idle again afterwards."""
        for got, expected in zip(self._generate(runner, batch_size, self._expected), self._expected, strict=False):
            for columns in (runner.step.fed_back, runner.step.logits) if expected.step_outputs else ():
                got_part, expected_part = ([row[columns] for row in each.step_outputs] for each in (got, expected))
                _compare("step output", got_part, expected_part, self._step_tolerance)
            _compare("audio", got.chunks, expected.chunks, self._audio_tolerance)

    @torch.inference_mode()
    def _generate(self, runner: ModelRunner[Any, Any], batch_size: int, teachers: Sequence[_Trace]) -> list[_Trace]:
        traces = [_Trace() for _ in TEXTS[:batch_size]]
        references: Sequence[_Trace | None] = teachers or [None] * len(traces)
        try:
            for row, text in enumerate(TEXTS[:batch_size]):
                runner.allocate(row, Segment(self._model.tokenize(text), self._voice, (0, row), 0.3))
            while rows := [row for row, trace in enumerate(traces) if not trace.is_complete(references[row])]:
                rows = [row for row in rows if runner.phase(row) is not Phase.DECODE][:1] or rows
                runner.executor.interceptor = partial(_record_step, runner.executor, rows, traces, teachers)
                for row, output in runner.execute(runner.phase(rows[0]), rows).items():
                    traces[row].chunks.append(output.samples)
                    traces[row].has_ended = output.last
        finally:
            runner.executor.interceptor = None
            for row in range(len(traces)):
                runner.release(row)
        return traces


def _rms(values: Samples) -> float:
    return float(np.linalg.norm(values)) / max(1, len(values)) ** 0.5


def _compare(name: str, got_parts: list[Samples], expected_parts: list[Samples], tolerance: float) -> None:
    got, expected = np.concatenate(got_parts), np.concatenate(expected_parts)
    error = _rms(got - expected) / max(_rms(expected), MIN_REFERENCE_RMS) if len(got) == len(expected) else np.inf
    if not error <= tolerance:
        raise SelfCheckError(f"its {name} differs from the eager step's by {error:.1e}, over the limit of {tolerance}")


def _record_step(
    executor: StepExecutor, rows: list[int], traces: list[_Trace], teachers: Sequence[_Trace], inputs: Arrays
) -> Output:
    """Run one step and record its output. With teachers, their values replace those that the runner feeds back."""
    if any(len(traces[row].step_outputs) >= len(teachers[row].step_outputs) for row in rows if teachers):
        raise SelfCheckError("it takes more steps than the eager one")
    forced = np.stack([teachers[row].step_outputs[len(traces[row].step_outputs)] for row in rows]) if teachers else None
    output = executor.run(inputs if forced is None else executor.step.force_tokens(inputs, forced))
    for row, row_output in zip(rows, output, strict=True):
        traces[row].step_outputs.append(row_output.copy())
    if forced is not None:
        output[:, executor.step.fed_back] = forced[:, executor.step.fed_back]
    return output
