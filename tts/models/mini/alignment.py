"""The monotonic alignment between the text and the audio frames.

Each phoneme has two alignment states, as in a left-to-right HMM: the phoneme itself, and the transition to the next
one. A cursor stays in its state or advances by one at each frame, so no word can be skipped or repeated.
A timing token has one bit for each frame of a step, and the bit is set if the cursor advances at that frame.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tts.models.mini.config import FRAMES_PER_STEP, MAX_STAY, STATES_PER_PHONEME

# Added to the logit of each quantile. Durations are skewed, so at the median the speech is faster than the teacher's.
DURATION_BIAS = 0.5


class Cursor:
    """Describes the next step: its `timing` token, and the alignment state of each of its frames in `states`."""

    def __init__(self, length: int) -> None:
        self.length = length  # The number of states in the text.
        self.starts = [0]  # The frame at which each state began. The entry after the last state is the end.
        self.frames = 0
        self.move(0)

    @property
    def finished(self) -> bool:
        return self.states[0] >= self.length

    @property
    def stay(self) -> int:
        """The number of frames that the cursor spent in its state before the step's last frame."""
        return self.frames - 1 - self.starts[-1]

    @property
    def phoneme_starts(self) -> list[int]:
        """The frame at which each phoneme so far began, and finally the end. A phoneme begins with its transition."""
        return [0, *self.starts[1::STATES_PER_PHONEME]]

    def move(self, timing: int) -> None:
        """Plan the next step from a timing token."""
        self.timing = 0
        self.states: list[int] = []
        for bit in range(FRAMES_PER_STEP):
            self.frames += 1
            if len(self.starts) <= self.length and (timing >> bit & 1 or self.stay >= MAX_STAY):
                self.starts.append(self.frames - 1)
                self.timing |= 1 << bit
            self.states.append(len(self.starts) - 1)


class DurationSampler:
    """Chooses timing tokens by inverse transform sampling of each state's duration.

    The most likely token is nearly always to stay, so greedy decoding is too slow. Sampling each token freely sometimes
    cuts a sound short. Here, each state draws one quantile near the median, and lasts until its probability of having
    lasted this long falls below that quantile.

    Args:
        rng: The source of the quantiles.
        spread: With no bias, 0 gives every state its median duration, and 1 gives the predicted distribution.
        bias: Makes every state longer.
    """

    def __init__(self, rng: np.random.Generator, spread: float, bias: float = DURATION_BIAS) -> None:
        self._rng, self._spread, self._bias = rng, spread, bias
        self._begin_state()

    def sample(self, logits: NDArray[np.float32]) -> int:
        weights, timing = np.exp(logits - logits.max(), dtype=np.float64).tolist(), 0
        for bit in range(FRAMES_PER_STEP):
            stays, moves = weights[::2], weights[1::2]
            self._survival *= sum(stays) / sum(weights)
            if self._survival > self._quantile:
                weights = stays
            else:
                weights, timing = moves, timing | 1 << bit
                self._begin_state()
        return timing

    def _begin_state(self) -> None:
        self._survival = 1.0
        self._quantile = 1 / (1 + math.exp(self._bias + self._spread * self._rng.logistic()))
