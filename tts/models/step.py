"""The decode step as a module with fixed shapes, and the executor that calls its eager or its compiled form."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tts.backends.base import StepFunction
from tts.backends.cuda.staging import StagingBuffer
from tts.cache import StaticShiftKVCache
from tts.layers.network import Network

Arrays = Sequence[NDArray[Any]]
Output = NDArray[np.float32]


class DecodeStep(nn.Module):
    """`forward(*inputs)` advances n rows by one frame, and returns one tensor [n, ...] for the host.

    The first axis of every input is the batch. State lives in buffers, which have one extra row for padding. So that
    one compiled graph serves every batch size, `forward` must take n as `x.shape[0]` and never as `len(x)`. It must
    not call `.item()`, branch on data or sample random numbers: noise is an input.
    """

    network: Network
    cache: StaticShiftKVCache
    unused_weights: tuple[str, ...] = ()  # Name prefixes of the weights that `forward` does not read.
    # The self-check compares these columns of the output between the eager and the optimized step.
    fed_back = slice(0)  # What the host feeds back or branches on. The self-check teacher-forces these.
    logits = slice(0)  # The logits of the chosen tokens, for a step that samples tokens.

    def idle_inputs(self, rows: int) -> Arrays:
        """Return inputs that change no row's state. They pad a batch, and are the example inputs for compilation."""
        raise NotImplementedError

    def force_tokens(self, inputs: Arrays, output: Output) -> Arrays:
        """Return `inputs`, changed so that a step which samples tokens takes those in another run's `output`."""
        return inputs

    def tensors(self) -> dict[str, Tensor]:
        """Return the weights and the state that `forward` uses."""
        named = [*self.named_parameters(), *self.named_buffers()]
        return {name: tensor for name, tensor in named if not name.startswith(self.unused_weights)}


class StepExecutor:
    """Pads a batch to the smallest compiled or captured size that holds it. Without one, it runs the eager step."""

    def __init__(self, step: DecodeStep) -> None:
        self.step, self.device, self.on_gpu = step, device_of(step.network), step.network.on_gpu
        # These two map a batch size to a function that takes its inputs on the host.
        self.compiled: dict[int, StepFunction] = {}
        self.graphs: dict[int, StepFunction] = {}  # CUDA graphs of the eager step.
        self.interceptor: Callable[[Arrays], Output] | None = None  # The self-check sets this, and calls `run` from it.
        self._idle = step.idle_inputs(1)

    @property
    def network(self) -> Network:
        return self.step.network

    @property
    def compiled_sizes(self) -> list[int]:
        return sorted(self.compiled)

    @property
    def max_fixed_size(self) -> int:
        """The largest batch that is compiled or captured, or 0. A larger one runs eagerly."""
        return max(self.graphs | self.compiled, default=0)

    def replace_network(self, network: Network) -> None:
        """Switch to another copy of the same weights. The rows keep their state."""
        self.step.network, self.graphs = network, {}

    def install(self, size: int, step: StepFunction) -> None:
        self.compiled = self.compiled | {size: step}  # Replace the dictionary, because other threads iterate over it.

    def __call__(self, inputs: Arrays) -> Output:
        return (self.interceptor or self.run)(inputs)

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

    def decode_metadata(self, rows: Sequence[int], positions: Sequence[int]) -> Arrays:
        """Return the attention metadata for one new position in each row. Only a fixed-shape step needs full tables."""
        metadata = self.step.cache.place(rows, positions)
        return metadata if len(rows) <= self.max_fixed_size else self.step.cache.narrow(metadata)

    def to_device(self, inputs: Arrays) -> list[Tensor]:
        return StagingBuffer(inputs, self.device).send(inputs) if self.on_gpu else _tensors(inputs)

    def example_inputs(self, rows: int) -> list[Tensor]:
        """Return idle inputs on the device. Each has its own memory, as `torch.export` requires."""
        return [tensor.to(self.device) for tensor in _tensors(self.step.idle_inputs(rows))]


def _tensors(arrays: Arrays) -> list[Tensor]:
    return [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]


def device_of(network: nn.Module) -> torch.device:
    return next(chain(network.parameters(), network.buffers())).device
