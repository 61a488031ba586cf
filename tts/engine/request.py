"""A request's state in the engine: segments go in, and pieces come out."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from queue import SimpleQueue

from tts.models.segments import Segment, SegmentOutput

Outputs = Generator[SegmentOutput, None, None]


def paced_length(piece: SegmentOutput) -> int:
    """Its samples, counted at its sentence's own speed. The job's speed comes on top."""
    return round(len(piece.samples) / (piece.segment.sentence.speed if piece.segment else 1))


def paced_seconds(segment: Segment) -> float:
    return segment.prompt.expected_seconds / segment.sentence.speed


@dataclass(eq=False)
class Progress:
    """How far one of a job's segments has come."""

    job: "RequestState"
    segment: Segment
    row: int | None  # None once it is all made
    held: list[SegmentOutput] = field(default_factory=list)  # made ahead of the segments before it
    held_seconds: float = 0.0
    made_seconds: float = 0.0


@dataclass(eq=False)
class RequestState:
    """Each field has one writer, so the reader and the engine need no lock between them. Times are the listener's."""

    segments: Iterable[Segment]  # a driver moves these to the inbox, a few at a time
    speed: float = 1.0  # at which the listener plays the audio
    live: bool = False  # its text is still being written
    expected_seconds: float = 0.0  # for the whole; a guess from the text's length
    max_wait_seconds: float | None = None  # in line

    # Written by the driver.
    inbox: deque[Segment] = field(default_factory=deque)
    input_over: bool = False
    input_error: Exception | None = None  # raised to the reader after the speech before it
    samples_read: int = 0
    heard_until: float = 0.0  # when what has been read will have been played
    cancelled: bool = False
    credit: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))  # for segments to the inbox
    wake_engine: Callable[[], None] = lambda: None

    # Written by the scheduler.
    outbox: SimpleQueue[SegmentOutput | Exception | None] = field(default_factory=SimpleQueue)  # None is the end
    unsent: deque[Progress] = field(default_factory=deque)  # in the order of the text
    sample_rate: int = 1
    samples_sent: int = 0
    dry_at: float | None = None  # when what was sent will have been played
    pace: float | None = None  # seconds of playing that can be made for it in a second

    # For admission.
    share: float = 1.0  # of the device's time, while it is spoken to
    lead: float = 0.0  # seconds until it needs more audio
    left: float = 0.0  # seconds of audio that it may yet need
    asks: bool = False  # it has text to speak
    begun: bool = False
    place_in_line: int = 0  # from 1 up, while it waits for room
    in_line_since: float | None = None

    @property
    def needs_row(self) -> bool:
        """It has text to speak, and no segment under way."""
        return bool(self.inbox) and not self.unsent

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
