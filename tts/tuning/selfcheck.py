"""Checks a tuned path against the eager one, by speaking the same few frames with each."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from tts.audio.pcm import Samples
from tts.models.protocols import Model, Segment
from tts.models.step import StepRunner
from tts.tuning.target import Target

TEXTS = ("Quick brown foxes jump.", "We all heard it.")
PIECES = 3
TOLERANCE = 1e-3  # of the signal's RMS
FAST_TOLERANCE = 5e-2

Install = Callable[[StepRunner], None]


class PathDiffersError(Exception):
    pass


class SelfCheck:
    """Uses batches of its own, so that it can run beside a busy engine."""

    def __init__(self, model: Model, plain: nn.Module, target: Target) -> None:
        self._model, self._voice, self._rows = model, model.encode_preset(plain, model.default_voice), target.rows
        self._tolerance = FAST_TOLERANCE if target.precision == "fast" else TOLERANCE
        self._outputs: list[Samples] = []  # of the eager steps. A near tie must not send the other path elsewhere.
        self._expected = self._speak(plain, len(TEXTS), None)

    def verify(self, network: nn.Module, size: int = 1, install: Install | None = None) -> None:
        """Raises unless `network` agrees, with the step that `install` gives a runner for `size` rows."""
        for got, expected in zip(self._speak(network, size, install), self._expected, strict=False):
            error = np.linalg.norm(got - expected) / np.linalg.norm(expected) if len(got) == len(expected) else np.inf
            if not error <= self._tolerance:
                raise PathDiffersError(f"it differs from the eager step by {error:.1e} of the signal")

    def _speak(self, network: nn.Module, size: int, install: Install | None) -> list[Samples]:
        batch = self._model.open_batch(network, self._rows)
        if install:
            install(batch.runner)
        outputs = batch.runner.outputs = []
        batch.runner.leader = iter(self._outputs)
        count = min(size, len(TEXTS))
        pieces: list[list[Samples]] = [[] for _ in range(count)]
        with torch.inference_mode():
            for row in range(count):
                batch.admit(row, Segment(self._model.plan(TEXTS[row]), self._voice, (0, row), 0.3))
            while rows := [row for row in range(count) if len(pieces[row]) < PIECES]:
                alone = [row for row in rows if batch.needs_own_step(row)]
                for row, piece in batch.step(alone[:1] or rows).items():
                    pieces[row] += [piece.samples] * (PIECES if piece.last else 1)
        self._outputs = self._outputs or outputs
        scores = np.concatenate([output[0, batch.runner.step.scores] for output in outputs])
        return [scores] * bool(scores.size) + [np.concatenate(parts) for parts in pieces]
