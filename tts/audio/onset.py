"""Finds where speech begins, and removes the silence before it."""

import numpy as np

from tts.audio.level import FADE_SECONDS
from tts.audio.pcm import Samples

# Relative to the voice's RMS. The softest sounds, such as "f" and "h", are about 20 to 30 dB below it. A model whose
# background noise exceeds this threshold is not trimmed at all, because noise cannot be told from such a sound.
SILENCE_RATIO = 10 ** (-36 / 20)
ASSUMED_SPEECH_RMS = 0.05  # -26 dBFS. It is on the quiet side, so that a voice of unknown loudness is not clipped.
MAX_TRIMMED_SECONDS = 1.0


def find_onset(samples: Samples, rate: int, speech_rms: float = ASSUMED_SPEECH_RMS) -> int | None:
    """Return the start of the first block of `FADE_SECONDS` that is not silent. An incomplete block is ignored."""
    size = round(FADE_SECONDS * rate)
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    loud = np.flatnonzero(np.square(blocks).mean(1) > (SILENCE_RATIO * speech_rms) ** 2)
    return int(loud[0]) * size if len(loud) else None


class SilenceTrimmer:
    """Removes the leading silence of a stream, except for one block to fade in over. It is not thread-safe.

    The result does not depend on the chunk boundaries, and no sound is delayed by more than that block.

    Args:
        rate: The sample rate.
        speech_rms: The voice's usual RMS, if it is known.

    Attributes:
        trimmed: The number of samples that were removed. It is final once `push` has returned any.
    """

    def __init__(self, rate: int, speech_rms: float | None = None) -> None:
        self._rate, self._speech_rms = rate, min(speech_rms or ASSUMED_SPEECH_RMS, ASSUMED_SPEECH_RMS)
        self._held: Samples | None = np.zeros(0, np.float32)  # None once the speech has begun.
        self.trimmed = 0

    def push(self, samples: Samples, last: bool = False) -> Samples:
        """Take the next samples, and return those to play. There are none until the speech has begun."""
        if self._held is None:
            return samples
        self._held = held = np.concatenate([self._held, samples])
        limit = round(MAX_TRIMMED_SECONDS * self._rate)
        if (onset := find_onset(held[:limit], self._rate, self._speech_rms)) is None:
            if len(held) < limit and not last:
                return held[:0]
            onset = limit if len(held) >= limit else 0  # A short stream that is all silence stays whole.
        self._held, self.trimmed = None, max(0, onset - round(FADE_SECONDS * self._rate))
        return held[self.trimmed :]
