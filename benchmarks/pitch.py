"""How far a voice's pitch moves. The opinion score hears roughness, but not a dull reading."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchmarks.scoring import SCORING_RATE
from tts.audio.pcm import Samples

MIN_PERIOD, MAX_PERIOD = SCORING_RATE // 500, SCORING_RATE // 60  # periods, in samples
YIN_WINDOW, YIN_HOP = 2 * MAX_PERIOD, SCORING_RATE // 100
YIN_THRESHOLD = 0.15
MIN_RELATIVE_POWER = 0.01  # of the loudest frame's power


def pitches(clip: Samples) -> NDArray[np.float64]:
    """In Hz, for each voiced 10 ms, by YIN (de Cheveigné and Kawahara, 2002)."""
    frames = sliding_window_view(clip.astype(np.float64), YIN_WINDOW + MAX_PERIOD)[::YIN_HOP]
    power = np.square(frames).sum(1)
    frames = frames[power > MIN_RELATIVE_POWER * power.max()]
    shifted = sliding_window_view(frames, YIN_WINDOW, axis=1)  # [frame, lag, WINDOW]
    energy = np.einsum("flw,flw->fl", shifted, shifted)
    difference = (energy[:, :1] + energy - 2 * np.einsum("flw,fw->fl", shifted, shifted[:, 0]))[:, 1:]
    lags = np.arange(1, MAX_PERIOD + 1)
    relative = difference * lags / np.maximum(difference.cumsum(1), 1e-12)
    dips = (relative[:, :-1] < YIN_THRESHOLD) & (relative[:, :-1] <= relative[:, 1:]) & (lags[:-1] >= MIN_PERIOD)
    return SCORING_RATE / lags[dips.argmax(1)[dips.any(1)]]


def pitch_range(clip: Samples) -> float:
    """Semitones from the 5th percentile to the 95th, or 0 where nothing is voiced."""
    if not len(voiced := pitches(clip)):
        return 0.0
    low, high = np.percentile(voiced, [5, 95])
    return float(12 * np.log2(high / low))
