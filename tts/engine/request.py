"""The state of one request in the engine. Segments go in through `pending`, and audio comes out through `outputs`."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from queue import SimpleQueue
from typing import NamedTuple

from tts.audio.onset import SilenceTrimmer
from tts.models.segments import Phase, Segment, SegmentOutput

Outputs = Generator[SegmentOutput, None, None]


class Status(Enum):
    WAITING = auto()  # It has text, and is queued because the device has no capacity for it.
    RUNNING = auto()  # It has text and is admitted, so its segments get rows and steps.
    IDLE = auto()  # It has no text now. Its next segment is not written yet, or its client has stopped reading.
    FINISHED = auto()  # It has completed, failed or been cancelled.


class Priority(Enum):
    REALTIME = auto()  # The client may play the audio as it arrives, so every sample has a deadline.
    BATCH = auto()  # Offline work with no deadline. It never queues, and pauses while a stream needs audio.


class Demand(NamedTuple):
    """What a request needs from the device. Its scheduler updates this every few steps, for admission control."""

    has_text: bool = False
    utilization: float = 1.0  # The fraction of the device's time that generating it in real time takes.
    buffered_seconds: float = 0.0  # The time until its client needs more audio.
    remaining_seconds: float = 0.0  # A high estimate of the audio that is still to be generated.
    row_share: float = 0.0  # The fraction that it takes of the batch rows which are reserved for streams.


@dataclass(eq=False)
class Sequence:
    """One segment, from when it gets a batch row until all of its audio has been sent."""

    request: "RequestState"
    segment: Segment
    row: int | None  # None once it is completely generated, and only waits for earlier segments to be sent.
    phase: Phase = Phase.PREFILL
    generated_samples: int = 0
    unsent: list[SegmentOutput] = field(default_factory=list)  # Held back until the earlier segments have been sent.
    unsent_seconds: float = 0.0  # At the sentence's own speed.
    # Silence is trimmed here and not in post-processing, because the scheduler must know what the client has to play.
    trimmer: SilenceTrimmer | None = None
    # After a failed step, the sequence restarts from its beginning and no longer shares steps.
    is_isolated: bool = False
    samples_to_skip: int = 0  # Samples from before the restart, which must not be sent twice.


@dataclass(eq=False)
class RequestState:
    """One request. It has no lock: the fields are grouped by the side that writes them, and the others only read.

    Durations are in seconds of playback: at speed 2, a second of generated audio counts as half a second.
    Deadlines are `time.monotonic()` values.
    """

    segments: Iterable[Segment]  # The driver moves these to `pending`, a few at a time.
    speed: float = 1.0
    priority: Priority = Priority.REALTIME
    is_live: bool = False  # The text is still being written, so its length is unknown.
    expected_seconds: float = 0.0  # An estimate of the whole duration, from the length of the text.
    max_wait_seconds: float | None = None  # A request that would queue this long fails with `BusyError`.
    skips_queue: bool = False  # Gives a reservation at once. A retry needs this, as its parent is already admitted.

    # Written by the driver, on the client's thread and the text thread. The scheduler pops from `pending`.
    pending: deque[Segment] = field(default_factory=deque)
    input_finished: bool = False
    input_error: Exception | None = None  # The client gets this after the audio for the text before it.
    samples_read: int = 0
    playback_end: float = 0.0  # When the client will have played all the audio that it has read.
    cancelled: bool = False
    credits: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))  # One for each new segment.
    wake_engine: Callable[[], None] = lambda: None

    # Written by the scheduler, on the engine's thread. In `outputs`, None or an exception is the last item.
    outputs: SimpleQueue[SegmentOutput | Exception | None] = field(default_factory=SimpleQueue)
    sequences: deque[Sequence] = field(default_factory=deque)  # In the order of the text.
    sample_rate: int = 1
    samples_sent: int = 0
    underrun_deadline: float | None = None  # When playback runs out of the audio that was sent. None before any.
    real_time_factor: float | None = None  # Seconds of its playback that the engine could generate in a second.
    demand: Demand = field(default_factory=Demand)
    has_reservation: bool = False  # From its first audio until it has been idle too long, it is never queued.
    queued_at: float | None = None

    # Written by the admission controller, under its lock.
    status: Status = Status.IDLE
    queue_position: int = 0  # From 1 while the status is WAITING, and otherwise 0.

    @property
    def needs_row(self) -> bool:
        """Whether it has text and no sequence in progress."""
        return bool(self.pending) and not self.sequences

    @property
    def is_complete(self) -> bool:
        return self.input_finished and not self.pending and not self.sequences

    def playback_seconds(self, samples: int) -> float:
        return samples / self.sample_rate / self.speed

    def cancel(self) -> None:
        """Stop the request from any thread. A waiting reader raises at once, and the next step frees the rows."""
        self.cancelled = True
        self.outputs.put(None)
        self.credits.release()
        self.wake_engine()
