"""The engine's one step: schedule, run, record. It starts no threads; whoever calls `step` owns the model."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from tts.engine.job import Job
from tts.engine.scheduler import Scheduler
from tts.errors import SynthesisError
from tts.models.protocols import Batch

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
    def __init__(self, batch: Batch, rows: int, step_rows: int, sample_rate: int) -> None:
        self.batch, self.step_rows = batch, step_rows
        self._rows = rows
        self._scheduler = Scheduler(rows, step_rows, sample_rate, self._release)
        self._arrivals: deque[Job] = deque()
        self._errands: deque[Callable[[], None]] = deque()
        self._steps = 0
        self._broken = False
        self._pages_in_use = 0
        self._step_began: float | None = None

    def submit(self, job: Job) -> None:
        """Safe from any thread."""
        self._arrivals.append(job)

    def between_steps(self, errand: Callable[[], None]) -> None:
        """Have the owning thread run `errand` before its next step. Safe from any thread."""
        self._errands.append(errand)

    def stats(self) -> EngineStats:
        began, scheduler = self._step_began, self._scheduler
        return EngineStats(
            steps=self._steps,
            rows=self._rows,
            rows_in_use=scheduler.rows_in_use,
            pages=self.batch.runner.step.cache.pool.null_page,
            pages_in_use=self._pages_in_use,
            waiting=scheduler.waiting,
            step_seconds=math.inf if self._broken else 0.0 if began is None else time.monotonic() - began,
        )

    @torch.inference_mode()
    def step(self) -> bool:
        """Do one bounded piece of work. Returns False if there was none."""
        now = self._step_began = time.monotonic()
        try:
            self._take_in()
            self._scheduler.retire()
            self._admit(now)
            rows = self._scheduler.choose(self.batch.needs_own_step, now)
            if rows:
                self._run(rows)
                self._steps += 1
            self._pages_in_use = self.batch.runner.step.cache.pool.in_use
            return bool(rows)
        finally:
            self._step_began = None

    def fail_all(self, error: Exception) -> None:
        self._take_in()
        self._scheduler.fail_all(error)

    def _take_in(self) -> None:
        while self._errands:
            self._errands.popleft()()
        while self._arrivals:
            self._scheduler.add(self._arrivals.popleft())

    def _admit(self, now: float) -> None:
        for row, segment in self._scheduler.admissions(self.batch.has_room, now):
            try:
                self.batch.admit(row, segment)
            except Exception as error:
                self._fail(row, error)

    def _run(self, rows: list[int]) -> None:
        try:
            pieces = self.batch.step(rows)
        except Exception as error:
            if len(rows) == 1:
                self._fail(rows[0], error)
                return
            for row in rows:  # one at a time, so that only the row at fault is lost
                if self._scheduler.holds(row):
                    self._run([row])
            return
        now = time.monotonic()
        for row, piece in pieces.items():
            if not self._scheduler.holds(row):
                continue
            if np.isfinite(piece.samples).all():
                self._scheduler.record(row, piece, now)
            else:
                self._fail(row, ArithmeticError("the model made samples that are not numbers"))

    def _release(self, row: int) -> None:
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
