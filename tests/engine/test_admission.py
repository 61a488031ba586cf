"""A simulated machine and clock around the real scheduler."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import tts
from benchmarks.texts import long_text
from tts.engine.admission import IDLE_RESERVATION_S, AdmissionController, ThroughputEstimator
from tts.engine.request import Priority, RequestState, Status
from tts.engine.scheduler import Scheduler
from tts.errors import BusyError
from tts.models.segments import EncodedVoice, Phase, Prompt, Segment, SegmentOutput

RATE, FRAME, BUFFER = 100, 0.08, 0.1


class Machine:
    """A decode step costs 10 ms and 6 ms a row, and a prefill 40 ms: 11 times real time at best."""

    def __init__(self, admission=None):
        runner = SimpleNamespace(batchable_with=self._other_prefills, executor=SimpleNamespace(on_gpu=False))
        self.scheduler = Scheduler(runner, admission or AdmissionController(), 40, 8, RATE, lambda row: None)
        self.estimator = ThroughputEstimator()
        self.now, self.slowness, self.frames_left = 0.0, 1.0, {}
        self.length_ratio = 1  # Of the real duration to the expected one.
        self.requests, self.began, self.ended, self.underruns = [], {}, {}, 0

    def arrive(self, seconds=5.0, segments=1, input_finished=True, **options):
        request = RequestState([], expected_seconds=seconds * segments / options.get("speed", 1), **options)
        request.pending.extend(Segment(Prompt((), seconds), EncodedVoice(""), (0, i), 0) for i in range(segments))
        request.input_finished = input_finished
        self.scheduler.add(request)
        self.requests.append(request)
        return request

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self._step()
            for request in self.requests:
                self._play(request)

    def _other_prefills(self, row):
        running = self.scheduler.running
        return [other for other in running if other != row and running[other].phase is Phase.PREFILL]

    def _step(self):
        scheduler = self.scheduler
        scheduler.free_finished()
        if scheduler.is_admission_stale(self.now):
            scheduler.update_admission(self.estimator.throughput, self.now)
        for sequence in scheduler.assign_rows(lambda _: True, self.now):
            self.frames_left[sequence] = round(self.length_ratio * sequence.segment.prompt.expected_seconds / FRAME)
        batch = scheduler.schedule(self.now)
        sequences = [scheduler.running[row] for row in batch.rows] if batch else []
        decoded = sequences if batch and batch.phase is Phase.DECODE else []
        cost = self.slowness * (0.01 + 0.006 * len(decoded) if decoded else 0.04)
        self.now += cost
        for sequence in sequences:
            sequence.phase = Phase.DECODE
        for sequence in decoded:
            self.frames_left[sequence] -= 1
            output = SegmentOutput(np.zeros(round(FRAME * RATE)), last=not self.frames_left[sequence])
            scheduler.postprocess(sequence, output, self.now)
        if batch:
            self.estimator.record(FRAME * len(decoded), cost, len(sequences))

    def _play(self, request):
        while not request.outputs.empty():
            if not isinstance(output := request.outputs.get(), SegmentOutput):
                self.ended[request] = output or self.now
                continue
            self.underruns += request in self.began and self.now > request.playback_end + BUFFER
            self.began.setdefault(request, self.now)
            request.samples_read += len(output.samples)
            request.playback_end = max(request.playback_end, self.now) + request.playback_seconds(len(output.samples))


@pytest.mark.parametrize("seed", range(4))
def test_overload_is_fifo_without_underruns(seed):
    machine, rng = Machine(), random.Random(seed)
    for _ in range(40):
        machine.arrive(rng.uniform(1, 8), rng.randint(1, 3), speed=rng.choice([1, 1, 1, 2]))
        machine.run(0.05)
    places = [request.queue_position for request in machine.requests if request.queue_position]
    assert len(places) > 20 and places == sorted(set(places))
    machine.run(60)
    assert len(machine.ended) == 40 and machine.underruns == 0
    began = np.array([machine.began[request] for request in machine.requests])
    assert (
        np.maximum.accumulate(began) - began
    ).max() < 0.1  # Requests that are admitted together may share their first step.
    assert sum(request.samples_sent for request in machine.requests) / RATE / max(machine.ended.values()) > 8


@pytest.mark.parametrize("seed", range(8))
def test_burst_survives_a_slowdown_by_a_third(seed):
    machine, rng = Machine(), random.Random(seed)
    machine.arrive(5, segments=8)
    machine.run(6)
    best, began = machine.estimator.throughput, machine.now
    machine.requests.clear()
    machine.ended.clear()
    arrivals, slowdown_at = sorted(rng.uniform(0, 3) for _ in range(60)), rng.uniform(0, 15)
    while len(machine.ended) < 60:
        elapsed = machine.now - began
        while arrivals and arrivals[0] <= elapsed:
            arrivals.pop(0)
            machine.arrive(rng.uniform(2, 8), rng.choice([1, 1, 2]))
        machine.slowness = 1.5 if slowdown_at <= elapsed < slowdown_at + 5 else 1
        machine.run(0.001)
    seconds_at_full_speed = machine.now - began - 5 / 3
    assert machine.underruns == 0
    assert sum(request.samples_sent for request in machine.requests) / RATE / seconds_at_full_speed > 0.8 * best


@pytest.mark.parametrize("ratio", [0.8, 2])
def test_demand_follows_the_real_length_of_speech(ratio):
    machine = Machine()
    machine.length_ratio = ratio
    machine.arrive(5, segments=40)
    machine.run(60)
    request = machine.arrive(10)
    machine.run(0.001)
    assert 10 * ratio < request.demand.remaining_seconds < 12 * ratio


def test_throughput_follows_machine_speed():
    machine = Machine()
    for _ in range(30):
        machine.arrive(20)
    machine.run(5)
    before, machine.slowness = machine.estimator.throughput, 1.5
    machine.run(6)
    assert before == pytest.approx(11, rel=0.1) and machine.estimator.throughput == pytest.approx(11 / 1.5, rel=0.1)


def test_burst_uses_batched_throughput():
    machine = Machine()
    machine.arrive(20)
    machine.run(5)
    assert machine.estimator.throughput == pytest.approx(5, rel=0.1)
    arrived, burst = machine.now, [machine.arrive(3) for _ in range(8)]
    machine.run(5)
    waits = [machine.began[request] - arrived for request in burst]
    # At the throughput of one row, only two could start at once. The last two wait for the others' buffers.
    assert waits[5] < 0.5 and waits[-1] < 2 and machine.underruns == 0


def test_slow_machine_admits_one_request():
    machine = Machine()
    machine.slowness = 10
    first, second = machine.arrive(2), machine.arrive(2)
    machine.run(3)
    assert (first.queue_position, second.queue_position) == (0, 1) and first.real_time_factor < 1
    machine.run(10)
    assert len(machine.ended) == 2


def test_long_expected_wait_is_refused_at_once():
    machine = Machine()
    for _ in range(10):
        machine.arrive(10)
    machine.run(1)
    hasty, patient = machine.arrive(10, max_wait_seconds=2), machine.arrive(10, max_wait_seconds=30)
    machine.run(0.01)
    assert isinstance(machine.ended[hasty], BusyError) and patient.queue_position
    machine.run(30)
    assert patient in machine.began and machine.arrive(max_wait_seconds=0) and not machine.run(1)
    assert machine.requests[-1] in machine.began


def test_long_actual_wait_is_refused():
    machine = Machine()
    machine.slowness = 4
    machine.arrive(60, is_live=True, input_finished=False).expected_seconds = 0
    machine.run(1)
    request = machine.arrive(max_wait_seconds=2)
    machine.run(1.5)
    assert request.queue_position == 1
    machine.run(1)
    assert isinstance(machine.ended[request], BusyError)


def test_idle_request_loses_reservation():
    machine = Machine()
    machine.slowness = 4
    machine.arrive(1, is_live=True, input_finished=False)
    machine.run(1)
    request = machine.arrive()
    machine.run(1)
    assert request.queue_position == 1
    machine.run(IDLE_RESERVATION_S)
    assert request in machine.began


def test_models_share_one_queue():
    admission = AdmissionController()
    full, other = Machine(admission), Machine(admission)
    for _ in range(12):
        full.arrive()
    full.run(1)
    request = other.arrive()
    other.run(0.1)
    assert request.queue_position > 1 and admission.has_low_buffer


def test_real_engine_measures_and_refuses(mini, monkeypatch):
    mini.speak("Measure this.")
    assert mini.capacity > 0
    monkeypatch.setattr(type(mini.runtime.engine), "throughput", 0.5)
    with mini.stream(long_text(100)) as first:
        next(first)
        monkeypatch.setattr(mini, "max_wait_seconds", 0)
        with pytest.raises(BusyError, match="at capacity"):
            mini.speak(long_text(100))
        assert (first.pace, first.place_in_line) == (0.5, 0)
    assert isinstance(mini.speak("Now there is room."), tts.Audio)


def test_fast_sentence_raises_utilization():
    machine = Machine()
    usual, hurried = machine.arrive(), machine.arrive()
    hurried.pending[0] = replace(hurried.pending[0], sentence=replace(hurried.pending[0].sentence, speed=4))
    machine.scheduler.update_admission(10, 0)
    assert hurried.demand.utilization == 4 * usual.demand.utilization
    assert hurried.real_time_factor == usual.real_time_factor / 4


def test_status_transitions():
    machine = Machine()
    machine.slowness = 4
    first, second = machine.arrive(1, is_live=True, input_finished=False), machine.arrive(1)
    machine.run(0.5)
    assert (first.status, second.status) == (Status.RUNNING, Status.WAITING)
    machine.run(1 + IDLE_RESERVATION_S)
    assert (first.status, second.status) == (Status.IDLE, Status.RUNNING)
    machine.run(2)
    assert (first.status, second.status) == (Status.IDLE, Status.FINISHED)


def test_batch_request_never_queues_or_blocks_streams():
    machine = Machine()
    book = machine.arrive(5, segments=60, priority=Priority.BATCH, max_wait_seconds=0)
    machine.run(2)
    machine.requests.remove(book)  # Nobody plays it, so it cannot underrun.
    arrived, streams = machine.now, [machine.arrive(5) for _ in range(6)]
    machine.run(1)
    assert book.status is Status.RUNNING and max(machine.began[each] for each in streams) - arrived < 0.5
    machine.run(40)
    assert machine.underruns == 0 and book.status is Status.FINISHED and book.samples_sent > 59 * 5 * RATE


def test_batch_requests_share_the_engine():
    machine = Machine()
    first = machine.arrive(5, segments=200, priority=Priority.BATCH)
    machine.run(20)
    before, second = first.samples_sent, machine.arrive(5, segments=200, priority=Priority.BATCH)
    machine.run(80)
    assert first.samples_sent - before == pytest.approx(second.samples_sent, rel=0.3)


def test_batch_pauses_for_stream_on_other_engine():
    admission = AdmissionController()
    books, streams = Machine(admission), Machine(admission)
    book = books.arrive(5, segments=60, priority=Priority.BATCH)
    books.run(1)
    streams.arrive(10)
    streams.run(0.1)
    before = book.samples_sent
    books.run(1)
    assert admission.has_low_buffer and book.samples_sent == before
    streams.run(1)
    books.run(1)
    assert not admission.has_low_buffer and book.samples_sent > before
