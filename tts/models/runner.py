"""The base class that runs a model for the engine. It owns the batch rows and their pages in the KV cache."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.network import Network
from tts.models.segments import Phase, Segment, SegmentOutput
from tts.models.step import Arrays, DecodeStep, StepExecutor

Step = TypeVar("Step", bound=DecodeStep)
State = TypeVar("State")
RowOutputs = dict[int, SegmentOutput]
TokenIds = Sequence[int] | NDArray[np.int64]


def pad_rows(chunks: Sequence[TokenIds]) -> NDArray[np.int64]:
    """Return the chunks as one array, [chunks, longest chunk, ...], with zeros after the shorter ones."""
    padded = np.zeros((len(chunks), max(map(len, chunks)), *np.shape(chunks[0])[1:]), np.int64)
    for padded_row, chunk in zip(padded, chunks, strict=True):
        padded_row[: len(chunk)] = chunk
    return padded


class CacheNeeds(NamedTuple):
    """The most that a segment can store in the KV cache. It is all reserved at once, so a row never waits for pages."""

    length: int  # Positions, including the pinned ones.
    pinned: int  # Leading positions that never slide out of the window.
    prefix_key: Hashable = None  # Rows with the same key share the pages of their pinned positions.
    cache_rows: int = 1  # For guidance, a segment may need several rows of this length. `init_row` reserves the others.


class ModelRunner(ABC, Generic[Step, State]):
    """Holds all mutable state of a model: the step's tensors, and one host-side `State` for each row in use.

    The engine calls `allocate`, then `execute` until the row's last output, and then `release`. A family implements
    `cache_needs`, `init_row`, `phase`, `prefill` and `decode`, and `vocode` if it has that phase.
    A runner is not thread-safe.
    """

    writes_prefix_in_prefill = False  # False if `init_row` writes the shared prefix, or there is none.

    def __init__(self, step: Step, max_tokens: int) -> None:
        self.step, self.cache, self.executor = step, step.cache, StepExecutor(step)
        self.states: dict[int, State] = {}
        self._max_tokens = max_tokens

    # What the engine calls.

    def can_allocate(self, segment: Segment) -> bool:
        """Return True if the KV cache has enough free pages for the segment."""
        length, pinned, prefix_key, cache_rows = self.cache_needs(segment)
        return self.cache.has_room(length, pinned=pinned, prefix_key=prefix_key, rows=cache_rows)

    def allocate(self, row: int, segment: Segment) -> None:
        """Reserve pages for the segment and start it in the free `row`. This is quick: the prefill happens in steps."""
        if len(segment.prompt.tokens) > self._max_tokens:
            raise ValueError(f"A segment has {len(segment.prompt.tokens)} tokens. The limit is {self._max_tokens}.")
        length, pinned, prefix_key, _ = self.cache_needs(segment)
        cached = self.cache.reserve(
            row,
            length,
            pinned=pinned,
            prefix_key=prefix_key,
            deferred=self.writes_prefix_in_prefill,
            clear=self.must_clear_pages,
        )
        self.states[row] = self.init_row(row, segment, cached)

    def execute(self, phase: Phase, rows: Sequence[int], has_time: Callable[[], bool] = lambda: False) -> RowOutputs:
        """Run one step of `phase` on the rows. Return the new audio, if there is any, by row."""
        if phase is Phase.PREFILL:
            self.prefill(rows)
            return {}
        return self.decode(rows, has_time) if phase is Phase.DECODE else self.vocode(rows, has_time)

    def release(self, row: int) -> None:
        """Free the row and its pages. This is also called for a row whose `allocate` or step raised."""
        self.step.network.work_queue.synchronize()  # A deferred kernel may still write to the row.
        self.states.pop(row, None)
        self.cache.reset(row)

    def batchable_with(self, row: int) -> list[int]:
        """Return the other rows that can join the next step of `row`, which is in the PREFILL or VOCODE phase."""
        if self.phase(row) is not Phase.PREFILL:
            return []
        return [other for other in self.states if other != row and self.phase(other) is Phase.PREFILL]

    # What a family implements.

    @property
    def must_clear_pages(self) -> bool:
        """Whether new pages must be zeroed. A stale NaN in a masked column reaches the output of most attentions."""
        return True

    @abstractmethod
    def cache_needs(self, segment: Segment) -> CacheNeeds: ...

    @abstractmethod
    def init_row(self, row: int, segment: Segment, cached: int) -> State:
        """Reset the row's tensors and return its state. Its first `cached` positions are already in shared pages."""

    @abstractmethod
    def phase(self, row: int) -> Phase:
        """Return the work that the row needs next."""

    @abstractmethod
    def prefill(self, rows: Sequence[int]) -> None:
        """Write the next chunk of each row's prompt into the KV cache."""

    @abstractmethod
    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        """Generate the next frame of each row.

        While `has_time()` is true, a family may generate more frames (multi-step decode), or defer the vocoder. It
        returns deferred audio from a later call, possibly for other rows. It never defers a row's last output.
        """

    def vocode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        """Run the vocoder for rows in the VOCODE phase. If `has_time()`, it may defer their audio, as `decode` may."""
        raise NotImplementedError

    def prefill_inputs(
        self, rows: Sequence[int], starts: Sequence[int], chunks: Sequence[TokenIds], *extra: Any
    ) -> tuple[list[Tensor], AttentionMetadata[Tensor]]:
        """Pad each row's chunk of token ids to one length, and copy everything to the device in one transfer.

        Returns:
            The padded ids, [rows, longest chunk, ...], followed by the `extra` arrays; and the attention metadata.
        """
        metadata = self.cache.place_chunks(rows, starts, list(map(len, chunks)))
        tensors = self.executor.to_device([pad_rows(chunks), *extra, *metadata])
        return tensors[: 1 + len(extra)], AttentionMetadata(*tensors[1 + len(extra) :])


class _NoStep(DecodeStep):
    """Holds a network for the engine, with a cache of one unused value for each row."""

    def __init__(self, network: Network, rows: int) -> None:
        super().__init__()
        self.network, self.cache = network, StaticShiftKVCache(1, 1, rows, 1, 1, page_size=1)

    def idle_inputs(self, rows: int) -> Arrays:
        return ()


class NonAutoregressiveRunner(ModelRunner[DecodeStep, State]):
    """The base class for a model with no decode step. Its rows go from PREFILL to VOCODE, each in steps of its own."""

    def __init__(self, network: Network, rows: int) -> None:
        super().__init__(_NoStep(network, rows), sys.maxsize)

    def cache_needs(self, segment: Segment) -> CacheNeeds:
        return CacheNeeds(1, pinned=0)

    def batchable_with(self, row: int) -> list[int]:
        return []

    def decode(self, rows: Sequence[int], has_time: Callable[[], bool]) -> RowOutputs:
        raise TypeError("This model has no decode step.")
