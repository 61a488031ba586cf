"""Decides which segments get batch rows and which rows run in the next step. It holds no tensors.

The policy is least slack first. A sequence's slack is the time until its client needs its next sample.

- A new request has a fixed slack of 0.2 s, so it yields only to a stream that is about to underrun.
- Read-ahead, which is a request's later segments, stays out of the step until every stream has 0.5 s buffered.
- On a GPU, new rows are prefilled together. On a CPU only Pocket does that, with as many rows as the running streams
  can wait for.
- When one or two rows have audio buffered and no admitted request needs a row, Pocket decodes up to four frames a step.
  With audio buffered, mini decodes until one of its rows is due for the vocoder.
- A request may have one batch of segments, plus four, that its client has not finished reading. A client that stops
  reading therefore soon holds no row.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tts.audio.onset import SilenceTrimmer
from tts.engine.admission import MAX_UTILIZATION, AdmissionController, DurationEstimator, keeps_reservation
from tts.engine.request import Demand, Priority, RequestState, Sequence, Status
from tts.errors import BusyError
from tts.models.segments import Phase, Segment, SegmentOutput

if TYPE_CHECKING:
    from tts.models.runner import ModelRunner

NEW_REQUEST_SLACK_S = 0.2  # The slack before the first audio. Only a stream that is about to underrun has less.
BATCH_SLACK_S = 1e6  # Added to the slack of a BATCH request, so that every real-time sequence comes first.
SAFE_SLACK_S = 0.25  # A stream with more slack than this can wait for another row's prefill or vocoder step.
READ_AHEAD_SLACK_S = 0.5  # Until every stream has this much, only the urgent sequences run, to keep steps short.
URGENT_WINDOW_S = 0.5  # The urgent sequences are those within this much of the least slack.
PREFILL_COST_AUDIO_S = 0.5  # Prefilling or vocoding one row takes at most as long as generating this much audio.

ADMISSION_INTERVAL_S = 0.01  # How often the demands are updated while no request gains or loses its text.
MIN_REQUEST_REMAINING_S = 2.0  # Assume that this much remains, even of a request that has outrun its estimate.
LIVE_REQUEST_REMAINING_S = 1e6  # Text that is still being written has no known end.


class ScheduledBatch(NamedTuple):
    phase: Phase
    rows: list[int]
    time_budget: float  # Seconds for which a decode step may go on generating further frames.


class Scheduler:
    """Tracks one engine's requests and rows. Only the engine's thread may call its methods.

    Args:
        runner: Asked which rows can share a step, and whether it runs on a GPU.
        admission: The queue for the engine's device.
        rows: The number of sequences that can be in progress at once.
        max_batch_size: The most rows in one decode step.
        sample_rate: The model's sample rate.
        release: Called with each row that becomes free.
    """

    def __init__(
        self,
        runner: "ModelRunner[Any, Any]",
        admission: AdmissionController,
        rows: int,
        max_batch_size: int,
        sample_rate: int,
        release: Callable[[int], None],
    ) -> None:
        self._runner, self._admission, self._release = runner, admission, release
        self._max_batch_size, self._sample_rate = max_batch_size, sample_rate
        # Read-ahead and BATCH requests hold at most `max_batch_size` rows, and each admitted stream needs one of the
        # other rows.
        self._row_share = 1 / max(1, rows - max_batch_size)
        self._free_rows = list(reversed(range(rows)))
        self._requests: list[RequestState] = []  # In order of arrival.
        self._throughput, self._durations = 0.0, DurationEstimator()
        self._next_admission_update = 0.0
        self.running: dict[int, Sequence] = {}  # Every sequence that holds a row, whatever its request's status.

    @property
    def waiting_count(self) -> int:
        """The number of requests that wait for admission (WAITING) or for a first row. Any thread may read this."""
        return sum(each.status is Status.WAITING or each.needs_row for each in list(self._requests))

    @property
    def has_startable_request(self) -> bool:
        """Whether a real-time request that is not queued has text and no row."""
        return any(
            each.needs_row and each.status is not Status.WAITING and each.priority is Priority.REALTIME
            for each in self._requests
        )

    def add(self, request: RequestState) -> None:
        request.sample_rate = self._sample_rate
        self._requests.append(request)
        self._admission.add(request)

    def free_finished(self) -> None:
        """Finish the requests that are cancelled or complete."""
        for request in list(self._requests):
            if request.cancelled or request.is_complete:
                self.finish(request, request.input_error)

    def is_admission_stale(self, now: float) -> bool:
        """Return True if `update_admission` is due. It visits every segment, which may take longer than a step."""
        return now >= self._next_admission_update or any(
            each.demand.has_text != bool(each.pending or each.sequences) for each in self._requests
        )

    def update_admission(self, throughput: float | None, now: float) -> None:
        """Publish each request's demand, let the controller set the statuses, and fail those that wait too long."""
        self._throughput, self._next_admission_update = throughput or 0.0, now + ADMISSION_INTERVAL_S
        for request in self._requests:
            request.has_reservation = keeps_reservation(request, now)
            self._update_demand(request, now)
        self._admission.update(now)
        for request in list(self._requests):
            self._enforce_max_wait(request, now)

    def assign_rows(self, can_allocate: Callable[[Segment], bool], now: float) -> Iterator[Sequence]:
        """Give free rows to pending segments, least slack first. The caller allocates each before it takes the next.

        A real-time request can always get one row. Its later segments (read-ahead) and the segments of a BATCH request
        get rows only while less than one batch of rows is in use.
        """
        while self._free_rows:
            has_spare_rows = len(self.running) < self._max_batch_size
            candidates = [
                each
                for each in self._admitted()
                if each.pending and (has_spare_rows or (each.priority is Priority.REALTIME and not each.sequences))
            ]
            if not candidates:
                return
            request = min(candidates, key=lambda each: self._slacks(each, now)[-1])
            if not can_allocate(request.pending[0]):
                return
            row = self._free_rows.pop()
            sequence = self.running[row] = Sequence(request, request.pending.popleft(), row)
            if sequence.segment.trims_silence:
                sequence.trimmer = SilenceTrimmer(self._sample_rate, sequence.segment.voice.loudness)
            request.sequences.append(sequence)
            yield sequence

    def schedule(self, now: float) -> ScheduledBatch | None:
        """Choose the next batch, or return None if there is nothing to run. Nothing else chooses a batch."""
        # BATCH requests pause for any stream on the device that needs audio, even a queued one or another engine's.
        # They continue if a stream here has no row yet, because it may be waiting for their cache pages.
        is_batch_paused = self._admission.has_low_buffer and not self.has_startable_request
        slack = {
            sequence.row: seconds
            for request in self._admitted()
            if request.priority is Priority.REALTIME or not is_batch_paused
            for sequence, seconds in zip(request.sequences, self._slacks(request, now), strict=False)
            if sequence.row is not None
        }
        if not slack or self._admission.is_preempted:
            return None
        rows = sorted(slack, key=slack.__getitem__)
        least_slack = slack[rows[0]]
        if least_slack < READ_AHEAD_SLACK_S:
            rows = [row for row in rows if self._joins_urgent_step(row, slack[row], least_slack)]
        time_budget = (least_slack - SAFE_SLACK_S) / 2  # Half of the spare time is for decoding, and half for vocoding.

        # A prefill, a vocoder step or an isolated sequence delays the decoding rows. It runs if it is the most urgent
        # work, or if every stream can afford the delay.
        others = [row for row in rows if self.running[row].phase is not Phase.DECODE or self.running[row].is_isolated]
        if others and (slack[others[0]] == least_slack or least_slack > SAFE_SLACK_S):
            first = others[0]
            affordable = others[: self._affordable_rows(slack)]
            return ScheduledBatch(self.running[first].phase, [first, *self._companions(first, affordable)], time_budget)
        decoding = [row for row in rows if row not in others]
        return ScheduledBatch(Phase.DECODE, decoding[: self._max_batch_size], time_budget)

    def postprocess(self, sequence: Sequence, output: SegmentOutput, now: float) -> None:
        """Record a sequence's new audio, and send all of its request's audio that is now in order."""
        if skipped := min(sequence.samples_to_skip, len(output.samples)):
            sequence.samples_to_skip -= skipped
            output = replace(output, samples=output.samples[skipped:])
        sequence.generated_samples += len(output.samples)
        if trimmer := sequence.trimmer:
            samples, seconds = trimmer.push(output.samples, output.last), trimmer.trimmed / self._sample_rate
            starts = tuple(max(0.0, start - seconds) for start in output.token_starts)
            output = replace(output, samples=samples, token_starts=starts, trimmed_seconds=seconds)
        if not len(output.samples) and not output.last:
            return
        sequence.unsent.append(output)
        sequence.unsent_seconds += len(output.samples) / self._sample_rate / sequence.segment.sentence.speed
        if output.last:
            seconds = sequence.generated_samples / self._sample_rate
            self._durations.record(sequence.segment.prompt.expected_seconds, seconds)
            self._free_row(sequence)
        sequences = sequence.request.sequences
        while sequences and sequences[0].unsent:
            self._send(sequences[0], now)
            if sequences[0].row is None:
                sequences.popleft()

    def finish(self, request: RequestState, error: Exception | None) -> None:
        """Free the request's rows and end its output, with `error` if there is one."""
        self._requests.remove(request)
        self._admission.remove(request)
        self._next_admission_update = 0.0
        for sequence in request.sequences:
            self._free_row(sequence)
        request.outputs.put(error)

    def fail_all(self, error: Exception) -> None:
        for request in list(self._requests):
            self.finish(request, error)

    def _admitted(self) -> Iterator[RequestState]:
        return (request for request in self._requests if request.status is Status.RUNNING)

    def _joins_urgent_step(self, row: int, slack: float, least_slack: float) -> bool:
        """Once the most urgent stream is safe, the other streams join it, because a small batch wastes throughput."""
        sequence = self.running[row]
        is_playing = sequence.request.priority is Priority.REALTIME and sequence is sequence.request.sequences[0]
        return slack < least_slack + URGENT_WINDOW_S or (is_playing and least_slack > SAFE_SLACK_S)

    def _affordable_rows(self, slack: dict[int, float]) -> int:
        """Return how many rows one prefill or vocoder step may take before a stream that has started underruns."""
        if not self._throughput:
            return 1
        least = min((slack[row] for row in slack if self.running[row].request.samples_sent), default=math.inf)
        return int(max(1, min(self._max_batch_size, least * self._throughput / PREFILL_COST_AUDIO_S)))

    def _companions(self, row: int, affordable: list[int]) -> list[int]:
        """Return the rows that join `row` in its step. A GPU ignores `affordable`, as more rows cost it very little."""
        if self.running[row].is_isolated:
            return []
        return [
            other
            for other in self._runner.batchable_with(row)
            if not self.running[other].is_isolated and (self._runner.executor.on_gpu or other in affordable)
        ]

    def _slacks(self, request: RequestState, now: float) -> list[float]:
        """Return the slack of each of the request's sequences, and one more value for its next pending segment.

        So the first value is always the request's own slack, and the last is the slack that a new row would have.
        """
        unread = request.playback_seconds(request.samples_sent - request.samples_read)
        if request.priority is Priority.BATCH:  # Past output does not count, or a new request would starve a long one.
            ahead = BATCH_SLACK_S + unread
        elif request.underrun_deadline is None:
            ahead = NEW_REQUEST_SLACK_S
        else:  # A client that reads slowly or pauses has more audio buffered than its deadline suggests.
            ahead = max(request.underrun_deadline - now, unread)
        slacks = []
        for sequence in request.sequences:
            slacks.append(ahead + sequence.unsent_seconds / request.speed)
            # The floor keeps the next sequence outside the urgent window, however short this one is.
            ahead += max(self._seconds_to_send(sequence) / request.speed, URGENT_WINDOW_S)
        return [*slacks, ahead]

    def _seconds_to_send(self, sequence: Sequence) -> float:
        """Estimate the sequence's audio that has not been sent yet, at its sentence's own speed."""
        if sequence.row is None:
            return sequence.unsent_seconds
        expected = self._durations.factor * sequence.segment.prompt.expected_seconds
        remaining = expected - sequence.generated_samples / self._sample_rate
        return sequence.unsent_seconds + max(remaining, URGENT_WINDOW_S) / sequence.segment.sentence.speed

    def _update_demand(self, request: RequestState, now: float) -> None:
        pending = list(request.pending)  # The text thread may append to the deque.
        segments = [*pending, *(sequence.segment for sequence in request.sequences)]
        speed = request.speed * max((segment.sentence.speed for segment in segments), default=1)
        request.real_time_factor = self._throughput / speed or None
        # Until the throughput has been measured, each request counts as a full load, so only one is admitted.
        utilization = speed / self._throughput if self._throughput else MAX_UTILIZATION
        has_buffer = request.has_reservation or request.priority is Priority.BATCH
        buffered = self._slacks(request, now)[0] if has_buffer else 0.0
        remaining = self._remaining_seconds(request, pending)
        request.demand = Demand(bool(segments), utilization, buffered, remaining, self._row_share)

    def _remaining_seconds(self, request: RequestState, pending: list[Segment]) -> float:
        if request.is_live and not request.input_finished:
            return LIVE_REQUEST_REMAINING_S
        factor = self._durations.factor
        by_text = factor * request.expected_seconds - request.playback_seconds(request.samples_sent)
        known = sum(map(self._seconds_to_send, request.sequences))
        known += factor * sum(segment.expected_playback_seconds for segment in pending)
        return max(by_text, known / request.speed, MIN_REQUEST_REMAINING_S)

    def _enforce_max_wait(self, request: RequestState, now: float) -> None:
        """Fail a queued request at once if its expected wait is too long, and later if its actual wait is."""
        if request.max_wait_seconds is None or request.status is not Status.WAITING or request.samples_sent:
            return
        if request.queued_at is None:
            request.queued_at, wait = now, self._admission.expected_wait(request, now)
        else:
            wait = now - request.queued_at
        if wait >= request.max_wait_seconds:
            message = f"The server is at capacity, and cannot start this request within {request.max_wait_seconds:g} s."
            self.finish(request, BusyError(f"{message} Try again in a moment."))

    def _send(self, sequence: Sequence, now: float) -> None:
        request, samples = sequence.request, np.concatenate([output.samples for output in sequence.unsent])
        voice = replace(sequence.segment.voice, state=None)  # On ZeroGPU, every output is pickled, and this is large.
        output = replace(sequence.unsent[-1], samples=samples, segment=replace(sequence.segment, voice=voice))
        request.underrun_deadline = max(request.underrun_deadline or now, now) + sequence.unsent_seconds / request.speed
        sequence.unsent, sequence.unsent_seconds = [], 0.0
        request.has_reservation = True
        request.samples_sent += output.playback_samples
        request.outputs.put(output)

    def _free_row(self, sequence: Sequence) -> None:
        if (row := sequence.row) is not None:
            sequence.row = None
            del self.running[row]
            self._free_rows.append(row)
            self._release(row)
