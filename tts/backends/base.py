"""The interface that each device implements."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from tts.layers.network import Network

StepFunction = Callable[..., Tensor]


class Backend(Protocol):
    """Optimizes a network and its decode step for one device. A package is a step that AOTInductor has compiled."""

    sizes: tuple[int, ...]  # The default batch sizes to compile for.
    packs_checkpoint_weights: bool  # True if `optimized_layers` takes a network that skipped `eager_layers`.
    quantizes_to_int8: bool  # True if a family may quantize its backbone while it loads.
    caches_optimized_layers: bool  # True if the result of `optimized_layers` is worth keeping on disk.
    supports_packages: bool  # False if a compiled step could not call the optimized layers on this platform.
    supports_graphs: bool  # True if `wrap_step` also speeds up the eager step.

    def identity(self) -> object:
        """Return a value that changes with any property of this machine that would make a package stale."""

    def memory_for_state(self) -> float | None:
        """Return the bytes that a model's batch rows may use, or None if memory does not limit their number."""

    def is_exact(self, network: Network) -> bool:
        """Return True if the optimized layers compute entirely in float32."""

    def eager_layers(self, network: Network) -> Network:
        """Move `network` to the device, prepare it for PyTorch's own operators, and return it."""

    def load_kernels(self) -> None:
        """Build and load what the optimized layers call. Raise `BuildError` if that is not possible."""

    def optimized_layers(self, network: Network) -> Network:
        """Return a copy of `network` with the device's fastest layers. Raise `BuildError` if they are unavailable."""

    def check_tools(self) -> str:
        """Return the C++ compiler for packages. Raise `BuildError` if a tool that they need is missing."""

    def package_options(self) -> dict[str, Any]:
        """Return the Inductor settings for compiling a package."""

    def load_package(self, package: Path, tensors: Sequence[Tensor]) -> StepFunction:
        """Load a package, and bind it to the weights and the state in `tensors`."""

    def served_sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        """Return the batch sizes at which to call a package. A batch of another size is padded to the next one."""

    def wrap_step(self, step: StepFunction) -> StepFunction:
        """Wrap `step` for repeated calls with host inputs of one shape. On a GPU, this captures a CUDA graph."""

    def set_thread_count(self, optimized: bool) -> None:
        """Set PyTorch's thread count. The thread that owns the model calls this before each step."""

    def release_threads(self) -> None:
        """Stop PyTorch's worker threads. The thread that owns the model calls this after it has been idle a while."""
