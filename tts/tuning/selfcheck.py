"""Checks a tuned path against the eager one, by speaking the same few frames with each.

The tuned path is steered by what the eager one made. So both get the same inputs at every step, and a near tie that
falls the other way cannot send them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import nn

from tts.audio.pcm import Samples
from tts.models.protocols import Batch, Model, Segment
from tts.models.step import Arrays, Output, StepRunner
from tts.tuning.target import Target

TEXTS = ("Quick brown foxes jump.", "We all heard it.")
PIECES = 3
TOLERANCE = 1e-3  # of the signal's RMS
FAST_TOLERANCE = 5e-2


class PathDiffersError(Exception):
    pass


@dataclass
class _Spoken:
    outputs: list[Output] = field(default_factory=list)  # of each step
    pieces: list[Samples] = field(default_factory=list)


class SelfCheck:
    """It keeps what the eager step made, and neither weights nor rows."""

    def __init__(self, model: Model, plain: nn.Module, target: Target) -> None:
        self._model, self._voice = model, model.encode_preset(plain, model.default_voice)
        self._tolerance = TOLERANCE if target.backend.is_exact(plain) else FAST_TOLERANCE
        self._expected = self._speak(self.open_batch(plain), len(TEXTS), ())

    def open_batch(self, network: nn.Module) -> Batch:
        """The smallest that `verify` takes."""
        return self._model.open_batch(network, len(TEXTS))

    def verify(self, batch: Batch, size: int = 1) -> None:
        """Raises unless `batch` agrees, in steps of up to `size` rows. It must be idle, and is so again afterwards."""
        step = batch.runner.step
        for got, expected in zip(self._speak(batch, size, self._expected), self._expected, strict=False):
            for part in (step.steering, step.scores):
                self._compare(*([output[part] for output in each.outputs] for each in (got, expected)))
            self._compare(got.pieces, expected.pieces)

    def _compare(self, *both: list[Samples]) -> None:
        got, expected = map(np.concatenate, both)
        difference = np.linalg.norm(got - expected) if len(got) == len(expected) else np.inf
        if not difference <= self._tolerance * (signal := np.linalg.norm(expected)):
            raise PathDiffersError(f"it differs from the eager step by {difference / signal:.1e} of the signal")

    @torch.inference_mode()
    def _speak(self, batch: Batch, size: int, leaders: Sequence[_Spoken]) -> list[_Spoken]:
        spoken = [_Spoken() for _ in TEXTS[:size]]
        try:
            for row, text in enumerate(TEXTS[:size]):
                batch.admit(row, Segment(self._model.plan(text), self._voice, (0, row), 0.3))
            while rows := [row for row, each in enumerate(spoken) if len(each.pieces) < PIECES]:
                rows = [row for row in rows if batch.needs_own_step(row)][:1] or rows
                batch.runner.supervisor = partial(_steer, batch.runner, rows, spoken, leaders)
                for row, piece in batch.step(rows).items():
                    spoken[row].pieces += [piece.samples] * (PIECES if piece.last else 1)
        finally:
            batch.runner.supervisor = None
            for row in range(len(spoken)):
                batch.release(row)
        return spoken


def _steer(
    runner: StepRunner, rows: list[int], spoken: list[_Spoken], leaders: Sequence[_Spoken], inputs: Arrays
) -> Output:
    if any(len(spoken[row].outputs) >= len(leaders[row].outputs) for row in rows if leaders):
        raise PathDiffersError("it takes more steps than the eager one")
    led = np.stack([leaders[row].outputs[len(spoken[row].outputs)] for row in rows]) if leaders else None
    output = runner.run(inputs if led is None else runner.step.drawing_as(inputs, led))
    for row, own in zip(rows, output, strict=True):
        spoken[row].outputs.append(own.copy())
    if led is not None:
        output[:, runner.step.steering] = led[:, runner.step.steering]
    return output
