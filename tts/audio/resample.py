"""Changes the sample rate of a stream."""

import numpy as np
import soxr

from tts.audio.pcm import Samples


class Resampler:
    """Gives the same samples however the input is cut. Equal rates pass through with no delay."""

    def __init__(self, source_rate: int, rate: int, channels: int = 1) -> None:
        self._stream = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, channels)

    def push(self, samples: Samples, last: bool = False) -> Samples:
        samples = np.ascontiguousarray(samples, np.float32)
        return samples if self._stream is None else self._stream.resample_chunk(samples, last)
