"""The base class of a model's weights. It tells a backend which layers it may replace with optimized ones."""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from torch import nn


class WorkQueue:
    """Lets a backend run kernels asynchronously, on threads that would otherwise be idle. This one defers nothing."""

    is_async = False

    def deferring(self) -> AbstractContextManager[None]:
        """Inside this context, optimized layers may return before their results are written.

        Until `synchronize` is called, only other optimized layers may read those results.
        """
        return nullcontext()

    def is_idle(self) -> bool:
        """Return True if all deferred kernels have finished."""
        return True

    def synchronize(self) -> None:
        """Block until all deferred kernels have finished."""


class Network(nn.Module):
    """All the weights of one checkpoint."""

    # A family sets these.
    architecture: object = None  # Everything that determines the step's code and is not shown by the weights' shapes.
    checkpoint_id = ""  # Identifies all the loaded weights. See `tts.models.fingerprints`.

    # A backend sets these.
    on_gpu = False  # The device gains from batching every phase, and inputs must be copied to it.
    is_optimized = False  # The backend has replaced layers with its own kernels.
    skips_masked = False  # Attention never reads a masked column, so such a column may hold any value.
    work_queue = WorkQueue()

    @property
    def cached_decoders(self) -> Sequence[nn.Module]:
        """The transformers decoders that run on our cache. A backend gives them paged attention."""
        return ()

    @property
    def gated_layers(self) -> Sequence[nn.ModuleList]:
        """Stacks of Llama or Qwen3 layers with bias-free `WeightOnlyLinear`. A CPU fuses each layer into one kernel."""
        return ()

    @property
    def quantizable_modules(self) -> Sequence[nn.Module]:
        """The modules that do most of the arithmetic and tolerate the reduced precision of `fast`."""
        return ()

    def bfloat16_parts(self, fast: bool) -> Sequence[nn.Module]:
        """Return the modules whose linear layers a GPU may compute in bfloat16."""
        return ()


def copy_sharing_tensors(network: nn.Module) -> Any:
    """Return a deep copy of the modules that shares its parameters and buffers with `network`."""
    return copy.deepcopy(network, {id(tensor): tensor for tensor in [*network.parameters(), *network.buffers()]})


def replace_layers(module: nn.Module, kinds: tuple[type, ...], make: Callable[[Any], nn.Module]) -> None:
    """Replace each submodule that is an instance of `kinds` with `make(submodule)`, in place."""
    for name, child in list(module.named_children()):
        if isinstance(child, kinds):
            setattr(module, name, make(child))
        else:
            replace_layers(child, kinds, make)
