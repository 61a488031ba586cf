"""Decides which segments get rows and which rows take the next step. It holds no tensors.

Every segment has a slack: the seconds until its listener would need its next sample. Least slack goes first.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from tts.engine.admission import FOR_EVER, FULL, Room, Seat
from tts.engine.job import Job
from tts.errors import BusyError
from tts.models.protocols import Piece, Segment

# Seconds of slack.
NEWCOMER = 0.2  # a listener who has heard nothing yields only to one about to run dry
SPARE = 0.25  # with this much in hand, a listener can wait while another row takes a step of its own
COMFORT = 0.5  # until everyone has this much, read-ahead stays out of the step, to keep it short
SPREAD = 0.5  # even then, rows this close to the most urgent come along

LONGER = 1.5  # than expected, which a request may turn out to be
LEAST_LEFT = 2.0  # seconds that a request may go on for, however late it is


@dataclass(eq=False)
class _Work:
    listener: "_Listener"
    segment: Segment
    row: int | None
    held: list[Piece] = field(default_factory=list)  # made ahead of the segments before it
    held_seconds: float = 0.0
    made_seconds: float = 0.0

    @property
    def seconds_to_come(self) -> float:
        unmade = 0.0 if self.row is None else max(self.segment.prompt.expected_seconds - self.made_seconds, SPREAD)
        return self.held_seconds + unmade


@dataclass(eq=False)
class _Listener:
    job: Job
    seat: Seat
    works: deque[_Work] = field(default_factory=deque)  # in the order of the text
    dry_at: float | None = None  # when what was sent will have been played
    in_line_since: float | None = None


class Scheduler:
    def __init__(self, room: Room, rows: int, step_rows: int, sample_rate: int, release: Callable[[int], None]) -> None:
        self._room = room
        self._least_share = FULL / max(1, rows - step_rows)  # so that whoever has begun always finds a row
        self._free = list(reversed(range(rows)))
        self._step_rows, self._sample_rate, self._release = step_rows, sample_rate, release
        self._listeners: list[_Listener] = []  # in order of arrival
        self._running: dict[int, _Work] = {}

    @property
    def rows_in_use(self) -> int:
        return len(self._running)

    @property
    def waiting(self) -> int:
        """Requests that are in line, or have text to speak and no row."""
        return sum(
            bool(each.job.place_in_line or (each.job.inbox and not each.works)) for each in list(self._listeners)
        )

    def add(self, job: Job) -> None:
        job.sample_rate = self._sample_rate
        self._listeners.append(listener := _Listener(job, Seat(job)))
        self._room.enter(listener.seat)

    def retire(self) -> None:
        """Let go of the requests that are cancelled or complete."""
        for listener in list(self._listeners):
            job = listener.job
            if job.cancelled or (job.input_over and not job.inbox and not listener.works):
                self._end(listener, job.input_error)

    def arrange(self, capacity: float | None, now: float) -> None:
        """Decide who may be spoken to. Until the capacity has been measured, that is one at a time."""
        for listener in self._listeners:
            job, seat = listener.job, listener.seat
            queued = sum(work.seconds_to_come for work in listener.works)
            queued += sum(segment.prompt.expected_seconds for segment in list(job.inbox))
            left = max(LONGER * job.expected_seconds - job.playing_time(job.samples_sent), LONGER * queued / job.speed)
            seat.begun, seat.asks = seat.is_held(now), bool(job.inbox or listener.works)
            seat.share = max(job.speed / capacity, self._least_share) if capacity else FULL
            seat.left = FOR_EVER if job.live and not job.input_over else max(left, LEAST_LEFT)
            seat.lead = self._slacks(listener, now)[0] if seat.begun else 0.0
            job.pace = capacity and capacity / job.speed
        self._room.arrange(now)
        for listener in list(self._listeners):
            self._limit_wait(listener, now)

    def admissions(self, has_room: Callable[[Segment], bool], now: float) -> Iterator[tuple[int, Segment]]:
        """Rows for waiting segments. Read-ahead only fills places that a step would leave empty."""
        while self._free:
            filling = len(self._running) < self._step_rows
            waiting = [each for each in self._seated() if each.job.inbox and (filling or not each.works)]
            if not waiting:
                return
            listener = min(waiting, key=lambda each: self._slacks(each, now)[-1])
            if not has_room(listener.job.inbox[0]):
                return
            row = self._free.pop()
            work = self._running[row] = _Work(listener, listener.job.inbox.popleft(), row)
            listener.works.append(work)
            yield row, work.segment

    def choose(self, needs_own_step: Callable[[int], bool], now: float) -> list[int]:
        slack = {
            work.row: seconds
            for listener in self._seated()
            for work, seconds in zip(listener.works, self._slacks(listener, now), strict=False)
            if work.row is not None
        }
        if not slack:
            return []
        rows = sorted(slack, key=slack.__getitem__)
        least = slack[rows[0]]
        if least < COMFORT:
            rows = [row for row in rows if slack[row] < least + SPREAD]
        alone = [row for row in rows if needs_own_step(row)]
        if alone and (alone[0] == rows[0] or least > SPARE):
            return alone[:1]
        return [row for row in rows if row not in alone][: self._step_rows]

    def record(self, row: int, piece: Piece, now: float) -> None:
        work = self._running[row]
        seconds = len(piece.samples) / self._sample_rate
        work.held.append(piece)
        work.held_seconds += seconds
        work.made_seconds += seconds
        if piece.last:
            self._vacate(work)
        works = work.listener.works
        while works and works[0].held:
            self._send(works[0], now)
            if works[0].row is None:
                works.popleft()

    def progress(self, row: int) -> tuple[Segment, int]:
        """The row's segment, and the samples that have been made of it."""
        work = self._running[row]
        return work.segment, round(work.made_seconds * self._sample_rate)

    def holds(self, row: int) -> bool:
        return row in self._running

    def fail(self, row: int, error: Exception) -> None:
        self._end(self._running[row].listener, error)

    def fail_all(self, error: Exception) -> None:
        for listener in list(self._listeners):
            self._end(listener, error)

    def _seated(self) -> Iterator[_Listener]:
        return (listener for listener in self._listeners if listener.seat.asks and not listener.job.place_in_line)

    def _limit_wait(self, listener: _Listener, now: float) -> None:
        job = listener.job
        if job.max_wait_seconds is None or not job.place_in_line or job.samples_sent:
            return
        if listener.in_line_since is None:
            listener.in_line_since, wait = now, self._room.expected_wait(listener.seat, now)
        else:
            wait = now - listener.in_line_since
        if wait >= job.max_wait_seconds:
            message = f"The server is speaking to all that it can, and has no room within {job.max_wait_seconds:g} s."
            self._end(listener, BusyError(f"{message} Try again in a moment."))

    def _slacks(self, listener: _Listener, now: float) -> list[float]:
        """For each of the listener's segments, and for the one that would follow."""
        job = listener.job
        unread = job.playing_time(job.samples_sent - job.samples_read)
        ahead = NEWCOMER if listener.dry_at is None else max(listener.dry_at - now, unread)
        slacks = []
        for work in listener.works:
            slacks.append(ahead + work.held_seconds / job.speed)
            ahead += max(work.seconds_to_come / job.speed, SPREAD)
        return [*slacks, ahead]

    def _send(self, work: _Work, now: float) -> None:
        listener, job = work.listener, work.listener.job
        piece = replace(work.held[-1], samples=np.concatenate([piece.samples for piece in work.held]))
        listener.dry_at = max(listener.dry_at or now, now) + work.held_seconds / job.speed
        work.held, work.held_seconds = [], 0.0
        listener.seat.begun = True
        job.samples_sent += len(piece.samples)
        job.outbox.put(piece)

    def _vacate(self, work: _Work) -> None:
        if (row := work.row) is not None:
            work.row = None
            del self._running[row]
            self._free.append(row)
            self._release(row)

    def _end(self, listener: _Listener, error: Exception | None) -> None:
        self._listeners.remove(listener)
        self._room.leave(listener.seat)
        for work in listener.works:
            self._vacate(work)
        listener.job.outbox.put(error)
