"""The two ways to keep `Engine.step` going: on the caller's thread, or on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import islice

from tts.engine.core import Engine, synthesis_error
from tts.engine.request import Outputs, RequestState, paced_length
from tts.errors import SpeechCancelledError, SynthesisError
from tts.models.segments import SegmentOutput

log = logging.getLogger(__name__)

REST_SECONDS = 5
LINE_SECONDS = 0.02  # between looks at the line, since another engine or the clock may make room
READ_AHEAD_SEGMENTS = 4  # beyond a step's rows; a reader who falls this far behind gets no more made


class InlineDriver:
    """Steps while the reader waits. For a ZeroGPU worker, where each call has a new thread and one request."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def run(self, job: RequestState) -> Outputs:
        segments = iter(job.segments)

        def feed(count: int) -> None:
            more = list(islice(segments, count))
            job.inbox.extend(more)
            job.input_over = len(more) < count

        feed(self.engine.max_batch_size + READ_AHEAD_SEGMENTS)
        self.engine.submit(job)
        try:
            while True:
                while job.outbox.empty():
                    self.engine.step()
                if (piece := _read(job)) is None:
                    return
                yield piece
                if piece.last:
                    feed(1)
        finally:
            job.cancel()
            self.engine.step()  # frees the rows, since the worker may be used again


class ThreadedDriver:
    """One thread owns the model, and serves every reader at once."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._wake = threading.Event()
        self._lock = threading.Lock()  # nothing may be handed to the thread after its last look
        self._closed = False
        self._thread = threading.Thread(target=self._keep_stepping, name="shiftvoice-engine", daemon=True)
        self._thread.start()

    def run(self, job: RequestState) -> Outputs:
        job.wake_engine = self._wake.set
        self._hand_over(lambda: self.engine.submit(job))
        # Text is planned on a thread of its own: it may be slow to come, and must hold up no audio.
        threading.Thread(target=_feed, args=(job,), name="shiftvoice-text", daemon=True).start()
        job.credit.release()  # one segment at first, so that planning the rest does not delay the first sound
        credit = self.engine.max_batch_size + READ_AHEAD_SEGMENTS - 1
        try:
            while (piece := _read(job)) is not None:
                yield piece
                if credit := credit + piece.last:
                    job.credit.release(credit)
                    credit = 0
        finally:
            job.cancel()

    def call(self, errand: Callable[[], None], may_be_long: bool = False) -> None:
        """Run `errand` on the engine's thread, between two steps, and wait for it."""
        done: Future[None] = Future()

        def report() -> None:
            try:
                errand()
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)

        self._hand_over(lambda: self.engine.between_steps(report, may_be_long))
        done.result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._wake.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _hand_over(self, give: Callable[[], None]) -> None:
        with self._lock:
            if self._closed:
                raise SynthesisError("This synthesizer is closed. Load another.")
            give()
        self._wake.set()

    def _keep_stepping(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                if self.engine.step() or self._closed:
                    continue
                if (stats := self.engine.stats()).waiting or stats.rows_in_use:
                    self._wake.wait(LINE_SECONDS)
                elif not self._wake.wait(REST_SECONDS):
                    self.engine.rest()
                    self._wake.wait()
            except Exception as error:  # not one row's fault; but no reader may be left waiting
                log.exception("The engine's step failed")
                self.engine.fail_all(synthesis_error(error))
        self.engine.fail_all(SynthesisError("The synthesizer was closed before the speech was complete."))


def _feed(job: RequestState) -> None:
    try:
        segments = iter(job.segments)
        while job.credit.acquire() and not job.cancelled and (segment := next(segments, None)) is not None:
            job.inbox.append(segment)
            job.wake_engine()
    except Exception as error:
        job.input_error = error
    finally:
        job.input_over = True
        job.wake_engine()


def _read(job: RequestState) -> SegmentOutput | None:
    item = job.outbox.get()
    if job.cancelled:
        raise SpeechCancelledError
    if item is None:
        return None
    if isinstance(item, Exception):
        raise item
    job.samples_read += paced_length(item)
    job.heard_until = max(job.heard_until, time.monotonic()) + job.playing_time(paced_length(item))
    return item
