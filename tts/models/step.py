"""The decode step as a module with fixed shapes, and the one place from which it is called."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tts.backends.protocol import StepFunction
from tts.cache import StaticShiftKVCache

Arrays = Sequence[NDArray[Any]]


class Step(nn.Module):
    """`forward(*inputs)` advances n rows, and returns one tensor [n, ...] for the host.

    Every input has the rows as its first axis. State lives in buffers with one spare row for idle places.
    There is no host read, no branch on data and no random draw inside.
    """

    network: nn.Module
    cache: StaticShiftKVCache
    not_in_step: tuple[str, ...] = ()  # prefixes of weights that `forward` does not use
    any_rows = False  # True if `forward` takes n as `x.shape[0]`, never `len(x)`: one package then serves every size
    scores = slice(0)  # of the output, for a step that draws tokens: their logits

    def idle_inputs(self, rows: int) -> Arrays:
        """Inputs that change no row: padding, and the example for compilation."""
        raise NotImplementedError

    def drawing_as(self, inputs: Arrays, output: NDArray[np.float32]) -> Arrays:
        """For a step that draws tokens: `inputs`, changed so that it takes those in `output`, from another path."""
        return inputs

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the state that `forward` works on."""
        named = [*self.named_parameters(), *self.named_buffers()]
        return {name: tensor for name, tensor in named if not name.startswith(self.not_in_step)}


class StepRunner:
    """Owns the step's device, its layers and its compiled sizes. Runs the smallest that fits, or the eager step."""

    def __init__(self, step: Step) -> None:
        self.step, self.device = step, device_of(step.network)
        self.tuned = False  # whether the network's layers are the backend's own
        self.compiled: dict[int, StepFunction] = {}
        self.outputs: list[NDArray[np.float32]] | None = None  # kept, if this is a list
        self.leader: Iterator[NDArray[np.float32]] | None = None  # another runner's outputs, whose draws to repeat
        self._idle = step.idle_inputs(1)

    @property
    def network(self) -> nn.Module:
        return self.step.network

    @property
    def sizes(self) -> list[int]:
        return sorted(self.compiled)

    @property
    def pages(self) -> tuple[int, int]:
        """The cache's pages that are in use, and all of them."""
        return self.step.cache.pool.in_use, self.step.cache.pool.null_page

    def use_tuned_layers(self, network: nn.Module) -> None:
        self.step.network, self.tuned = network, True

    def install(self, size: int, step: StepFunction) -> None:
        self.compiled = self.compiled | {size: step}  # a new one, since other threads read it

    def __call__(self, inputs: Arrays) -> NDArray[np.float32]:
        rows = len(inputs[0])
        if self.leader and (led := next(self.leader, None)) is not None:
            inputs = self.step.drawing_as(inputs, led[:rows])
        size = min((size for size in self.compiled if size >= rows), default=rows)
        if size > rows:
            inputs = [
                np.concatenate([part, idle.repeat(size - rows, 0)])
                for part, idle in zip(inputs, self._idle, strict=True)
            ]
        output = self.compiled.get(size, self.step)(*self.to_device(inputs)).numpy(force=True)[:rows]
        if self.outputs is not None:
            self.outputs.append(output.copy())
        return output

    def place(self, rows: Sequence[int], positions: Sequence[int]) -> Arrays:
        placement = self.step.cache.place(rows, positions)
        return placement if len(rows) <= max(self.compiled, default=0) else self.step.cache.narrow(placement)

    def to_device(self, inputs: Arrays) -> list[Tensor]:
        tensors = [torch.from_numpy(np.ascontiguousarray(part)) for part in inputs]
        # Each call into torch lets go of the GIL, and may have to wait to get it back.
        return tensors if self.device.type == "cpu" else [tensor.to(self.device) for tensor in tensors]

    def idle_tensors(self, rows: int) -> list[Tensor]:
        return self.to_device(self.step.idle_inputs(rows))


def device_of(network: nn.Module) -> torch.device:
    return next(chain(network.parameters(), network.buffers())).device
