"""A `@spaces.GPU` call on a thread of its own, so that its caller need not wait for it."""

import contextvars
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from tts.models.segments import SegmentOutput
from tts.zerogpu.messages import GpuFunction, GpuRequest, GpuTiming


class GpuCall:
    def __init__(self, gpu: GpuFunction, order: GpuRequest, on_timing: Callable[[GpuTiming], None]) -> None:
        self.order, self._timed = order, False
        self.answered = threading.Event()  # with audio, or with a failure
        self._replies: SimpleQueue[SegmentOutput | Exception] = SimpleQueue()
        self._closed = False
        context = contextvars.copy_context()  # it tells `spaces` whose quota pays
        arguments = [self._relay, gpu, order, on_timing]
        self._thread = threading.Thread(target=context.run, args=arguments, name="shiftvoice-gpu", daemon=True)
        self._thread.start()

    @property
    def is_complete(self) -> bool:
        """All of its pieces have come, and the GPU has been given back."""
        return self._timed and not self._thread.is_alive()

    def next_piece(self, seconds: float) -> SegmentOutput | None:
        """None if none has come within `seconds`. Raises what the call raised, once its pieces have been taken."""
        with suppress(Empty):
            if isinstance(reply := self._replies.get(timeout=seconds), Exception):
                raise reply
            return reply
        return None

    def wait(self, seconds: float) -> None:
        """For the GPU to be given back."""
        self._thread.join(seconds)

    def close(self) -> None:
        """The GPU is given back at the call's next piece."""
        self._closed = True

    def _relay(self, gpu: GpuFunction, order: GpuRequest, on_timing: Callable[[GpuTiming], None]) -> None:
        try:
            with closing(gpu(order)) as replies:
                for reply in replies:
                    if isinstance(reply, GpuTiming):
                        on_timing(reply)
                        self._timed = True
                    elif self._closed:
                        return
                    elif isinstance(reply, SegmentOutput):
                        self._put(reply)
            self._put(EOFError("the call has no more audio"))
        except Exception as error:
            self._put(error)

    def _put(self, reply: SegmentOutput | Exception) -> None:
        self._replies.put(reply)
        self.answered.set()
