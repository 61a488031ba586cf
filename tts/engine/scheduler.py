"""Decides which segments get rows and which rows take the next step. It holds no tensors.

Every segment has a slack: the seconds until its listener would need its next sample. Least slack goes first.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tts.engine.admission import FOR_EVER, FULL, AdmissionController, is_seated
from tts.engine.request import Progress, RequestState, paced_length, paced_seconds
from tts.errors import BusyError
from tts.models.segments import Segment, SegmentOutput

# Seconds of slack.
NEWCOMER = 0.2  # a listener who has heard nothing yields only to one about to run dry
SPARE = 0.25  # with this much in hand, a listener can wait while another row takes a step of its own
COMFORT = 0.5  # until everyone has this much, read-ahead stays out of the step, to keep it short
SPREAD = 0.5  # even then, rows this close to the most urgent come along

OWN_STEP = 0.5  # seconds of audio that could be made in the time of one row's own step, at most

LONGER = 1.5  # than expected, which a request may turn out to be
LEAST_LEFT = 2.0  # seconds that a request may go on for, however late it is


class Scheduler:
    def __init__(
        self,
        room: AdmissionController,
        rows: int,
        max_batch_size: int,
        sample_rate: int,
        release: Callable[[int], None],
    ) -> None:
        self._room = room
        self._least_share = FULL / max(1, rows - max_batch_size)  # so that whoever has begun always finds a row
        self._free = list(reversed(range(rows)))
        self._step_rows, self._sample_rate, self._release = max_batch_size, sample_rate, release
        self._jobs: list[RequestState] = []  # in order of arrival
        self._running: dict[int, Progress] = {}
        self._capacity = 0.0
        self.spare = 0.0  # seconds for which the step last chosen may go on, beyond what it must

    @property
    def rows_in_use(self) -> int:
        return len(self._running)

    @property
    def waiting(self) -> int:
        """Requests that are in line, or have text to speak and no row."""
        return sum(bool(each.place_in_line or each.needs_row) for each in list(self._jobs))

    @property
    def has_newcomer(self) -> bool:
        """Whether a request that is not in line has text to speak and no row."""
        return any(each.needs_row and not each.place_in_line for each in self._jobs)

    def add(self, job: RequestState) -> None:
        job.sample_rate = self._sample_rate
        self._jobs.append(job)
        self._room.enter(job)

    def retire(self) -> None:
        """Let go of the requests that are cancelled or complete."""
        for job in list(self._jobs):
            if job.cancelled or (job.input_over and not job.inbox and not job.unsent):
                self._end(job, job.input_error)

    def arrange(self, capacity: float | None, now: float) -> None:
        """Decide who may be spoken to. Until the capacity has been measured, that is one at a time."""
        self._capacity = capacity or 0.0
        for job in self._jobs:
            queued = sum(_seconds_to_come(progress) for progress in job.unsent)
            queued += sum(map(paced_seconds, inbox := list(job.inbox)))
            segments = [*inbox, *(progress.segment for progress in job.unsent)]
            speed = job.speed * max((segment.sentence.speed for segment in segments), default=1)
            left = max(LONGER * job.expected_seconds - job.playing_time(job.samples_sent), LONGER * queued / job.speed)
            job.begun, job.asks = is_seated(job, now), bool(job.inbox or job.unsent)
            job.share = max(speed / capacity, self._least_share) if capacity else FULL
            job.left = FOR_EVER if job.live and not job.input_over else max(left, LEAST_LEFT)
            job.lead = self._slacks(job, now)[0] if job.begun else 0.0
            job.pace = capacity and capacity / speed
        self._room.arrange(now)
        for job in list(self._jobs):
            self._limit_wait(job, now)

    def admissions(self, has_room: Callable[[Segment], bool], now: float) -> Iterator[tuple[int, Segment]]:
        """Rows for waiting segments. Read-ahead only fills places that a step would leave empty."""
        while self._free:
            filling = len(self._running) < self._step_rows
            waiting = [each for each in self._seated() if each.inbox and (filling or not each.unsent)]
            if not waiting:
                return
            job = min(waiting, key=lambda each: self._slacks(each, now)[-1])
            if not has_room(job.inbox[0]):
                return
            row = self._free.pop()
            progress = self._running[row] = Progress(job, job.inbox.popleft(), row)
            job.unsent.append(progress)
            yield row, progress.segment

    def choose(self, needs_own_step: Callable[[int], bool], now: float) -> list[int]:
        """Rows for the usual step, or else rows that need their own: as many as the listeners can wait for."""
        slack = {
            progress.row: seconds
            for job in self._seated()
            for progress, seconds in zip(job.unsent, self._slacks(job, now), strict=False)
            if progress.row is not None
        }
        if not slack:
            return []
        rows = sorted(slack, key=slack.__getitem__)
        least = slack[rows[0]]
        if least < COMFORT:
            rows = [row for row in rows if slack[row] < least + SPREAD]
        alone = [row for row in rows if needs_own_step(row)]
        self.spare = (least - SPARE) / 2  # the other half is for the vocoder
        if alone and (slack[alone[0]] == least or least > SPARE):
            heard = min((slack[row] for row in slack if self._running[row].job.samples_sent), default=math.inf)
            return alone[: int(max(1, min(self._step_rows, self._capacity and heard * self._capacity / OWN_STEP)))]
        return [row for row in rows if row not in alone][: self._step_rows]

    def record(self, row: int, piece: SegmentOutput, now: float) -> None:
        progress = self._running[row]
        seconds = len(piece.samples) / self._sample_rate
        progress.held.append(piece)
        progress.held_seconds += seconds / progress.segment.sentence.speed
        progress.made_seconds += seconds
        if piece.last:
            self._vacate(progress)
        unsent = progress.job.unsent
        while unsent and unsent[0].held:
            self._send(unsent[0], now)
            if unsent[0].row is None:
                unsent.popleft()

    def progress(self, row: int) -> tuple[Segment, int]:
        """The row's segment, and the samples that have been made of it."""
        progress = self._running[row]
        return progress.segment, round(progress.made_seconds * self._sample_rate)

    def holds(self, row: int) -> bool:
        return row in self._running

    def fail(self, row: int, error: Exception) -> None:
        self._end(self._running[row].job, error)

    def fail_all(self, error: Exception) -> None:
        for job in list(self._jobs):
            self._end(job, error)

    def _seated(self) -> Iterator[RequestState]:
        return (job for job in self._jobs if job.asks and not job.place_in_line)

    def _limit_wait(self, job: RequestState, now: float) -> None:
        if job.max_wait_seconds is None or not job.place_in_line or job.samples_sent:
            return
        if job.in_line_since is None:
            job.in_line_since, wait = now, self._room.expected_wait(job, now)
        else:
            wait = now - job.in_line_since
        if wait >= job.max_wait_seconds:
            message = f"The server is speaking to all that it can, and has no room within {job.max_wait_seconds:g} s."
            self._end(job, BusyError(f"{message} Try again in a moment."))

    def _slacks(self, job: RequestState, now: float) -> list[float]:
        """For each of the job's segments, and for the one that would follow."""
        unread = job.playing_time(job.samples_sent - job.samples_read)
        ahead = NEWCOMER if job.dry_at is None else max(job.dry_at - now, unread)
        slacks = []
        for progress in job.unsent:
            slacks.append(ahead + progress.held_seconds / job.speed)
            ahead += max(_seconds_to_come(progress) / job.speed, SPREAD)
        return [*slacks, ahead]

    def _send(self, progress: Progress, now: float) -> None:
        job, samples = progress.job, np.concatenate([piece.samples for piece in progress.held])
        voice = replace(progress.segment.voice, state=None)  # a piece may have to cross to another process
        piece = replace(progress.held[-1], samples=samples, segment=replace(progress.segment, voice=voice))
        job.dry_at = max(job.dry_at or now, now) + progress.held_seconds / job.speed
        progress.held, progress.held_seconds = [], 0.0
        job.begun = True
        job.samples_sent += paced_length(piece)
        job.outbox.put(piece)

    def _vacate(self, progress: Progress) -> None:
        if (row := progress.row) is not None:
            progress.row = None
            del self._running[row]
            self._free.append(row)
            self._release(row)

    def _end(self, job: RequestState, error: Exception | None) -> None:
        self._jobs.remove(job)
        self._room.leave(job)
        for progress in job.unsent:
            self._vacate(progress)
        job.outbox.put(error)


def _seconds_to_come(progress: Progress) -> float:
    unmade = max(progress.segment.prompt.expected_seconds - progress.made_seconds, SPREAD)
    return progress.held_seconds + (0.0 if progress.row is None else unmade / progress.segment.sentence.speed)
