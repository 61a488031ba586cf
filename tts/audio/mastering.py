"""Sets the loudness of finished speech, and limits its peaks, with FFmpeg's filters.

Unlike `level`, this applies one gain to all the audio. So the audio is first measured, and waits in a temporary file.
"""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tts.audio.filters import Filter, FilterChain
from tts.audio.pcm import Samples
from tts.files import explain_write_errors

BLOCK_BYTES = 2**18
OVERSAMPLING = 4  # The limiter must see the peaks between the samples too.
TOLERANCE_DB = 0.2
MAX_CORRECTIONS = 4  # The limiter lowers the loudness, so the gain is corrected for that.
MAX_GAIN_DB = 24.0
SILENCE_DB = -60.0

# Each meter is a filter, and the key under which it reports the level so far.
LUFS_METER = ("ebur128", "metadata=1:framelog=quiet"), "lavfi.r128.I"
RMS_METER = ("astats", "metadata=1:measure_perchannel=none:measure_overall=RMS_level"), "lavfi.astats.Overall.RMS_level"


@dataclass(frozen=True)
class Mastering:
    peak: float  # The limit of the true peak, in dBFS.
    loudness: float | None = None  # The integrated loudness in LUFS (EBU R 128). None keeps the level.
    is_rms: bool = False  # The loudness is the plain RMS of the whole audio, in dBFS.
    room_tone: float | None = None  # The RMS of a constant noise that replaces digital silence, in dBFS.

    def apply(
        self, chunks: Iterable[Samples], rate: int, folder: Path, report_level: Callable[[float], None]
    ) -> Iterator[Samples]:
        """Yield the mastered audio, which has the same length.

        `folder` holds the temporary file. If the loudness is out of reach, `report_level` gets the one reached.
        """
        if self.loudness is None:
            yield from self._output(chunks, rate, 0.0)
            return
        with explain_write_errors(folder), tempfile.TemporaryFile(dir=folder) as spool:
            for samples in chunks:
                spool.write(samples.astype(np.float32).tobytes())

            def blocks() -> Iterator[Samples]:
                spool.seek(0)
                return (np.frombuffer(data, np.float32) for data in iter(partial(spool.read, BLOCK_BYTES), b""))

            gain, level = 0.0, self._measure(blocks(), rate, [])
            for _ in range(MAX_CORRECTIONS if level > SILENCE_DB else 0):
                gain = min(gain + self.loudness - level, MAX_GAIN_DB)
                level = self._measure(blocks(), rate, self._filters(rate, gain))
                if abs(level - self.loudness) <= TOLERANCE_DB:
                    break
            if abs(level - self.loudness) > 5 * TOLERANCE_DB:
                report_level(level)
            yield from self._output(blocks(), rate, gain)

    def _filters(self, rate: int, gain: float) -> list[Filter]:
        limiter = f"limit={10 ** (self.peak / 20)}:level=false:latency=true"
        resampler = ("aresample", str(OVERSAMPLING * rate))
        return [("volume", f"{gain:.3f}dB"), resampler, ("alimiter", limiter), ("aresample", str(rate))]

    def _measure(self, blocks: Iterable[Samples], rate: int, filters: list[Filter]) -> float:
        meter, key = RMS_METER if self.is_rms else LUFS_METER
        chain = FilterChain([*filters, meter], rate)
        for samples in blocks:
            chain.push([samples])
        chain.finish()
        return float(chain.metadata.get(key, -math.inf))

    def _output(self, blocks: Iterable[Samples], rate: int, gain: float) -> Iterator[Samples]:
        chain, noise = FilterChain(self._filters(rate, gain), rate), np.random.default_rng(0)
        noise_level = 0.0 if self.room_tone is None else 10 ** (self.room_tone / 20)

        def with_room_tone(samples: Samples) -> Samples:
            return samples + np.float32(noise_level) * noise.standard_normal(len(samples), np.float32)

        for samples in blocks:
            yield with_room_tone(chain.push([samples]))
        yield with_room_tone(chain.finish())
