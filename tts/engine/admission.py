"""Lets a newcomer begin only while every listener who has begun can keep their pace. The others wait in order."""

import functools
import heapq
import math
import threading
from dataclasses import dataclass

import numpy as np

from tts.engine.job import Job

FULL = 0.85  # of the measured capacity; the rest builds leads, against the moments when the machine is slower
GRACE = 2.0  # seconds for which a listener with nothing to speak and nothing to play keeps their seat
PRESSED = 1.0  # seconds of lead under which a listener needs the whole machine
FOR_EVER = 1e6
HALF_LIFE = 1.0  # seconds of work after which a measurement counts half
ENOUGH_AUDIO = 0.3


class Meter:
    """The seconds of audio that an engine makes in a second of work, prefill and all."""

    def __init__(self) -> None:
        self._audio = self._work = 0.0
        self.capacity: float | None = None

    def add(self, audio: float, work: float) -> None:
        kept = 0.5 ** (min(work, HALF_LIFE) / HALF_LIFE)
        self._audio, self._work = self._audio * kept + audio, self._work * kept + work
        if audio and self._work and (self.capacity or self._audio >= ENOUGH_AUDIO):
            self.capacity = self._audio / self._work


@dataclass(eq=False)
class Seat:
    """What one request needs of the device. Its scheduler keeps this up to date; times are the listener's."""

    job: Job
    share: float = FULL  # of the device's time, while it is spoken to
    lead: float = 0.0  # seconds until it needs more audio
    left: float = FOR_EVER  # seconds of audio that it may yet need
    asks: bool = False  # it has text to speak
    begun: bool = False

    def is_held(self, now: float) -> bool:
        return self.begun and (self.asks or now < self.job.heard_until + GRACE)


class Room:
    """The requests of all engines on one device, in order of arrival."""

    def __init__(self) -> None:
        self._seats: list[Seat] = []
        self._lock = threading.Lock()

    @property
    def is_pressed(self) -> bool:
        with self._lock:
            return any(seat.asks and seat.lead < PRESSED for seat in self._seats)

    def enter(self, seat: Seat) -> None:
        with self._lock:
            self._seats.append(seat)

    def leave(self, seat: Seat) -> None:
        with self._lock:
            self._seats.remove(seat)
        seat.job.place_in_line = 0

    def arrange(self, now: float) -> None:
        """Set each job's place in line. Until it has begun, a newcomer is judged afresh each time."""
        with self._lock:
            seated, place = [seat for seat in self._seats if seat.is_held(now)], 0
            for seat in self._seats:
                waits = seat.asks and not seat.begun
                if waits and not place and (not seated or _all_keep_pace([*seated, seat])):
                    seated.append(seat)
                    waits = False
                place += waits
                seat.job.place_in_line = place if waits else 0

    def expected_wait(self, newcomer: Seat, now: float) -> float:
        """As if those who are seated shared the device equally, and each gave their seat to the next in line."""
        with self._lock:
            ahead = [s for s in self._seats if 0 < s.job.place_in_line < newcomer.job.place_in_line]
            seated = [s for s in self._seats if s.is_held(now) or (s.asks and not s.job.place_in_line)]

        def seconds(seat: Seat) -> float:
            return seat.job.seconds_to_send * seat.share * len(seated)

        ends = sorted(map(seconds, seated)) or [0.0]
        for seat in ahead:
            heapq.heapreplace(ends, ends[0] + seconds(seat))
        return ends[0]


@functools.cache
def room_on(device: str) -> Room:
    return Room()


def _all_keep_pace(seats: list[Seat]) -> bool:
    """Whether the audio that falls due by each moment can be made by then. It is tightest where a request ends."""
    if math.fsum(seat.share for seat in seats) <= FULL:
        return True
    shares, leads, lefts = np.array([(seat.share, seat.lead, seat.left) for seat in seats]).T
    ends = leads + lefts
    return bool(((ends[:, None] - leads).clip(0, lefts) @ shares <= FULL * ends).all())
