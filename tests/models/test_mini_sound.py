"""A small `benchmarks.sound`. Word error rate does not hear a rough or a flat voice."""

import numpy as np
import pytest

from benchmarks.scoring import SCORING_RATE, MosPredictor, pitch_range, pitches
from benchmarks.sound import measure_quality, piper_speaker, shiftvoice_speaker
from benchmarks.texts import PASSAGES

MARGIN = 0.25  # wider than the benchmark's target, since these are only three passages


@pytest.fixture(scope="module")
def opinion():
    return MosPredictor()


@pytest.mark.parametrize("voice", ["ljspeech", "john"])
def test_mos_is_close_to_teacher(mini, opinion, voice):
    ours, piper = (
        measure_quality(opinion, speak, PASSAGES[:3])
        for speak in (shiftvoice_speaker(mini, voice), piper_speaker(f"en_US-{voice}-medium"))
    )
    assert ours.mos > piper.mos - MARGIN and ours.worst_difference(piper) > -0.5
    assert ours.pitch_range == pytest.approx(piper.pitch_range, rel=MARGIN)


def test_mos_falls_for_rough_voice(mini, opinion):
    clip = shiftvoice_speaker(mini, "ljspeech")(PASSAGES[0], 0)[: 7 * SCORING_RATE]
    flutter = 1 + 0.5 * np.sin(2 * np.pi * 70 * np.arange(len(clip), dtype=np.float32) / SCORING_RATE)
    assert opinion.score(clip * flutter) < opinion.score(clip) - 2 * MARGIN


@pytest.mark.parametrize(("low", "octaves"), [(90, 0), (90, 1), (200, 0.5)])
def test_pitch_tracker_follows_glide(low, octaves):
    phase = 2 * np.pi * np.cumsum(low * 2 ** np.linspace(0, octaves, 2 * SCORING_RATE)) / SCORING_RATE
    clip = np.pad(np.sin(phase) + 1.5 * np.sin(2 * phase) + np.sin(3 * phase), SCORING_RATE // 2).astype(np.float32)
    assert np.median(pitches(clip)) == pytest.approx(low * 2 ** (octaves / 2), rel=0.02)
    assert pitch_range(clip) == pytest.approx(0.9 * 12 * octaves, abs=0.4)


def test_noise_has_no_pitch():
    assert pitch_range(np.random.default_rng(0).standard_normal(SCORING_RATE, np.float32)) == 0
