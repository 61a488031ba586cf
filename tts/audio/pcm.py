"""Defines the shared sample type, and converts samples to 16-bit PCM or to another sample rate."""

from typing import TypeAlias

import numpy as np
import soxr
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]  # Mono, with full scale at 1.0.


def to_pcm16(samples: Samples) -> bytes:
    """Return signed 16-bit little-endian PCM. Values beyond full scale are clipped, and NaN becomes silence."""
    scaled = np.rint(np.clip(samples, -1.0, 1.0) * 32767)
    scaled[np.isnan(scaled)] = 0
    return scaled.astype("<i2").tobytes()


def silence(seconds: float, rate: int) -> Samples:
    return np.zeros(round(seconds * rate), np.float32)


class Resampler:
    """Resamples one stream. The output does not depend on chunk boundaries, and equal rates add no delay."""

    def __init__(self, source_rate: int, rate: int, channels: int = 1) -> None:
        self._stream = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, channels)

    def push(self, samples: Samples, last: bool = False) -> Samples:
        """Return the output that is ready. Set `last` on the final call to flush the filter."""
        samples = np.ascontiguousarray(samples, np.float32)
        return samples if self._stream is None else self._stream.resample_chunk(samples, last)
