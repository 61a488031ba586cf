"""The decode step as a module with fixed shapes, and the one place from which it is called."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tts.backends.cuda.staging import Staging
from tts.backends.protocol import StepFunction
from tts.cache import StaticShiftKVCache

Arrays = Sequence[NDArray[Any]]
Output = NDArray[np.float32]


class DecodeStep(nn.Module):
    """`forward(*inputs)` advances n rows, and returns one tensor [n, ...] for the host.

    Every input has the rows as its first axis. State lives in buffers with one spare row for idle places.
    There is no host read, no branch on data and no random draw inside.
    """

    network: nn.Module
    cache: StaticShiftKVCache
    unused_weights: tuple[str, ...] = ()  # prefixes of weights that `forward` does not use
    any_rows = False  # True if `forward` takes n as `x.shape[0]`, never `len(x)`: one package then serves every size
    scores = slice(0)  # of the output, for a step that draws tokens: their logits
    fed_back = slice(0)  # of the output: what the host feeds back or decides by, which the self-check holds equal

    def idle_inputs(self, rows: int) -> Arrays:
        """Inputs that change no row: padding, and the example for compilation."""
        raise NotImplementedError

    def force_tokens(self, inputs: Arrays, output: Output) -> Arrays:
        """For a step that draws tokens: `inputs`, changed so that it takes those in `output`, from another path."""
        return inputs

    def tensors(self) -> dict[str, Tensor]:
        """The weights and the state that `forward` works on."""
        named = [*self.named_parameters(), *self.named_buffers()]
        return {name: tensor for name, tensor in named if not name.startswith(self.unused_weights)}


class StepExecutor:
    """Owns the step's device, its layers and its compiled sizes. Runs the smallest that fits, or the eager step."""

    def __init__(self, step: DecodeStep) -> None:
        self.step, self.device = step, device_of(step.network)
        self.optimized = False  # whether the network's layers are the backend's own
        self.on_gpu: bool = getattr(step.network, "on_gpu", False)
        # By size. These take their inputs on the host.
        self.compiled: dict[int, StepFunction] = {}
        self.graphs: dict[int, StepFunction] = {}  # the eager step, where a backend can record it
        self.supervisor: Callable[[Arrays], Output] | None = None  # takes each call, and may pass it on to `run`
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

    def use_optimized_layers(self, network: nn.Module) -> None:
        self.step.network, self.optimized, self.graphs = network, True, {}

    def install(self, size: int, step: StepFunction) -> None:
        self.compiled = self.compiled | {size: step}  # a new one, since other threads read it

    def __call__(self, inputs: Arrays) -> Output:
        return (self.supervisor or self.run)(inputs)

    def run(self, inputs: Arrays) -> Output:
        rows, fixed = len(inputs[0]), self.graphs | self.compiled
        size = min((size for size in fixed if size >= rows), default=rows)
        if size > rows:
            inputs = [
                np.concatenate([part, idle.repeat(size - rows, 0)])
                for part, idle in zip(inputs, self._idle, strict=True)
            ]
        output = fixed[size](*_tensors(inputs)) if size in fixed else self.step(*self.to_device(inputs))
        return output.numpy(force=True)[:rows]

    def place(self, rows: Sequence[int], positions: Sequence[int]) -> Arrays:
        metadata = self.step.cache.place(rows, positions)
        is_fixed = len(rows) <= max(self.graphs | self.compiled, default=0)
        return metadata if is_fixed else self.step.cache.narrow(metadata)

    def to_device(self, inputs: Arrays) -> list[Tensor]:
        return Staging(inputs, self.device).send(inputs) if self.on_gpu else _tensors(inputs)

    def idle_tensors(self, rows: int) -> list[Tensor]:
        """Each in memory of its own, as the examples for a compiler must be."""
        return [tensor.to(self.device) for tensor in _tensors(self.step.idle_inputs(rows))]


def _tensors(arrays: Arrays) -> list[Tensor]:
    return [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]


def device_of(network: nn.Module) -> torch.device:
    return next(chain(network.parameters(), network.buffers())).device
