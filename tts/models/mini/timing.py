"""Chooses timing tokens, so that a place lasts about as long as the network most expects.

The likeliest token is nearly always to stay, so a greedy choice lingers. A free draw now and then cuts a sound short.
Here each place draws a quantile of its length, near the median, and the cursor moves on when that is reached.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tts.models.mini.config import FRAMES_PER_STEP

LATE = 0.5  # a logit. Lengths are skewed, so at the very median the speech is faster than the teacher's


class Timing:
    def __init__(self, random: np.random.Generator, spread: float, late: float = LATE) -> None:
        """With no `late`, a `spread` of 0 makes every length the median, and 1 lets them vary as predicted."""
        self._random, self._spread, self._late = random, spread, late
        self._begin_place()

    def choose(self, logits: NDArray[np.float32]) -> int:
        chances, timing = np.exp(logits - logits.max(), dtype=np.float64).tolist(), 0
        for bit in range(FRAMES_PER_STEP):
            stays, moves = chances[::2], chances[1::2]
            self._chance_of_staying *= sum(stays) / sum(chances)
            if self._chance_of_staying > self._quantile:
                chances = stays
            else:
                chances, timing = moves, timing | 1 << bit
                self._begin_place()
        return timing

    def _begin_place(self) -> None:
        self._chance_of_staying = 1.0
        self._quantile = 1 / (1 + math.exp(self._late + self._spread * self._random.logistic()))
