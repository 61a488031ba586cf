"""The two loops around `Engine.step`: one on the caller's thread, and one on a thread of its own.

Both apply backpressure in the same way. A request may have `max_batch_size + READ_AHEAD_SEGMENTS` segments that its
client has not finished reading. A client that stops reading therefore soon holds no row, and a bounded amount of audio.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import islice

from tts.engine.core import Engine, synthesis_error
from tts.engine.request import Outputs, RequestState
from tts.errors import SpeechCancelledError, SynthesisError
from tts.models.segments import SegmentOutput

log = logging.getLogger(__name__)

READ_AHEAD_SEGMENTS = 4
QUEUE_POLL_S = 0.02  # Another engine or the passing of time may admit a queued request, and neither wakes this thread.
IDLE_RELEASE_S = 5  # After this long without work, the engine's thread releases its OpenMP threads.


class InlineDriver:
    """Steps the engine on the reader's thread. A ZeroGPU worker uses it, because it serves one request at a time."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def run(self, request: RequestState) -> Outputs:
        """Yield the request's audio in order. Closing the generator cancels the request."""
        segments = iter(request.segments)

        def feed(count: int) -> None:
            more = list(islice(segments, count))
            request.pending.extend(more)
            request.input_finished = len(more) < count

        feed(self.engine.max_batch_size + READ_AHEAD_SEGMENTS)
        self.engine.submit(request)
        try:
            while True:
                while request.outputs.empty():
                    self.engine.step()
                if (output := _read_output(request)) is None:
                    return
                yield output
                if output.last:
                    feed(1)
        finally:
            request.cancel()
            self.engine.step()  # Free the rows now, because the worker may be reused.


class ThreadedDriver:
    """Steps the engine on its own thread, for any number of concurrent readers. All methods are thread-safe."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._wake = threading.Event()
        self._lock = threading.Lock()  # Ensures that nothing is enqueued after the thread's final `fail_all`.
        self._closed = False
        self._thread = threading.Thread(target=self._loop, name="shiftvoice-engine", daemon=True)
        self._thread.start()

    def run(self, request: RequestState) -> Outputs:
        """Yield the request's audio in order. The first `next` submits the request, and closing cancels it."""
        request.wake_engine = self._wake.set
        self._enqueue(lambda: self.engine.submit(request))
        # The text front end gets a thread, because live text may block for long and must not delay any audio.
        threading.Thread(target=_feed_segments, args=(request,), name="shiftvoice-text", daemon=True).start()
        # Grant one segment now and the rest after the first audio, which their tokenization would otherwise delay.
        request.credits.release()
        credits_due = self.engine.max_batch_size + READ_AHEAD_SEGMENTS - 1
        try:
            while (output := _read_output(request)) is not None:
                yield output
                if output.last:
                    credits_due += 1
                if credits_due:
                    request.credits.release(credits_due)
                    credits_due = 0
        finally:
            request.cancel()

    def call(self, callback: Callable[[], None], is_slow: bool = False) -> None:
        """Run `callback` on the engine's thread between two steps. Wait for it, and raise what it raises."""
        done: Future[None] = Future()

        def run_callback() -> None:
            try:
                callback()
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)

        self._enqueue(lambda: self.engine.call_soon_threadsafe(run_callback, is_slow))
        done.result()

    def close(self) -> None:
        """Stop the thread. Every unfinished request fails with `SynthesisError`."""
        with self._lock:
            self._closed = True
        self._wake.set()
        if threading.current_thread() is not self._thread:  # The garbage collector can call this on any thread.
            self._thread.join()

    def _enqueue(self, put: Callable[[], None]) -> None:
        with self._lock:
            if self._closed:
                raise SynthesisError("This synthesizer is closed. Load another.")
            put()
        self._wake.set()

    def _loop(self) -> None:
        while not self._closed:
            self._wake.clear()
            try:
                if self.engine.step() or self._closed:
                    continue
                if (stats := self.engine.stats()).waiting or stats.rows_in_use:
                    self._wake.wait(QUEUE_POLL_S)
                elif not self._wake.wait(IDLE_RELEASE_S):
                    self.engine.backend.release_threads()
                    self._wake.wait()
            except Exception as error:  # No single request caused this, but no reader may be left waiting.
                log.exception("The engine's step failed")
                self.engine.fail_all(synthesis_error(error))
        self.engine.fail_all(SynthesisError("The synthesizer was closed before the speech was complete."))


def _feed_segments(request: RequestState) -> None:
    """Move one segment to `pending` for each credit, until the text ends or the request is cancelled."""
    try:
        segments = iter(request.segments)
        while request.credits.acquire() and not request.cancelled and (segment := next(segments, None)) is not None:
            request.pending.append(segment)
            request.wake_engine()
    except Exception as error:
        request.input_error = error
    finally:
        request.input_finished = True
        request.wake_engine()


def _read_output(request: RequestState) -> SegmentOutput | None:
    """Wait for the next output, and record that the client has it. Return None at the end, or raise the error."""
    item = request.outputs.get()
    if request.cancelled:
        raise SpeechCancelledError
    if isinstance(item, Exception):
        raise item
    if item is not None:
        request.samples_read += item.playback_samples
        seconds = request.playback_seconds(item.playback_samples)
        request.playback_end = max(request.playback_end, time.monotonic()) + seconds
    return item
