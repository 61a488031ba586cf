"""The decode step as a module with fixed shapes, and the one place from which it is called."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tts.cache import StaticShiftKVCache

Arrays = Sequence[NDArray[Any]]
StepFunction = Callable[..., Tensor]


class Step(nn.Module):
    """`forward(*inputs)` advances n rows, and returns one tensor [n, ...] for the host.

    Every input has the rows as its first axis. State lives in buffers with one spare row for idle places.
    There is no host read, no branch on data and no random draw inside.
    """

    network: nn.Module
    cache: StaticShiftKVCache
    not_in_step: tuple[str, ...] = ()  # prefixes of weights that `forward` does not use

    def idle_inputs(self, rows: int) -> Arrays:
        """Inputs that change no row: padding, and the example for compilation."""
        raise NotImplementedError

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the state that `forward` works on."""
        named = [*self.named_parameters(), *self.named_buffers()]
        return {name: tensor for name, tensor in named if not name.startswith(self.not_in_step)}


class StepRunner:
    """Runs the smallest compiled size that fits, or else the eager step."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.compiled: dict[int, StepFunction] = {}
        self._idle = step.idle_inputs(1)

    def __call__(self, inputs: Arrays) -> NDArray[np.float32]:
        rows = len(inputs[0])
        size = min((size for size in self.compiled if size >= rows), default=rows)
        if size > rows:
            inputs = [
                np.concatenate([part, idle.repeat(size - rows, 0)])
                for part, idle in zip(inputs, self._idle, strict=True)
            ]
        output = self.compiled.get(size, self.step)(*self.to_device(inputs))
        return output[:rows].cpu().numpy()

    def place(self, rows: Sequence[int], positions: Sequence[int]) -> Arrays:
        placement = self.step.cache.place(rows, positions)
        return placement if len(rows) <= max(self.compiled, default=0) else self.step.cache.narrow(placement)

    def to_device(self, inputs: Arrays) -> list[Tensor]:
        device = self.step.cache.lengths.device
        return [torch.from_numpy(np.ascontiguousarray(part)).to(device) for part in inputs]


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device
