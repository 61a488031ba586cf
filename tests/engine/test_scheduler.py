import numpy as np

from tts.engine.admission import AdmissionController
from tts.engine.request import RequestState
from tts.engine.scheduler import Scheduler
from tts.models.segments import EncodedVoice, Prompt, Segment, SegmentOutput

RATE = 100


class Stage:
    def __init__(self, rows=8, max_batch_size=4):
        self.released = []
        self.scheduler = Scheduler(AdmissionController(), rows, max_batch_size, RATE, self.released.append)
        self.rows = {}

    def arrive(self, name, segments=1, room=True):
        job = RequestState([])
        job.inbox.extend(Segment(Prompt((), 3.0), EncodedVoice(name), (0, i), 0) for i in range(segments))
        self.scheduler.add(job)
        self.admit(room)
        return job

    def admit(self, room=True):
        self.scheduler.arrange(capacity=100, now=0)
        for row, segment in self.scheduler.admissions(lambda _: room, now=0):
            self.rows[f"{segment.voice.key}{segment.seed[1]}"] = row

    def make(self, name, seconds, last=False, value=0.0):
        self.scheduler.record(
            self.rows[name], SegmentOutput(np.full(round(seconds * RATE), value, np.float32), last), now=0
        )

    def chosen(self, alone=(), now=0):
        names = {row: name for name, row in self.rows.items()}
        return [names[row] for row in self.scheduler.choose(lambda row: names[row] in alone, now)]


def read_all(job):
    pieces = [job.outbox.get() for _ in range(job.outbox.qsize())]
    job.samples_read = job.samples_sent
    return pieces


def test_audio_made_ahead_waits_for_its_turn():
    stage = Stage()
    job = stage.arrive("a", 3)
    stage.make("a2", 0.01, last=True, value=2)
    stage.make("a1", 0.01, value=1)
    assert job.outbox.empty()
    stage.make("a0", 0.01, last=True, value=0)
    stage.make("a1", 0.01, last=True, value=1)
    assert [piece.samples[0] for piece in read_all(job)] == [0, 1, 1, 2]


def test_one_long_text_fills_a_step_only_once_its_listener_has_a_lead():
    stage = Stage()
    stage.arrive("a", 9)
    assert stage.chosen() == ["a0"]
    stage.make("a0", 1.0)
    assert stage.chosen() == ["a0", "a1", "a2", "a3"]


def test_a_newcomer_goes_ahead_of_read_ahead_but_behind_a_listener_about_to_run_dry():
    stage = Stage()
    job = stage.arrive("a", 9)
    stage.make("a0", 2.0)
    read_all(job)
    stage.arrive("b")
    assert stage.chosen(alone=["b0", "a1"]) == ["b0"]
    assert stage.chosen(alone=["b0", "a1"], now=1.95) == ["a0"]


def test_the_listeners_closest_to_running_dry_get_the_step():
    stage = Stage(max_batch_size=2)
    for name, lead in (("a", 5.0), ("b", 1.0), ("c", 3.0)):
        stage.arrive(name)
        stage.make(f"{name}0", lead)
    assert stage.chosen() == ["b0", "c0"]


def test_a_reader_with_unread_audio_is_not_urgent():
    stage = Stage(max_batch_size=1)
    _, keen = stage.arrive("slow"), stage.arrive("keen")
    stage.make("slow0", 2.0)
    stage.make("keen0", 4.0)
    read_all(keen)
    assert stage.chosen(now=3.5) == ["keen0"]


def test_new_work_waits_for_pages_and_for_rows():
    stage = Stage(rows=1)
    first = stage.arrive("a", room=False)
    assert (stage.rows, stage.scheduler.waiting) == ({}, 1)
    stage.arrive("b")
    assert list(stage.rows) == ["a0"]
    first.cancel()
    stage.scheduler.retire()
    stage.admit()
    assert stage.released == [0] and list(stage.rows) == ["a0", "b0"]
