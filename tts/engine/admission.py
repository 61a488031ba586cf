"""Admission control: a new request starts only if no running stream would then underrun. Others queue in order.

Every deadline must be met with 85% of the measured throughput, and also if the machine now slows down by a third for
5 s. This is the feasibility test for earliest deadline first scheduling. So a burst of new streams gets only two thirds
of the throughput, and more start as the buffers of the first ones fill. A stream at double speed counts twice, and one
with a large buffer leaves time for a short request. One request is always admitted, however slow the machine is.

A request's first audio gives it a reservation, and it is never queued while it keeps that. It loses the reservation
when it has no text and its client has been out of audio for 2 s.

The models on one device share a queue. A model that is slower than real time has a separate one, and pauses while any
other stream needs audio.
"""

import functools
import heapq
import math
import threading

import numpy as np

from tts.engine.request import Priority, RequestState, Status

MAX_UTILIZATION = 0.85  # Of the measured throughput. The rest fills the clients' buffers against slowdowns.
SLOWDOWN_S = 5.0
SLOWDOWN_UTILIZATION = 0.66  # The part of the throughput that remains during a slowdown.
IDLE_RESERVATION_S = 2.0  # An idle request keeps its reservation this long after its playback has ended.
LOW_BUFFER_S = 1.0  # While a stream has less audio buffered than this, background work on the device pauses.

THROUGHPUT_HALF_LIFE_S = 1.0  # A measurement counts half after this much further work.
MIN_MEASURED_AUDIO_S = 0.3  # A batch size needs this much recent audio before its measurement is used.

INITIAL_DURATION_RATIO = 1.4  # The assumed ratio of real to estimated duration, until segments have finished.
DURATION_HALF_LIFE_S = 30.0  # Of audio.
DURATION_SAFETY_FACTOR = 1.1  # Single segments vary more, but the errors of many segments cancel.


class DurationEstimator:
    """Learns how much longer or shorter a model's speech is than the estimates that are made from its text."""

    def __init__(self) -> None:
        self._ratio = INITIAL_DURATION_RATIO

    @property
    def factor(self) -> float:
        """The number by which to multiply an estimate, to get a slightly high one."""
        return DURATION_SAFETY_FACTOR * self._ratio

    def record(self, expected_seconds: float, actual_seconds: float) -> None:
        if expected_seconds:
            weight = 1 - 0.5 ** (expected_seconds / DURATION_HALF_LIFE_S)
            self._ratio += weight * (actual_seconds / expected_seconds - self._ratio)


class ThroughputEstimator:
    """Estimates the seconds of audio that an engine generates per second of work, including prefill.

    Larger batches have a higher throughput, so the estimate comes from the largest recent batch size. A moving average
    over all steps would lag when the load jumps.
    """

    def __init__(self) -> None:
        self.throughput: float | None = None
        # Decaying sums of (audio seconds, work seconds) by batch size. Key 0 holds the steps that produced no audio.
        self._sums: dict[int, tuple[float, float]] = {}

    def record(self, audio_seconds: float, work_seconds: float, batch_size: int = 1) -> None:
        decay = 0.5 ** min(work_seconds / THROUGHPUT_HALF_LIFE_S, 1)
        sums = self._sums = {size: (audio * decay, work * decay) for size, (audio, work) in self._sums.items()}
        key = batch_size if audio_seconds else 0
        audio, work = sums.get(key, (0.0, 0.0))
        sums[key] = audio + audio_seconds, work + work_seconds
        measured = [size for size, (audio, _) in sums.items() if audio >= MIN_MEASURED_AUDIO_S]
        if audio_seconds and work_seconds and (measured or self.throughput):
            audio, work = sums[max(measured, default=key)]
            overhead = sums.get(0, (0.0, 0.0))[1] / sum(audio for audio, _ in sums.values())
            self.throughput = 1 / (work / audio + overhead)


def keeps_reservation(request: RequestState, now: float) -> bool:
    """Return True if the request is exempt from queueing, because its stream has started and is still active.

    The scheduler stores the result in `has_reservation` before each update. A retry has a reservation from the start.
    """
    is_active = request.demand.has_text or now < request.playback_end + IDLE_RESERVATION_S
    return request.skips_queue or (request.has_reservation and is_active)


class AdmissionController:
    """One first-in, first-out queue for the requests of every engine on a device. It is thread-safe.

    It alone sets a request's `status`. A request that is RUNNING but has sent no audio yet has no reservation. It is
    judged again at each update, and goes back to WAITING if the throughput estimate drops.

    Args:
        yields_to: Another controller, whose streams preempt this one's engines while their buffers are low.
    """

    def __init__(self, yields_to: "AdmissionController | None" = None) -> None:
        self._yields_to = yields_to
        self._requests: list[RequestState] = []  # In order of arrival.
        self._lock = threading.Lock()

    @property
    def is_preempted(self) -> bool:
        return self._yields_to is not None and self._yields_to.has_low_buffer

    @property
    def has_low_buffer(self) -> bool:
        """Whether a real-time request on this device needs audio soon. That includes one which has not started."""
        with self._lock:
            demands = (request.demand for request in self._requests)
            return self.is_preempted or any(each.has_text and each.buffered_seconds < LOW_BUFFER_S for each in demands)

    def add(self, request: RequestState) -> None:
        with self._lock:
            self._requests.append(request)

    def remove(self, request: RequestState) -> None:
        with self._lock:
            self._requests.remove(request)
            request.status, request.queue_position = Status.FINISHED, 0

    def update(self, now: float) -> None:
        """Set the status and the queue position of every request."""
        with self._lock:
            admitted = [request for request in self._realtime() if keeps_reservation(request, now)]
            queue_length = 0
            for request in self._requests:
                if not request.demand.has_text:
                    request.status = Status.IDLE
                elif request.has_reservation or request.priority is Priority.BATCH:
                    request.status = Status.RUNNING
                # One request is always admitted, even on a machine that is slower than real time.
                elif not queue_length and (not admitted or _is_feasible([*admitted, request])):
                    request.status = Status.RUNNING
                    admitted.append(request)
                else:
                    request.status = Status.WAITING
                    queue_length += 1
                request.queue_position = queue_length if request.status is Status.WAITING else 0

    def expected_wait(self, request: RequestState, now: float) -> float:
        """Estimate the seconds until a WAITING request starts.

        This assumes that the admitted requests share the device equally, and that each one that ends admits one more.
        """
        with self._lock:
            ahead = [each for each in self._requests if 0 < each.queue_position < request.queue_position]
            admitted = [
                each for each in self._realtime() if each.status is Status.RUNNING or keeps_reservation(each, now)
            ]

        def seconds_to_finish(each: RequestState) -> float:
            remaining = max(0.0, each.expected_seconds - each.playback_seconds(each.samples_sent))
            return remaining * each.demand.utilization * len(admitted)

        finish_times = sorted(map(seconds_to_finish, admitted)) or [0.0]
        for each in ahead:
            heapq.heapreplace(finish_times, finish_times[0] + seconds_to_finish(each))
        return finish_times[0]

    def _realtime(self) -> list[RequestState]:
        return [request for request in self._requests if request.priority is Priority.REALTIME]


@functools.cache
def device_controller(device: str) -> AdmissionController:
    """Return the controller that the engines on `device` share."""
    return AdmissionController()


@functools.cache
def slow_model_controller(device: str) -> AdmissionController:
    """Return the controller for models that are slower than real time. They would block the main queue."""
    return AdmissionController(yields_to=device_controller(device))


def _is_feasible(requests: list[RequestState]) -> bool:
    """Return True if the device can meet every deadline. This is the processor-demand test for EDF scheduling.

    The demand must fit the supply both at full speed, and with a slowdown that begins now. A slowdown does not reduce
    the number of batch rows, so only the first test counts them.
    """
    demands = [request.demand for request in requests]
    with_rows = [max(demand.utilization, MAX_UTILIZATION * demand.row_share) for demand in demands]
    if math.fsum(with_rows) <= SLOWDOWN_UTILIZATION:
        return True
    utilization, buffered, remaining = np.array(
        [(demand.utilization, demand.buffered_seconds, demand.remaining_seconds) for demand in demands]
    ).T
    # A request needs device time at the rate `utilization`, from when its buffer runs out until its audio ends. The
    # total can first exceed the supply only at one of those ends, or at the end of the slowdown.
    times = np.append(buffered + remaining, SLOWDOWN_S)
    audio_due = (times[:, None] - buffered).clip(0, remaining)  # [time, request]
    supply_in_slowdown = times - (1 - SLOWDOWN_UTILIZATION) * np.minimum(times, SLOWDOWN_S)
    fits_at_full_speed = (audio_due @ with_rows <= MAX_UTILIZATION * times).all()
    return bool(fits_at_full_speed and (audio_due @ utilization <= supply_in_slowdown).all())
