"""Lets a newcomer begin only while every listener who has begun can keep their pace. The others wait in order."""

import functools
import heapq
import math
import threading

import numpy as np

from tts.engine.request import RequestState

FULL = 0.85  # of the measured capacity; the rest builds leads, against the moments when the machine is slower
GRACE = 2.0  # seconds for which a listener with nothing to speak and nothing to play keeps their seat
PRESSED = 1.0  # seconds of lead under which a listener needs the whole machine
FOR_EVER = 1e6
HALF_LIFE = 1.0  # seconds of work after which a measurement counts half
ENOUGH_AUDIO = 0.3


class ThroughputEstimator:
    """The seconds of audio that an engine makes in a second of work, prefill and all.

    Rows are cheaper together, so it goes by the widest steps of late. A crowd then waits for one step's evidence,
    and not for a mean to forget the listener who was alone before.
    """

    def __init__(self) -> None:
        self._by_rows: dict[int, tuple[float, float]] = {}  # audio and work. Steps that make no audio are at 0
        self.capacity: float | None = None

    def add(self, audio: float, work: float, rows: int = 1) -> None:
        kept, width = 0.5 ** (min(work, HALF_LIFE) / HALF_LIFE), rows if audio else 0
        sums = self._by_rows = {key: (made * kept, spent * kept) for key, (made, spent) in self._by_rows.items()}
        made, spent = sums.get(width, (0.0, 0.0))
        sums[width] = made + audio, spent + work
        measured = [key for key, (made, _) in sums.items() if made >= ENOUGH_AUDIO]
        if audio and work and (measured or self.capacity):
            made, spent = sums[max(measured, default=width)]
            overhead = sums.get(0, (0.0, 0.0))[1] / sum(made for made, _ in sums.values())
            self.capacity = 1 / (spent / made + overhead)


def is_seated(job: RequestState, now: float) -> bool:
    return job.begun and (job.asks or now < job.heard_until + GRACE)


class AdmissionController:
    """The requests of all engines on one device, in order of arrival. It gets only the time that `ahead` can spare."""

    def __init__(self, ahead: "AdmissionController | None" = None) -> None:
        self._ahead = ahead
        self._jobs: list[RequestState] = []
        self._lock = threading.Lock()

    @property
    def gives_way(self) -> bool:
        return self._ahead is not None and self._ahead.is_pressed

    @property
    def is_pressed(self) -> bool:
        with self._lock:
            return self.gives_way or any(job.asks and job.lead < PRESSED for job in self._jobs)

    def enter(self, job: RequestState) -> None:
        with self._lock:
            self._jobs.append(job)

    def leave(self, job: RequestState) -> None:
        with self._lock:
            self._jobs.remove(job)
        job.place_in_line = 0

    def arrange(self, now: float) -> None:
        """Set each job's place in line. Until it has begun, a newcomer is judged afresh each time."""
        with self._lock:
            seated, place = [job for job in self._jobs if is_seated(job, now)], 0
            for job in self._jobs:
                waits = job.asks and not job.begun
                if waits and not place and (not seated or _all_keep_pace([*seated, job])):
                    seated.append(job)
                    waits = False
                place += waits
                job.place_in_line = place if waits else 0

    def expected_wait(self, newcomer: RequestState, now: float) -> float:
        """As if those who are seated shared the device equally, and each gave their seat to the next in line."""
        with self._lock:
            ahead = [job for job in self._jobs if 0 < job.place_in_line < newcomer.place_in_line]
            seated = [job for job in self._jobs if is_seated(job, now) or (job.asks and not job.place_in_line)]

        def seconds(job: RequestState) -> float:
            return job.seconds_to_send * job.share * len(seated)

        ends = sorted(map(seconds, seated)) or [0.0]
        for job in ahead:
            heapq.heapreplace(ends, ends[0] + seconds(job))
        return ends[0]


@functools.cache
def room_on(device: str) -> AdmissionController:
    return AdmissionController()


@functools.cache
def slow_room_on(device: str) -> AdmissionController:
    """For models that the device cannot keep pace with. In the usual line, one request would shut out the rest."""
    return AdmissionController(room_on(device))


def _all_keep_pace(jobs: list[RequestState]) -> bool:
    """Whether the audio that falls due by each moment can be made by then. It is tightest where a request ends."""
    if math.fsum(job.share for job in jobs) <= FULL:
        return True
    shares, leads, lefts = np.array([(job.share, job.lead, job.left) for job in jobs]).T
    ends = leads + lefts
    return bool(((ends[:, None] - leads).clip(0, lefts) @ shares <= FULL * ends).all())
