"""Pocket on our kernels, where the vocoder's work is put off and used pages are not cleared."""

import numpy as np
import pytest
import torch

from benchmarks.texts import SENTENCES
from tts.backends.device import open_backend
from tts.models.segments import Phase, Segment
from tts.settings import Settings


@pytest.fixture
def batch(tiny):
    network = open_backend("cpu", "exact", Settings.from_env().cache_dir).optimized_layers(tiny.runtime.network)
    with torch.inference_mode():
        yield tiny.model.create_runner(network, 2)


def begin(batch, tiny, row):
    batch.allocate(row, Segment(tiny.model.tokenize(SENTENCES[row]), tiny.runtime.default_voice, (0, row), 0.3))
    while batch.phase(row) is not Phase.DECODE:
        batch.execute(batch.phase(row), [row])


def speak(batch, row, has_time):
    steps = [batch.decode([row], lambda: has_time)]
    while row not in steps[-1] or not steps[-1][row].last:
        steps.append(batch.decode([row], lambda: has_time))
    batch.release(row)
    assert all(set(step) <= {row} for step in steps)
    return np.concatenate([step[row].samples for step in steps if step]), steps


def test_with_time_in_hand_audio_comes_a_step_later_and_is_the_same(batch, tiny):
    begin(batch, tiny, 0)
    expected, prompt = speak(batch, 0, has_time=False)
    begin(batch, tiny, 0)
    got, late = speak(batch, 0, has_time=True)
    assert all(prompt) and not late[0] and all(late[1:])
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_row_that_leaves_with_work_put_off_or_with_values_that_are_not_numbers_harms_no_later_one(batch, tiny):
    begin(batch, tiny, 0)
    expected, _ = speak(batch, 0, has_time=False)
    begin(batch, tiny, 0)
    batch.states[0].previous = np.full(32, np.nan, np.float32)
    for _ in range(3):
        batch.decode([0], lambda: True)
    batch.release(0)
    begin(batch, tiny, 0)
    assert np.array_equal(speak(batch, 0, has_time=False)[0], expected)


def test_audio_that_was_kept_back_comes_with_the_step_of_another_row(batch, tiny):
    begin(batch, tiny, 0), begin(batch, tiny, 1)
    assert not batch.decode([0], lambda: True)
    assert set(batch.decode([1], lambda: False)) == {0, 1}


def test_deferred_audio_survives_a_vocoder_fault_in_the_step_of_another_row(batch, tiny, monkeypatch):
    begin(batch, tiny, 0)
    expected, _ = speak(batch, 0, has_time=False)
    begin(batch, tiny, 0), begin(batch, tiny, 1)
    assert not batch.decode([0], lambda: True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(batch.executor.network, "vocode", lambda *_: 1 / 0)
        batch.decode([1], lambda: True)
    batch.release(1)
    np.testing.assert_allclose(speak(batch, 0, has_time=True)[0], expected, atol=1e-5)
