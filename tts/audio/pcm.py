"""The sample type that the whole package shares."""

from typing import TypeAlias

import numpy as np
import soxr
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]  # mono, full scale at 1.0


def to_pcm16(samples: Samples) -> bytes:
    """Signed 16-bit little-endian samples. Values past full scale are clipped and NaN becomes silence."""
    scaled = np.rint(np.clip(samples, -1.0, 1.0) * 32767)
    scaled[np.isnan(scaled)] = 0
    return scaled.astype("<i2").tobytes()


def silence(seconds: float, rate: int) -> Samples:
    return np.zeros(round(seconds * rate), np.float32)


class Resampler:
    """Gives the same samples however the input is cut. Equal rates pass through with no delay."""

    def __init__(self, source_rate: int, rate: int, channels: int = 1) -> None:
        self._stream = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, channels)

    def push(self, samples: Samples, last: bool = False) -> Samples:
        samples = np.ascontiguousarray(samples, np.float32)
        return samples if self._stream is None else self._stream.resample_chunk(samples, last)
