import numpy as np
import pytest
from audio_signals import RATE, cut_at_random, decibels, syllables, tone

from tts.audio.level import Fader, Leveller, active_rms
from tts.audio.pcm import silence


def hiss(seconds, rms, seed=0):
    return np.random.default_rng(seed).normal(0, rms, round(seconds * RATE)).astype(np.float32)


def loudness(samples):
    return decibels(active_rms(samples, RATE))


def faded(chunks):
    fader = Fader(RATE)
    return np.concatenate([fader.push(chunk, last=index == len(chunks) - 1) for index, chunk in enumerate(chunks)])


def test_active_rms_excludes_pauses():
    assert active_rms(np.concatenate([tone(1), hiss(5, 0.003)]), RATE) == pytest.approx(0.3 / 2**0.5, rel=0.02)
    assert active_rms(silence(1, RATE), RATE) == active_rms(silence(0, RATE), RATE) == 0


@pytest.mark.parametrize("rms", [0.01, 0.04, 0.1, 0.3])
def test_gain_settles_without_pumping(rms):
    speech = syllables(5, rms)
    output = Leveller(RATE).push(speech)
    assert loudness(output[RATE : 2 * RATE]) == pytest.approx(-20, abs=1)
    settled = (np.abs(speech) > rms / 10) & (np.arange(len(speech)) > 2 * RATE)
    assert np.ptp(decibels(output[settled] / speech[settled])) < 1


def test_expected_rms_sets_initial_gain():
    speech = syllables(0.03, 0.025)
    np.testing.assert_allclose(Leveller(RATE, 0.025).push(speech), 4 * speech, atol=1e-6)


def test_gain_falls_for_louder_segment():
    leveller = Leveller(RATE, 0.03)
    leveller.push(syllables(3, 0.03))
    assert loudness(leveller.push(syllables(4, 0.09))[2 * RATE :]) == pytest.approx(-20, abs=1)


def test_silence_does_not_raise_the_gain():
    leveller = Leveller(RATE)
    np.testing.assert_array_equal(leveller.push(hiss(5, 0.001)), hiss(5, 0.001))
    leveller.push(syllables(2, 0.1))
    assert decibels(leveller.push(hiss(30, 0.003))[-RATE:].std() / 0.003) == pytest.approx(0, abs=1)


def test_gain_is_continuous():
    output = Leveller(RATE).push(np.full(2 * RATE, 0.01, np.float32))
    assert output[-1] == pytest.approx(0.1, rel=0.01)
    assert np.abs(np.diff(decibels(output))).max() < 0.01


def test_peaks_are_soft_limited():
    output = Leveller(RATE, 0.05).push(tone(0.02, peak=0.6))
    assert 0.9 < np.abs(output).max() < 1
    assert np.all(np.diff(output[:27]) > 0)
    assert np.abs(Leveller(RATE, 0.01).push(tone(1, peak=5))).max() < 1


@pytest.mark.parametrize("expected_rms", [None, 0.04])
@pytest.mark.parametrize("seed", range(10))
def test_levelling_ignores_chunking_and_rounding_noise(seed, expected_rms):
    swell = hiss(2, 1, seed) * np.geomspace(1e-4, 0.3, 2 * RATE, dtype=np.float32)  # crosses every threshold
    speech = np.concatenate([swell, swell[::-1], syllables(1)])
    whole = Leveller(RATE, expected_rms).push(speech)
    pieces = list(map(Leveller(RATE, expected_rms).push, cut_at_random(speech, seed)))
    assert list(map(len, pieces)) == list(map(len, cut_at_random(speech, seed)))
    np.testing.assert_allclose(np.concatenate(pieces), whole, rtol=0, atol=1e-6)
    np.testing.assert_allclose(Leveller(RATE, expected_rms).push(speech + hiss(5, 1e-7, 99)), whole, rtol=0, atol=2e-5)


def test_fades_start_and_end_at_zero():
    segment = np.ones(1000, np.float32)
    output = faded([segment])
    assert output[0] == output[-1] == 0
    assert np.abs(np.diff(output)).max() < 0.02
    assert np.all(output[120:-120] == 1)
    assert np.all(segment == 1)
    assert len(Fader(RATE).push(segment, last=False)) == 1000 - 120


@pytest.mark.parametrize("length", [0, 1, 50, 120, 200, 2000])
@pytest.mark.parametrize("seed", range(3))
def test_fading_ignores_chunking(length, seed):
    segment = hiss(1, 0.1)[:length]
    assert len(faded([segment])) == length
    np.testing.assert_array_equal(faded(cut_at_random(segment, seed)), faded([segment]))
