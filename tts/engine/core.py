"""The engine's step: admit, schedule, execute, postprocess. It starts no threads. Its caller owns the model."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from tts.backends.base import Backend
from tts.engine.admission import AdmissionController, ThroughputEstimator
from tts.engine.request import RequestState, Sequence
from tts.engine.scheduler import ScheduledBatch, Scheduler
from tts.errors import SynthesisError
from tts.models.runner import ModelRunner
from tts.models.segments import Segment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EngineStats:
    steps: int
    rows: int
    rows_in_use: int
    pages: int
    pages_in_use: int
    waiting: int  # Requests that wait for admission or for a first row.
    step_seconds: float  # How long the current step has run. It is infinite if the device has failed.


class Engine:
    """Runs one model for many requests, with continuous batching.

    `submit`, `call_soon_threadsafe`, `stats` and `throughput` are thread-safe. One thread must make all other calls.
    """

    def __init__(
        self,
        runner: ModelRunner[Any, Any],
        backend: Backend,
        admission: AdmissionController,
        rows: int,
        max_batch_size: int,
        sample_rate: int,
    ) -> None:
        self.runner, self.executor, self.backend, self.admission = runner, runner.executor, backend, admission
        self.max_batch_size, self._rows, self._sample_rate = max_batch_size, rows, sample_rate
        self._scheduler = Scheduler(runner, admission, rows, max_batch_size, sample_rate, self._release)
        self._estimator = ThroughputEstimator()
        self._arrivals: deque[RequestState] = deque()
        self._callbacks: deque[tuple[Callable[[], None], bool]] = deque()
        self._steps = self._pages_in_use = 0
        self._step_started: float | None = None
        self._device_failed = False

    @property
    def throughput(self) -> float | None:
        """The recently measured seconds of audio per second. None before any audio."""
        return self._estimator.throughput

    def submit(self, request: RequestState) -> None:
        self._arrivals.append(request)

    def call_soon_threadsafe(self, callback: Callable[[], None], is_slow: bool = False) -> None:
        """Run `callback` on the engine's thread before the next step. The health check ignores one that `is_slow`."""
        self._callbacks.append((callback, is_slow))

    def stats(self) -> EngineStats:
        started = self._step_started
        return EngineStats(
            steps=self._steps,
            rows=self._rows,
            rows_in_use=len(self._scheduler.running),
            pages=self.runner.cache.pool.size,
            pages_in_use=self._pages_in_use,
            waiting=self._scheduler.waiting_count,
            step_seconds=math.inf if self._device_failed else 0.0 if started is None else time.monotonic() - started,
        )

    @torch.inference_mode()
    def step(self) -> bool:
        """Run at most one batch. Return False if there was none to run."""
        self._step_started = time.monotonic()
        try:
            self.backend.set_thread_count(self.executor.network.is_optimized)
            self._drain_inboxes()
            now = self._step_started = time.monotonic()
            self._scheduler.free_finished()
            if self._scheduler.is_admission_stale(now):
                self._scheduler.update_admission(self.throughput, now)
            for sequence in self._scheduler.assign_rows(self._can_allocate, now):
                self._allocate(sequence)
            if batch := self._scheduler.schedule(now):
                samples = self._execute(batch, deadline=now + batch.time_budget)
                self._steps += 1
                self._estimator.record(samples / self._sample_rate, time.monotonic() - now, len(batch.rows))
            self._pages_in_use = self.runner.cache.pool.in_use  # Other threads must not read the pool itself.
            return batch is not None
        finally:
            self._step_started = None

    def fail_all(self, error: Exception) -> None:
        self._drain_inboxes()
        self._scheduler.fail_all(error)

    def _drain_inboxes(self) -> None:
        while self._callbacks:
            callback, is_slow = self._callbacks.popleft()
            if is_slow:
                self._step_started = None
            callback()
        while self._arrivals:
            self._scheduler.add(self._arrivals.popleft())

    def _can_allocate(self, segment: Segment) -> bool:
        try:
            return self.runner.can_allocate(segment)
        except Exception:  # `allocate` will raise the same error, and there it fails only this segment's request.
            return True

    def _allocate(self, sequence: Sequence) -> None:
        if sequence.row is None:  # Its request has just failed.
            return
        try:
            self.runner.allocate(sequence.row, sequence.segment)
            sequence.phase = self.runner.phase(sequence.row)
        except Exception as error:
            self._fail(sequence, error)

    def _has_time(self, deadline: float) -> bool:
        """Return True if a decode step may generate another frame: it has time left, and nothing waits for it."""
        is_awaited = self._arrivals or self._callbacks or self._scheduler.has_startable_request
        return not is_awaited and time.monotonic() < deadline

    def _execute(self, batch: ScheduledBatch, deadline: float) -> int:
        """Run the batch and pass on its audio. Return the number of samples that it generated."""
        running = self._scheduler.running
        try:
            outputs = self.runner.execute(batch.phase, batch.rows, partial(self._has_time, deadline))
            for row in batch.rows:
                running[row].phase = self.runner.phase(row)
        except Exception as error:
            if len(batch.rows) == 1:
                self._fail(running[batch.rows[0]], error)
            else:
                log.exception("A step failed. Its rows restart one at a time, to find the request that caused it")
                self._restart_isolated(batch.rows)
            return 0
        now = time.monotonic()
        for row, output in outputs.items():
            if row not in running:  # Another row of its request has failed in this loop.
                continue
            if np.isfinite(output.samples).all():
                self._scheduler.postprocess(running[row], output, now)
            else:
                self._fail(running[row], ArithmeticError("the model generated NaN or infinite samples"))
        return sum(len(output.samples) for output in outputs.values())

    def _restart_isolated(self, rows: list[int]) -> None:
        """Start the rows' segments again, because a failed step may have changed part of their state.

        A segment always gives the same audio, so the samples that were already generated can be skipped.
        """
        sequences = [self._scheduler.running[row] for row in rows]
        for row in rows:  # Release all of them first, or a full cache may have no room for a prefix that they share.
            self._release(row)
        for sequence in sequences:
            sequence.is_isolated, sequence.samples_to_skip = True, sequence.generated_samples
            self._allocate(sequence)

    def _release(self, row: int) -> None:
        try:
            self.runner.release(row)
        except Exception:  # After a CUDA error every call fails, but the clients must still get their errors.
            log.exception("A row could not be released")
            self._device_failed = True

    def _fail(self, sequence: Sequence, cause: Exception) -> None:
        log.error("A request failed in the engine", exc_info=cause)
        self._scheduler.finish(sequence.request, synthesis_error(cause))


def synthesis_error(cause: Exception) -> SynthesisError:
    """Return the error for a client. It omits the cause's message, which may reveal paths or another client's data."""
    return SynthesisError(f"Speech failed ({type(cause).__name__}; the log has the details). Try again.")
