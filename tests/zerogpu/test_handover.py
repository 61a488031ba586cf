"""The moments that a real worker cannot be made to hit on cue. `test_zerogpu.py` has the same cases in the large."""

import threading

import numpy as np
import pytest

from tts.compilation.manager import Stage
from tts.engine.request import RequestState
from tts.errors import BusyError, InputError, SynthesisError
from tts.models.base import Cost
from tts.models.segments import EncodedVoice, Prompt, Segment, SegmentOutput
from tts.zerogpu import driver
from tts.zerogpu.durations import DurationEstimator
from tts.zerogpu.messages import GpuTiming

SEGMENTS = [Segment(Prompt((), 5.0), EncodedVoice("any"), (0, index), 0.0) for index in range(4)]
CPU, GPU = 0, 1


def pieces(device, segments):
    return [
        SegmentOutput(np.array([device, each.seed[1], half]), bool(half), segment=each)
        for each in segments
        for half in (0, 1)
    ]


def speak(gpu, cpu):
    """The device of each segment, and the kinds of notice."""
    notices = []
    spoken = driver.ZeroGpuDriver("any", gpu, cpu, Stage.EAGER, DurationEstimator(Cost(), 0), notices).run(
        RequestState(SEGMENTS)
    )
    heard = np.array([piece.samples for piece in spoken])
    assert heard[:, 1:].tolist() == [[index, half] for index in range(4) for half in (0, 1)]
    assert heard[::2, 0].tolist() == heard[1::2, 0].tolist()
    return heard[::2, 0].tolist(), [notice.kind for notice in notices]


def cpu(job):
    yield from pieces(CPU, job.segments)


@pytest.mark.parametrize(("made", "devices"), [(8, [CPU, CPU, GPU, GPU]), (6, [CPU, CPU, GPU, CPU]), (3, [CPU] * 4)])
def test_handover_happens_between_segments(made, devices, monkeypatch):
    monkeypatch.setattr(driver, "GPU_WAIT_S", 0)
    warm, answered = threading.Event(), threading.Event()

    def gpu(order):
        warm.wait()
        for piece in pieces(GPU, order.segments)[:made]:
            yield piece
            answered.set()
        raise RuntimeError("aborted")

    def cpu_while_it_warms(job):
        job.segments = list(job.segments)
        if job.segments[0].seed[1] == 1:
            warm.set(), answered.wait()
        yield from cpu(job)

    assert speak(gpu, cpu_while_it_warms) == (devices, ["cpu first"] + ["cpu"] * (made < 8))


@pytest.mark.parametrize(("granted", "devices"), [(2, [GPU] * 4), (1, [GPU, GPU, CPU, CPU]), (0, [CPU] * 4)])
def test_long_text_is_split_over_calls(granted, devices, monkeypatch):
    monkeypatch.setattr(driver, "GPU_WAIT_S", 60)
    monkeypatch.setattr(DurationEstimator, "seconds", lambda self, longest, total: 8 * total)
    asked = []

    def gpu(order):
        asked.append((order.seconds, len(order.segments)))
        if len(asked) > granted:
            raise type("Refusal", (Exception,), {"title": "ZeroGPU quota exceeded"})
        yield from pieces(GPU, order.segments)
        yield GpuTiming(0, 1, is_new_worker=False)

    assert speak(gpu, cpu) == (devices, ["cpu"] * (granted < 2))
    assert asked == [(80, 2)] * min(granted + 1, 2)


def test_next_call_starts_before_underrun(monkeypatch):
    monkeypatch.setattr(driver, "GPU_WAIT_S", 60)
    monkeypatch.setattr(driver, "NEXT_CALL_BUFFER_S", 6)
    monkeypatch.setattr(DurationEstimator, "seconds", lambda self, longest, total: 5 * total)
    calls = []

    class NotedCall(driver.GpuCall):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            calls.append(self)

    monkeypatch.setattr(driver, "GpuCall", NotedCall)

    def gpu(order):
        yield from (*pieces(GPU, order.segments), GpuTiming(0, 1, is_new_worker=False))

    begun = []
    for _ in driver.ZeroGpuDriver("any", gpu, cpu, Stage.EAGER, DurationEstimator(Cost(), 0), []).run(
        RequestState(SEGMENTS)
    ):
        calls[0].wait(60)
        begun.append(len(calls))
    assert begun == [1, 1, 1, 1, 2, 2, 2, 2]  # while the first call's third segment is read


def test_busy_cpu_leaves_work_to_gpu(monkeypatch):
    monkeypatch.setattr(driver, "GPU_WAIT_S", 0)
    asked = threading.Event()

    def gpu(order):
        asked.wait()
        yield from pieces(GPU, order.segments)

    def full(job):
        asked.set()
        raise BusyError("full")
        yield

    assert speak(gpu, full) == ([GPU] * 4, [])


def test_device_never_changes_mid_segment(monkeypatch):
    monkeypatch.setattr(driver, "GPU_WAIT_S", 60)
    with pytest.raises(SynthesisError, match="middle of a sentence"):
        speak(lambda order: (piece for piece in pieces(GPU, order.segments)[:3]), cpu)


def test_missing_cpu_fallback_is_explained():
    def refused(order):
        raise type("Refusal", (Exception,), {"title": "ZeroGPU quota exceeded"})

    with pytest.raises(InputError, match="quota is spent, and it is too slow"):
        speak(refused, "it is too slow")


def test_duration_estimate_adapts():
    light, heavy = DurationEstimator(Cost(), 0), DurationEstimator(Cost(1.0, 0.3), 4 * 10**9)
    assert (light.seconds(5, 500), heavy.seconds(5, 100)) == (45, 42)
    for _ in range(16):
        light.record(SEGMENTS, GpuTiming(start_seconds=1.0, work_seconds=0.1, is_new_worker=True))
    assert light.seconds(5, 500) == 5
    light.record(SEGMENTS, GpuTiming(start_seconds=8.0, work_seconds=20, is_new_worker=True))
    assert light.seconds(5, 500) > 45
