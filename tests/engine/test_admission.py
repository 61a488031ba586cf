"""A simulated machine and clock around the real scheduler."""

import random
from dataclasses import replace

import numpy as np
import pytest

import tts
from benchmarks.texts import long_text
from tts.engine.admission import GRACE, AdmissionController, ThroughputEstimator
from tts.engine.request import RequestState
from tts.engine.scheduler import Scheduler
from tts.errors import BusyError
from tts.models.segments import EncodedVoice, Prompt, Segment, SegmentOutput

RATE, FRAME, BUFFER = 100, 0.08, 0.1


class Machine:
    """A step costs 10 ms and 6 ms a row, and a prefill 40 ms: 11 times real time at best."""

    def __init__(self, room=None):
        self.scheduler, self.meter = (
            Scheduler(room or AdmissionController(), 40, 8, RATE, lambda row: None),
            ThroughputEstimator(),
        )
        self.now, self.slowness, self.frames, self.unread = 0.0, 1.0, {}, set()
        self.jobs, self.began, self.ended, self.gaps = [], {}, {}, 0

    def arrive(self, seconds=5.0, segments=1, over=True, **options):
        job = RequestState([], expected_seconds=seconds * segments / options.get("speed", 1), **options)
        job.inbox.extend(Segment(Prompt((), seconds), EncodedVoice(""), (0, i), 0) for i in range(segments))
        job.input_over = over
        self.scheduler.add(job)
        self.jobs.append(job)
        return job

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self._step()
            for job in self.jobs:
                self._listen(job)

    def _step(self):
        scheduler = self.scheduler
        scheduler.retire()
        scheduler.arrange(self.meter.capacity, self.now)
        for row, segment in scheduler.admissions(lambda _: True, self.now):
            self.frames[row] = round(segment.prompt.expected_seconds / FRAME)
            self.unread.add(row)
        rows = scheduler.choose(self.unread.__contains__, self.now)
        decoded = [row for row in rows if row not in self.unread]
        cost = self.slowness * (0.01 + 0.006 * len(decoded) if decoded else 0.04)
        self.now += cost
        self.unread -= set(rows)
        for row in decoded:
            self.frames[row] -= 1
            scheduler.record(row, SegmentOutput(np.zeros(round(FRAME * RATE)), not self.frames[row]), self.now)
        if rows:
            self.meter.add(FRAME * len(decoded), cost, len(rows))

    def _listen(self, job):
        while not job.outbox.empty():
            if not isinstance(piece := job.outbox.get(), SegmentOutput):
                self.ended[job] = piece or self.now
                continue
            self.gaps += job in self.began and self.now > job.heard_until + BUFFER
            self.began.setdefault(job, self.now)
            job.samples_read += len(piece.samples)
            job.heard_until = max(job.heard_until, self.now) + job.playing_time(len(piece.samples))


@pytest.mark.parametrize("seed", range(4))
def test_in_a_crowd_nobody_hears_a_gap_and_all_begin_in_order(seed):
    machine, rng = Machine(), random.Random(seed)
    for _ in range(40):
        machine.arrive(rng.uniform(1, 8), rng.randint(1, 3), speed=rng.choice([1, 1, 1, 2]))
        machine.run(0.05)
    places = [job.place_in_line for job in machine.jobs if job.place_in_line]
    assert len(places) > 20 and places == sorted(set(places))
    machine.run(60)
    assert len(machine.ended) == 40 and machine.gaps == 0
    began = np.array([machine.began[job] for job in machine.jobs])
    assert (np.maximum.accumulate(began) - began).max() < 0.1  # those seated together may share their first step
    assert sum(job.samples_sent for job in machine.jobs) / RATE / max(machine.ended.values()) > 8


def test_capacity_follows_the_machine():
    machine = Machine()
    for _ in range(30):
        machine.arrive(20)
    machine.run(5)
    before, machine.slowness = machine.meter.capacity, 1.5
    machine.run(6)
    assert before == pytest.approx(11, rel=0.1) and machine.meter.capacity == pytest.approx(11 / 1.5, rel=0.1)


def test_a_burst_after_a_lone_listener_is_seated_by_what_the_machine_can_do_for_a_crowd():
    machine = Machine()
    machine.arrive(20)
    machine.run(5)
    assert machine.meter.capacity == pytest.approx(5, rel=0.1)
    arrived, burst = machine.now, [machine.arrive(3) for _ in range(8)]
    machine.run(5)
    waits = [machine.began[job] - arrived for job in burst]
    assert waits[-2] < 0.3 and waits[-1] < 0.7 and machine.gaps == 0


def test_a_machine_too_slow_for_anyone_speaks_to_one_at_a_time_and_says_so():
    machine = Machine()
    machine.slowness = 10
    first, second = machine.arrive(2), machine.arrive(2)
    machine.run(3)
    assert (first.place_in_line, second.place_in_line) == (0, 1) and first.pace < 1
    machine.run(10)
    assert len(machine.ended) == 2


def test_a_wait_that_would_be_too_long_is_refused_at_once_and_a_short_one_is_not():
    machine = Machine()
    for _ in range(10):
        machine.arrive(10)
    machine.run(1)
    hasty, patient = machine.arrive(10, max_wait_seconds=2), machine.arrive(10, max_wait_seconds=30)
    machine.run(0.01)
    assert isinstance(machine.ended[hasty], BusyError) and patient.place_in_line
    machine.run(30)
    assert patient in machine.began and machine.arrive(max_wait_seconds=0) and not machine.run(1)
    assert machine.jobs[-1] in machine.began


def test_a_wait_that_turns_out_too_long_is_refused_then():
    machine = Machine()
    machine.slowness = 4
    machine.arrive(60, live=True, over=False).expected_seconds = 0
    machine.run(1)
    job = machine.arrive(max_wait_seconds=2)
    machine.run(1.5)
    assert job.place_in_line == 1
    machine.run(1)
    assert isinstance(machine.ended[job], BusyError)


def test_a_writer_who_falls_silent_gives_up_their_seat():
    machine = Machine()
    machine.slowness = 4
    machine.arrive(1, live=True, over=False)
    machine.run(1)
    job = machine.arrive()
    machine.run(1)
    assert job.place_in_line == 1
    machine.run(GRACE)
    assert job in machine.began


def test_two_models_share_one_room():
    room = AdmissionController()
    full, other = Machine(room), Machine(room)
    for _ in range(12):
        full.arrive()
    full.run(1)
    job = other.arrive()
    other.run(0.1)
    assert job.place_in_line > 1 and room.is_pressed


def test_a_real_engine_measures_itself_and_refuses_who_would_wait(mini, monkeypatch):
    mini.speak("Measure this.")
    assert mini.capacity > 0
    monkeypatch.setattr(type(mini.runtime.engine), "capacity", 0.5)
    with mini.stream(long_text(100)) as first:
        next(first)
        monkeypatch.setattr(mini, "max_wait_seconds", 0)
        with pytest.raises(BusyError, match="no room"):
            mini.speak(long_text(100))
        assert (first.pace, first.place_in_line) == (0.5, 0)
    assert isinstance(mini.speak("Now there is room."), tts.Audio)


def test_a_sentence_that_is_played_faster_takes_as_much_more_of_the_machine():
    machine = Machine()
    usual, hurried = machine.arrive(), machine.arrive()
    hurried.inbox[0] = replace(hurried.inbox[0], sentence=replace(hurried.inbox[0].sentence, speed=4))
    machine.scheduler.arrange(10, 0)
    assert (hurried.share, hurried.pace) == (4 * usual.share, usual.pace / 4)
