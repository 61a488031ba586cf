import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tts.audio.onset import SilenceTrimmer

RATE = 24_000


def noise(seconds, dbfs):
    samples = np.random.default_rng(0).standard_normal(round(seconds * RATE), np.float32)
    return samples * np.float32(10 ** (dbfs / 20))


def trim(samples, chunk=1920, speech_rms=None):
    trimmer, starts = SilenceTrimmer(RATE, speech_rms), range(0, len(samples), chunk)
    return np.concatenate([trimmer.push(samples[at : at + chunk], at == starts[-1]) for at in starts])


@given(st.floats(0.02, 0.9), st.integers(50, 5000))
def test_silence_is_cut_to_a_few_milliseconds_and_a_soft_onset_is_kept(seconds, chunk):
    speech = np.concatenate([noise(0.15, -60), noise(0.3, -70), noise(0.3, -20)])
    samples = np.concatenate([noise(seconds, -70), speech])
    trimmed = trim(samples, chunk)
    assert 0 < len(trimmed) - len(speech) <= 0.01 * RATE and np.array_equal(trimmed[-len(speech) :], speech)
    assert np.array_equal(trimmed, trim(samples, len(samples)))


def test_threshold_follows_a_quiet_voice():
    samples = np.concatenate([noise(0.2, -90), noise(0.1, -68), noise(0.3, -40)])
    assert len(trim(samples, speech_rms=0.01)) / RATE == pytest.approx(0.405)


def test_sound_is_returned_with_its_own_chunk():
    trimmer = SilenceTrimmer(RATE)
    assert len(trimmer.push(noise(0.08, -80))) == 0
    assert len(trimmer.push(noise(0.08, -20))) / RATE == pytest.approx(0.085)


@pytest.mark.parametrize(("seconds", "dbfs", "kept"), [(0.5, -50, 0.5), (0.5, -90, 0.5), (3, -90, 2.005)])
def test_noise_and_endless_silence(seconds, dbfs, kept):
    assert len(trim(noise(seconds, dbfs))) / RATE == pytest.approx(kept)
