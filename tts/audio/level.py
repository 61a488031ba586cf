"""Normalizes the loudness of speech, and fades the edges of segments to prevent clicks."""

import math

import numpy as np

from tts.audio.pcm import Samples

TARGET_RMS = 0.1  # -20 dBFS
MAX_GAIN_DB = 24.0
BLOCK_SECONDS = 0.04
AVERAGING_SECONDS = 1.5  # With a much shorter window, the gain would follow single words.
WARM_UP_SECONDS = 0.5  # With no expected level, the gain is phased in over this much speech.
MAX_SLEW_DB_PER_SECOND = 40.0
SILENCE_POWER = 10 ** (-56 / 10)
PAUSE_RATIO = 10 ** (-26 / 10)  # Blocks this far below the speech level are breaths or room noise.
KNEE = 0.7
CEILING = 0.98
FADE_SECONDS = 0.005


def active_rms(samples: Samples, rate: int) -> float:
    """Return the RMS of the speech without its pauses, as `Leveller` measures it. Silence gives 0."""
    blocks = np.array_split(samples, max(1, round(len(samples) / (BLOCK_SECONDS * rate))))
    powers = [float(np.dot(block, block)) / max(1, len(block)) for block in blocks]
    level = 0.0
    for _ in range(2):  # The second pass detects pauses relative to the level from the first.
        weights = [_speech_activity(power, level) for power in powers]
        if not any(weights):
            return 0.0
        level = float(np.average(powers, weights=weights))
    return math.sqrt(level)


class Leveller:
    """Automatic gain control that brings one voice to `TARGET_RMS` without adding latency. Not thread-safe.

    Each block's gain depends only on earlier blocks, which are counted from the start of the stream. The output
    therefore does not depend on chunk boundaries. The gain is a continuous function of the input, so rounding errors
    cannot make it jump.

    Args:
        rate: The sample rate.
        expected_rms: The voice's usual `active_rms`, if it is known. It sets the initial gain.
    """

    def __init__(self, rate: int, expected_rms: float | None = None) -> None:
        size = round(BLOCK_SECONDS * rate)
        self._block = np.zeros(size, np.float32)
        self._ramp = np.arange(size, dtype=np.float32) / size
        self._filled = 0
        self._level = expected_rms**2 if expected_rms else 0.0  # The running mean power of the speech.
        self._speech_seconds = AVERAGING_SECONDS if expected_rms else 0.0  # The weight of that mean.
        self._gain_db = self._target_gain_db()
        self._gain_from = self._gain_to = 10 ** (self._gain_db / 20)

    def push(self, samples: Samples) -> Samples:
        """Return the samples with the gain applied. The gain is interpolated linearly within each block."""
        output = np.empty(len(samples), np.float32)
        done = 0
        while done < len(samples):
            count = min(len(samples) - done, len(self._block) - self._filled)
            in_block = slice(self._filled, self._filled + count)
            self._block[in_block] = samples[done : done + count]
            np.multiply(self._ramp[in_block], self._gain_to - self._gain_from, out=output[done : done + count])
            output[done : done + count] += self._gain_from
            done += count
            self._filled += count
            if self._filled == len(self._block):
                self._end_block()
        output *= samples
        return _soft_limit(output)

    def _end_block(self) -> None:
        """Update the level estimate, and choose the gain that the next block ramps to."""
        self._filled = 0
        power = float(np.dot(self._block, self._block)) / len(self._block)
        seconds = BLOCK_SECONDS * _speech_activity(power, self._level)
        if seconds > 0:
            self._speech_seconds = min(self._speech_seconds + seconds, AVERAGING_SECONDS)
            self._level += (power - self._level) * seconds / self._speech_seconds
        max_step = MAX_SLEW_DB_PER_SECOND * BLOCK_SECONDS
        self._gain_db += min(max(self._target_gain_db() - self._gain_db, -max_step), max_step)
        self._gain_from, self._gain_to = self._gain_to, 10 ** (self._gain_db / 20)

    def _target_gain_db(self) -> float:
        shortfall = 10 * math.log10(TARGET_RMS**2 / max(self._level, SILENCE_POWER))
        return min(shortfall, MAX_GAIN_DB) * min(self._speech_seconds / WARM_UP_SECONDS, 1.0)


class Fader:
    """Fades one segment in and out, so that it starts and ends at zero. The latency is the length of the fade."""

    def __init__(self, rate: int) -> None:
        size = round(FADE_SECONDS * rate)
        self._fade_in = (np.sin(np.linspace(0, np.pi / 2, size, endpoint=False)) ** 2).astype(np.float32)
        self._fade_in_left = self._fade_in
        self._tail = np.zeros(0, np.float32)

    def push(self, samples: Samples, last: bool = False) -> Samples:
        output = np.concatenate([self._tail, samples], dtype=np.float32)
        fade_in, self._fade_in_left = self._fade_in_left[: len(samples)], self._fade_in_left[len(samples) :]
        output[len(self._tail) :][: len(fade_in)] *= fade_in
        edge = max(0, len(output) - len(self._fade_in))
        if last:
            output[edge:] *= self._fade_in[: len(output) - edge][::-1]
            edge = len(output)
        self._tail = output[edge:]
        return output[:edge]


def _speech_activity(power: float, level: float) -> float:
    """Return a block's weight as speech: 0 up to the threshold, rising to 1 at 6 dB above it."""
    threshold = max(SILENCE_POWER, PAUSE_RATIO * level)
    return min((power / threshold - 1) / 3, 1.0) if threshold < power < math.inf else 0.0


def _soft_limit(samples: Samples) -> Samples:
    """Compress peaks above `KNEE` towards `CEILING`, in place. The gain has no look-ahead, so peaks can occur."""
    peaks = np.abs(samples) > KNEE
    if peaks.any():
        headroom = CEILING - KNEE
        loud = samples[peaks]
        samples[peaks] = np.copysign(KNEE + headroom * np.tanh((np.abs(loud) - KNEE) / headroom), loud)
    return samples
