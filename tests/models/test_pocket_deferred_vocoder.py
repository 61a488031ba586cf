"""Pocket on our kernels, where the vocoder's work is put off and used pages are not cleared."""

import numpy as np
import pytest
import torch

from benchmarks.texts import SENTENCES
from tts.backends.device import open_backend
from tts.models.segments import Phase, Segment
from tts.settings import Settings


@pytest.fixture
def runner(tiny):
    network = open_backend("cpu", "exact", Settings.from_env().cache_dir).optimized_layers(tiny.runtime.network)
    with torch.inference_mode():
        yield tiny.model.create_runner(network, 2)


def begin(runner, tiny, row):
    runner.allocate(row, Segment(tiny.model.tokenize(SENTENCES[row]), tiny.runtime.basic_voice, (0, row), 0.3))
    while runner.phase(row) is not Phase.DECODE:
        runner.execute(runner.phase(row), [row])


def speak(runner, row, has_time):
    steps = [runner.decode([row], lambda: has_time)]
    while row not in steps[-1] or not steps[-1][row].last:
        steps.append(runner.decode([row], lambda: has_time))
    runner.release(row)
    assert all(set(step) <= {row} for step in steps)
    return np.concatenate([step[row].samples for step in steps if step]), steps


def test_deferred_vocoder_gives_same_audio(runner, tiny):
    begin(runner, tiny, 0)
    expected, prompt = speak(runner, 0, has_time=False)
    begin(runner, tiny, 0)
    got, late = speak(runner, 0, has_time=True)
    assert all(prompt) and not late[0] and all(late[1:])
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_released_row_does_not_affect_next(runner, tiny):
    begin(runner, tiny, 0)
    expected, _ = speak(runner, 0, has_time=False)
    begin(runner, tiny, 0)
    runner.states[0].previous = np.full(32, np.nan, np.float32)
    for _ in range(3):
        runner.decode([0], lambda: True)
    runner.release(0)
    begin(runner, tiny, 0)
    assert np.array_equal(speak(runner, 0, has_time=False)[0], expected)


def test_deferred_audio_returns_with_other_row(runner, tiny):
    begin(runner, tiny, 0), begin(runner, tiny, 1)
    assert not runner.decode([0], lambda: True)
    assert set(runner.decode([1], lambda: False)) == {0, 1}


def test_deferred_audio_survives_vocoder_fault(runner, tiny, monkeypatch):
    begin(runner, tiny, 0)
    expected, _ = speak(runner, 0, has_time=False)
    begin(runner, tiny, 0), begin(runner, tiny, 1)
    assert not runner.decode([0], lambda: True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(runner.executor.network, "vocode", lambda *_: 1 / 0)
        runner.decode([1], lambda: True)
    runner.release(1)
    np.testing.assert_allclose(speak(runner, 0, has_time=True)[0], expected, atol=1e-5)
