"""What the rest of the product asks of a device."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from tts.layers.network import Network

StepFunction = Callable[..., Tensor]


class Backend(Protocol):
    sizes: tuple[int, ...]  # the rows of a step that are worth compiling for
    packs_checkpoint_weights: (
        bool  # whether `optimized_layers` takes a network as it was stored, and not only a plain one
    )
    quantizes_to_int8: bool  # whether a family may round its backbone as it loads
    supports_graphs: bool  # whether `wrap_step` speeds up the eager step too

    def identity(self) -> object:
        """Changes with anything about this machine that would make a package stale."""

    def memory_for_state(self) -> float | None:
        """The bytes that a model's rows may take. None where memory does not decide their number."""

    def is_exact(self, network: Network) -> bool:
        """Whether the tuned layers work in float32 throughout."""

    def eager_layers(self, network: Network) -> Network:
        """`network` itself, on the device and ready to run on torch's own operators."""

    def optimized_layers(self, network: Network) -> Network:
        """A copy on the fastest layers that the device has. Raises `BuildError` if they cannot be had."""

    def check_tools(self) -> str:
        """The C++ compiler for packages. Raises `BuildError` if anything that they need is missing."""

    def package_options(self) -> dict[str, Any]:
        """For AOTInductor."""

    def load_package(self, package: Path, tensors: Sequence[Tensor]) -> StepFunction:
        """The compiled step, over the weights and state in `tensors`."""

    def served_sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        """The row counts at which to call a package that takes any. Those between are padded."""

    def wrap_step(self, step: StepFunction) -> StepFunction:
        """`step` as it is best called again and again, with inputs of one shape that are on the host."""

    def set_thread_count(self, optimized: bool) -> None:
        """The thread that owns the model calls this before each step."""

    def release_threads(self) -> None:
        """And this when it has been idle for a while."""
