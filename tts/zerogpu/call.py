"""Runs one `@spaces.GPU` call on its own thread, so that the caller can use the CPU until the GPU responds."""

import contextvars
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from tts.models.segments import SegmentOutput
from tts.zerogpu.messages import GpuFunction, GpuRequest, GpuTiming


class GpuCall:
    def __init__(self, gpu: GpuFunction, request: GpuRequest, on_timing: Callable[[GpuTiming], None]) -> None:
        self.request, self._has_timing = request, False
        self.responded = threading.Event()  # Set at the first audio or error.
        self._responses: SimpleQueue[SegmentOutput | Exception] = SimpleQueue()
        self._closed = False
        context = contextvars.copy_context()  # `spaces` reads from it whose quota to charge.
        arguments = [self._run, gpu, on_timing]
        self._thread = threading.Thread(target=context.run, args=arguments, name="shiftvoice-gpu", daemon=True)
        self._thread.start()

    @property
    def is_complete(self) -> bool:
        """Whether all of its audio has arrived and the GPU has been released."""
        return self._has_timing and not self._thread.is_alive()

    def next_output(self, timeout: float) -> SegmentOutput | None:
        """Return the next audio, or None after `timeout`. If the call failed, raise its error after its last audio."""
        with suppress(Empty):
            if isinstance(response := self._responses.get(timeout=timeout), Exception):
                raise response
            return response
        return None

    def wait(self, timeout: float) -> None:
        """Wait for the GPU to be released."""
        self._thread.join(timeout)

    def close(self) -> None:
        """Cancel the call. The GPU is released when its next audio arrives."""
        self._closed = True

    def _run(self, gpu: GpuFunction, on_timing: Callable[[GpuTiming], None]) -> None:
        try:
            with closing(gpu(self.request)) as responses:
                for response in responses:
                    if isinstance(response, GpuTiming):
                        on_timing(response)
                        self._has_timing = True
                    elif self._closed:
                        return
                    elif isinstance(response, SegmentOutput):
                        self._put(response)
            self._put(EOFError("the call has no more audio"))
        except Exception as error:
            self._put(error)

    def _put(self, response: SegmentOutput | Exception) -> None:
        self._responses.put(response)
        self.responded.set()
