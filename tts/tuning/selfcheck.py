"""Checks a tuned path against the eager one, by speaking the same few frames with each."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from tts.audio.pcm import Samples
from tts.models.protocols import EncodedVoice, Model, Segment
from tts.models.step import StepFunction, StepRunner
from tts.tuning.builder import Target

TEXTS = ("Quick brown foxes jump.", "We all heard it.")
PIECES = 3
TOLERANCE = 1e-3  # of the signal's RMS
FAST_TOLERANCE = 5e-2

Compile = Callable[[StepRunner], StepFunction]


class PathDiffersError(Exception):
    pass


class SelfCheck:
    """Uses batches of its own, so that it can run beside a busy engine."""

    def __init__(self, model: Model, plain: nn.Module, voice: EncodedVoice, target: Target) -> None:
        self._model, self._voice, self._rows = model, voice, target.rows
        self._tolerance = FAST_TOLERANCE if target.precision == "fast" else TOLERANCE
        self._expected = self._speak(plain, len(TEXTS), None)

    def verify(self, network: nn.Module, size: int = 1, compile: Compile | None = None) -> None:
        """Raises unless `network` agrees, with its step of `size` rows made by `compile` if that is given."""
        for got, expected in zip(self._speak(network, size, compile), self._expected, strict=False):
            error = np.linalg.norm(got - expected) / np.linalg.norm(expected) if len(got) == len(expected) else np.inf
            if not error <= self._tolerance:
                raise PathDiffersError(f"it differs from the eager step by {error:.1e} of the signal")

    def verify_package(self, network: nn.Module, size: int, package: Path, load: Compile) -> None:
        try:
            self.verify(network, size, load)
        except Exception:
            package.unlink(missing_ok=True)  # it may be damaged, so the next start builds it again
            raise

    def _speak(self, network: nn.Module, size: int, compile: Compile | None) -> list[Samples]:
        batch = self._model.open_batch(network, self._rows)
        if compile:
            batch.runner.compiled[size] = compile(batch.runner)
        count = min(size, len(TEXTS))
        pieces: list[list[Samples]] = [[] for _ in range(count)]
        with torch.inference_mode():
            for row in range(count):
                batch.admit(row, Segment(self._model.plan(TEXTS[row]), self._voice, (0, row), 0.3))
            while rows := [row for row in range(count) if len(pieces[row]) < PIECES]:
                alone = [row for row in rows if batch.needs_own_step(row)]
                for row, piece in batch.step(alone[:1] or rows).items():
                    pieces[row] += [piece.samples] * (PIECES if piece.last else 1)
        return [np.concatenate(parts) for parts in pieces]
