"""What a family may declare about its weights, for the code that tunes them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from torch import nn


class WorkQueue:
    """A backend's own does some layers' work later, in the moments when other layers leave the processor idle."""

    is_async = False

    def deferring(self) -> AbstractContextManager[None]:
        """Tuned layers that are called inside may return at once. Only such layers may read their results."""
        return nullcontext()

    def synchronize(self) -> None:
        """After this, anything may."""


class Network(nn.Module):
    """A plain `nn.Module` will do too: what it does not declare has the value here."""

    architecture: object = None  # all that decides the step's code and that the weights' shapes do not show
    checkpoint_id = ""  # identifies all the weights that were loaded; see `tts.models.fingerprints`
    on_gpu = False  # set by a backend whose device gains from doing every kind of work for many rows at once
    skips_masked = False  # set by a backend whose attention never reads a masked column, which may then hold anything
    work_queue = WorkQueue()

    @property
    def cached_decoders(self) -> Sequence[nn.Module]:
        """Those of transformers' decoders that run on our cache. Their attention then reads its pages in place."""
        return ()

    @property
    def gated_layers(self) -> Sequence[nn.ModuleList]:
        """Stacks of Llama or Qwen3 layers, on `StoredLinear` with no biases. Each becomes one kernel."""
        return ()

    @property
    def quantizable_modules(self) -> Sequence[nn.Module]:
        """The parts that do most of the arithmetic, and can bear the error that `fast` adds to it."""
        return ()

    def bfloat16_parts(self, fast: bool) -> Sequence[nn.Module]:
        """The parts whose linear layers a GPU may multiply in bfloat16."""
        return ()
