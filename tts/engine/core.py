"""The engine's one step: schedule, run, record. It starts no threads; whoever calls `step` owns the model."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from tts.backends.protocol import Backend
from tts.engine.admission import AdmissionController, ThroughputEstimator
from tts.engine.request import RequestState
from tts.engine.scheduler import Scheduler
from tts.errors import SynthesisError
from tts.models.segments import Batch, Segment, SegmentOutput, StridingBatch, WideBatch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EngineStats:
    steps: int
    rows: int
    rows_in_use: int
    pages: int
    pages_in_use: int
    waiting: int
    step_seconds: float  # how long the running step has taken so far; infinite if the device has failed


class Engine:
    def __init__(
        self,
        batch: Batch,
        backend: Backend,
        room: AdmissionController,
        rows: int,
        max_batch_size: int,
        sample_rate: int,
    ) -> None:
        self.batch, self.runner, self.room, self.max_batch_size = batch, batch.runner, room, max_batch_size
        self._backend, self._rows, self._sample_rate = backend, rows, sample_rate
        self._scheduler = Scheduler(room, rows, max_batch_size, sample_rate, self._release)
        self._wide = batch if isinstance(batch, WideBatch) else None
        self._striding = batch if isinstance(batch, StridingBatch) else None
        self._meter = ThroughputEstimator()
        self._restarted: dict[int, int] = {}  # by row: the samples to pass over, which its listener already has
        self._arrivals: deque[RequestState] = deque()
        self._errands: deque[tuple[Callable[[], None], bool]] = deque()
        self._steps = 0
        self._broken = False
        self._pages = self.runner.pages
        self._step_began: float | None = None

    @property
    def capacity(self) -> float | None:
        """Seconds of audio a second, as lately measured."""
        return self._meter.capacity

    def submit(self, job: RequestState) -> None:
        """Safe from any thread."""
        self._arrivals.append(job)

    def between_steps(self, errand: Callable[[], None], may_be_long: bool = False) -> None:
        """Have the owning thread run `errand` before its next step. Safe from any thread.

        One that `may_be_long` does not count as a step that is stuck.
        """
        self._errands.append((errand, may_be_long))

    def stats(self) -> EngineStats:
        began, scheduler = self._step_began, self._scheduler
        return EngineStats(
            steps=self._steps,
            rows=self._rows,
            rows_in_use=scheduler.rows_in_use,
            pages=self._pages[1],
            pages_in_use=self._pages[0],
            waiting=scheduler.waiting,
            step_seconds=math.inf if self._broken else 0.0 if began is None else time.monotonic() - began,
        )

    @torch.inference_mode()
    def step(self) -> bool:
        """Do one bounded piece of work. Returns False if there was none."""
        self._step_began = time.monotonic()
        try:
            self._backend.set_thread_count(self.runner.optimized)
            self._take_in()
            now = self._step_began = time.monotonic()
            self._scheduler.retire()
            self._scheduler.arrange(self.capacity, now)
            self._admit(now)
            rows = self._scheduler.choose(lambda row: row in self._restarted or self.batch.needs_own_step(row), now)
            if self.room.gives_way:
                rows = []
            if rows:
                rows = self._together(rows)
                samples = self._run(rows)
                self._steps += 1
                self._meter.add(samples / self._sample_rate, time.monotonic() - now, len(rows))
            self._pages = self.runner.pages
            return bool(rows)
        finally:
            self._step_began = None

    def rest(self) -> None:
        self._backend.rest()

    def fail_all(self, error: Exception) -> None:
        self._take_in()
        self._scheduler.fail_all(error)

    def _take_in(self) -> None:
        while self._errands:
            errand, may_be_long = self._errands.popleft()
            self._step_began = None if may_be_long else self._step_began
            errand()
        while self._arrivals:
            self._scheduler.add(self._arrivals.popleft())

    def _admit(self, now: float) -> None:
        for row, segment in self._scheduler.admissions(self._has_room, now):
            try:
                self.batch.admit(row, segment)
            except Exception as error:
                self._fail(row, error)

    def _has_room(self, segment: Segment) -> bool:
        try:
            return self.batch.has_room(segment)
        except Exception:  # `admit` will meet the same error, and there it fails only this segment's request.
            return True

    def _together(self, rows: list[int]) -> list[int]:
        """Those of the chosen rows that one step can take. A wide device takes any that can come along."""
        if (first := rows[0]) in self._restarted:
            return [first]
        if not self.batch.needs_own_step(first):
            return rows
        others = [row for row in self._wide.along_with(first) if row not in self._restarted] if self._wide else []
        return [first, *(row for row in others if self.runner.on_gpu or row in rows)]

    def _has_time(self) -> bool:
        """For a step to go on: every listener has a lead, and nobody else could begin."""
        is_wanted = self._arrivals or self._errands or self._scheduler.has_newcomer
        return not is_wanted and time.monotonic() - (self._step_began or 0) < self._scheduler.spare

    def _run(self, rows: list[int]) -> int:
        """Returns the samples made."""
        try:
            if self._striding and not self.batch.needs_own_step(rows[0]):
                pieces = self._striding.stride(rows, self._has_time)
            else:
                pieces = self.batch.step(rows)
        except Exception as error:
            if len(rows) == 1:
                self._fail(rows[0], error)
            else:
                log.exception("A step failed, so its rows start again, one at a time")
                self._restart(rows)
            return 0
        now = time.monotonic()
        for row, piece in pieces.items():
            if not self._scheduler.holds(row):
                continue
            if not np.isfinite(piece.samples).all():
                self._fail(row, ArithmeticError("the model made samples that are not numbers"))
            elif new := self._unheard(row, piece):
                self._scheduler.record(row, new, now)
        return sum(len(piece.samples) for piece in pieces.values())

    def _restart(self, rows: list[int]) -> None:
        """A failed step may have moved some of a row's state on. But a segment's speech is the same each time."""
        for row in rows:  # Release all of them first, or a full cache may have no room for a prefix that they share.
            self._release(row)
        for row in filter(self._scheduler.holds, rows):
            segment, self._restarted[row] = self._scheduler.progress(row)
            try:
                self.batch.admit(row, segment)
            except Exception as error:
                self._fail(row, error)

    def _unheard(self, row: int, piece: SegmentOutput) -> SegmentOutput | None:
        if not (heard := self._restarted.get(row)):
            return piece
        self._restarted[row] = max(0, heard - len(piece.samples))
        return replace(piece, samples=piece.samples[heard:]) if piece.last or len(piece.samples) > heard else None

    def _release(self, row: int) -> None:
        self._restarted.pop(row, None)
        try:
            self.batch.release(row)
        except Exception:  # as after a CUDA fault, which no later call survives; readers must still be told
            log.exception("A row could not be released")
            self._broken = True

    def _fail(self, row: int, cause: Exception) -> None:
        log.error("A request failed in the engine", exc_info=cause)
        self._scheduler.fail(row, synthesis_error(cause))


def synthesis_error(cause: Exception) -> SynthesisError:
    return SynthesisError(f"Speech failed ({type(cause).__name__}; the log has the details). Try again.")
