"""One request, as it passes between its reader and the engine."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from tts.models.protocols import Piece, Segment


class Job:
    """Each field has one writer, so the reader and the engine need no lock between them."""

    def __init__(
        self,
        segments: Iterable[Segment],
        speed: float = 1.0,
        live: bool = False,
        expected_seconds: float = 0.0,
        max_wait_seconds: float | None = None,
    ) -> None:
        self.segments = segments  # a driver moves these to the inbox, a few at a time
        self.speed = speed  # at which the listener plays the audio
        self.live = live  # its text is still being written
        self.expected_seconds = expected_seconds  # of playing, for the whole; a guess from the text's length
        self.max_wait_seconds = max_wait_seconds  # in line
        self.place_in_line = 0  # from 1 up, while it waits for room
        self.pace: float | None = None  # seconds of playing that can be made for it in a second
        self.notices: list[str] = []  # for the user, from the driver
        self.inbox: deque[Segment] = deque()
        self.outbox: SimpleQueue[Piece | Exception | None] = SimpleQueue()  # None is the end
        self.input_over = False
        self.input_error: Exception | None = None  # raised to the reader after the speech before it
        self.sample_rate = 1  # set by the engine, before any audio
        self.samples_sent = 0
        self.samples_read = 0
        self.heard_until = 0.0  # when what has been read will have been played
        self.cancelled = False
        self.credit = threading.Semaphore(0)  # segments that may still be moved to the inbox
        self.wake_engine: Callable[[], None] = lambda: None

    @property
    def seconds_to_send(self) -> float:
        return max(0.0, self.expected_seconds - self.playing_time(self.samples_sent))

    def playing_time(self, samples: int) -> float:
        return samples / self.sample_rate / self.speed

    def cancel(self) -> None:
        """Safe from any thread. The rows are free by the engine's next step, and a waiting reader raises."""
        self.cancelled = True
        self.outbox.put(None)
        self.credit.release()
        self.wake_engine()
