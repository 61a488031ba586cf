from types import SimpleNamespace

import numpy as np

from tts.engine.admission import AdmissionController
from tts.engine.request import Priority, RequestState
from tts.engine.scheduler import Scheduler
from tts.models.segments import EncodedVoice, Phase, Prompt, Segment, SegmentOutput

RATE = 100


class Harness:
    """The real scheduler with no model. A sequence's name is its request's name and its index, such as "a0"."""

    def __init__(self, rows=8, max_batch_size=4):
        self.released, self.sequences = [], {}
        runner = SimpleNamespace(batchable_with=lambda row: [])
        self.scheduler = Scheduler(runner, AdmissionController(), rows, max_batch_size, RATE, self.released.append)

    def arrive(self, name, segments=1, has_pages=True, **options):
        request = RequestState([], **options)
        request.pending.extend(Segment(Prompt((), 3.0), EncodedVoice(name), (0, i), 0) for i in range(segments))
        self.scheduler.add(request)
        self.assign_rows(has_pages)
        return request

    def assign_rows(self, has_pages=True):
        self.scheduler.update_admission(throughput=100, now=0)
        for sequence in self.scheduler.assign_rows(lambda _: has_pages, now=0):
            self.sequences[f"{sequence.segment.voice.key}{sequence.segment.seed[1]}"] = sequence

    def generate(self, name, seconds, last=False, value=0.0):
        output = SegmentOutput(np.full(round(seconds * RATE), value, np.float32), last)
        self.scheduler.postprocess(self.sequences[name], output, now=0)

    def scheduled(self, prefilling=(), now=0):
        for name, sequence in self.sequences.items():
            sequence.phase = Phase.PREFILL if name in prefilling else Phase.DECODE
        self.scheduler.update_admission(throughput=100, now=now)
        names = {sequence.row: name for name, sequence in self.sequences.items()}
        return [names[row] for row in self.scheduler.schedule(now).rows]


def read_all(request):
    outputs = [request.outputs.get() for _ in range(request.outputs.qsize())]
    request.samples_read = request.samples_sent
    return outputs


def test_audio_is_sent_in_text_order():
    harness = Harness()
    request = harness.arrive("a", 3)
    harness.generate("a2", 0.01, last=True, value=2)
    harness.generate("a1", 0.01, value=1)
    assert request.outputs.empty()
    harness.generate("a0", 0.01, last=True, value=0)
    harness.generate("a1", 0.01, last=True, value=1)
    assert [output.samples[0] for output in read_all(request)] == [0, 1, 1, 2]


def test_read_ahead_waits_for_a_buffer():
    harness = Harness()
    harness.arrive("a", 9)
    assert harness.scheduled() == ["a0"]
    harness.generate("a0", 1.0)
    assert harness.scheduled() == ["a0", "a1", "a2", "a3"]


def test_new_request_ranks_between_underrun_and_read_ahead():
    harness = Harness()
    request = harness.arrive("a", 9)
    harness.generate("a0", 2.0)
    read_all(request)
    harness.arrive("b")
    assert harness.scheduled(prefilling=["b0", "a1"]) == ["b0"]
    assert harness.scheduled(prefilling=["b0", "a1"], now=1.95) == ["a0"]


def test_least_slack_runs_first():
    harness = Harness(max_batch_size=2)
    for name, buffered in (("a", 5.0), ("b", 1.0), ("c", 3.0)):
        harness.arrive(name)
        harness.generate(f"{name}0", buffered)
    assert harness.scheduled() == ["b0", "c0"]


def test_unread_audio_counts_as_slack():
    harness = Harness(max_batch_size=1)
    _, fast = harness.arrive("slow"), harness.arrive("fast")
    harness.generate("slow0", 2.0)
    harness.generate("fast0", 4.0)
    read_all(fast)
    assert harness.scheduled(now=3.5) == ["fast0"]


def test_batch_priority_fills_steps_and_yields_to_streams():
    harness = Harness()
    harness.arrive("book", 9, priority=Priority.BATCH)
    assert harness.scheduled() == ["book0", "book1", "book2", "book3"]
    harness.arrive("a")
    assert harness.scheduled() == ["a0"]
    harness.generate("a0", 60.0)
    assert harness.scheduled() == ["a0", "book0", "book1", "book2"]


def test_segments_wait_for_pages_and_rows():
    harness = Harness(rows=1)
    first = harness.arrive("a", has_pages=False)
    assert (harness.sequences, harness.scheduler.waiting_count) == ({}, 1)
    harness.arrive("b")
    assert list(harness.sequences) == ["a0"]
    first.cancel()
    harness.scheduler.free_finished()
    harness.assign_rows()
    assert harness.released == [0] and list(harness.sequences) == ["a0", "b0"]


def test_batch_continues_while_a_stream_waits_for_its_pages():
    harness = Harness()
    harness.arrive("book", 2, priority=Priority.BATCH)
    harness.arrive("a", has_pages=False)
    assert harness.scheduled() == ["book0", "book1"]


def test_trimmed_silence_does_not_count_as_buffered_audio():
    scheduler = Scheduler(SimpleNamespace(), AdmissionController(), 8, 4, 1000, lambda row: None)
    request = RequestState([])
    request.pending.append(Segment(Prompt((), 3.0), EncodedVoice(""), (0, 0), 0, trims_silence=True))
    scheduler.add(request)
    scheduler.update_admission(throughput=100, now=0)
    (sequence,) = scheduler.assign_rows(lambda _: True, now=0)
    scheduler.postprocess(sequence, SegmentOutput(np.zeros(400, np.float32)), now=0)
    assert request.outputs.empty() and request.underrun_deadline is None
    scheduler.postprocess(sequence, SegmentOutput(np.ones(95, np.float32)), now=0)
    assert request.underrun_deadline == 0.1
