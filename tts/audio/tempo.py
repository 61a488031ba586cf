"""Changes the speed of speech without changing its pitch, using FFmpeg's atempo filter."""

import math

import numpy as np

from tts.audio.filters import FilterChain
from tts.audio.pcm import Samples, silence

MIN_SPEED = 0.25
MAX_SPEED = 4.0
FRAME_SECONDS = 0.02  # The filter delays its output by one input frame, so frames are kept short.
FLUSH_SECONDS = 0.5  # This exceeds the filter's window at any speed.


class Tempo:
    """Time-stretches one stream. Not thread-safe.

    The output is `1 / speed` times as long as the input, or slightly longer if that would cut off sound.
    """

    def __init__(self, speed: float, rate: int) -> None:
        self._speed = float(speed)
        self._rate = rate
        # One stage cannot go below 0.5, and above 2 it skips sound instead of blending it.
        stages = [self._speed] if 0.5 <= speed <= 2 else [math.sqrt(speed)] * 2
        self._chain = None if speed == 1 else FilterChain([("atempo", repr(stage)) for stage in stages], rate)
        self._output_samples = 0

    def push(self, samples: Samples) -> Samples:
        """Return the output that is ready."""
        if self._chain is None or len(samples) == 0:
            return samples
        step = round(FRAME_SECONDS * self._rate)
        output = self._chain.push(samples[start : start + step] for start in range(0, len(samples), step))
        self._output_samples += len(output)
        return output

    def finish(self) -> Samples:
        """End the stream, and return the remaining output."""
        if self._chain is None:
            return silence(0, self._rate)
        remaining = round(self._chain.input_samples / self._speed) - self._output_samples
        # The filter's own flush drops up to a window of sound, so flush it with silence and then trim the silence.
        tail = self.push(silence(FLUSH_SECONDS, self._rate))
        self._chain = None
        return tail[: max(remaining, len(np.trim_zeros(tail, "b")))]
