"""Decodes and validates a voice clip for cloning. The file is treated as untrusted input."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tts.audio.pcm import Resampler, Samples
from tts.errors import InputError
from tts.files import read_bytes

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

MIN_SECONDS = 1
MAX_SECONDS = 30
MAX_BYTES = 50_000_000
# A rate outside this range indicates a damaged header, and resampling could take gigabytes.
MIN_RATE, MAX_RATE = 2_000, 768_000
SILENT_RMS = 10 ** (-70 / 20)
DEMUXERS = "wav,mp3,flac,ogg,mov,matroska"  # The mov demuxer reads m4a, and the matroska demuxer reads webm.
TOO_LARGE = f"The clip is over {MAX_BYTES // 10**6} MB. Cut it to {MAX_SECONDS} seconds or compress it."
FORMAT_ADVICE = "Use a wav, mp3, flac, ogg, m4a or webm recording."


@dataclass(frozen=True)
class Clip:
    """A mono recording of a voice."""

    samples: Samples
    sample_rate: int
    notice: str | None = None  # Tells the user that only part of the recording was kept.
    transcript: str = ""  # The words that are spoken, if they are known.
    commercial: bool = True  # False if a model that is not for commercial use spoke it.


def read_clip(source: bytes | Path, sample_rate: int) -> Clip:
    """Decode the first 30 seconds of a recording. Thread-safe.

    Args:
        source: The file's contents or its path. The format is detected from the contents.
        sample_rate: The rate to resample to.

    Returns:
        The mono clip, with a notice if it was trimmed.

    Raises:
        InputError: The file is unreadable, too large, not audio, too short or silent.
    """
    data = source if isinstance(source, bytes) else read_bytes(source, MAX_BYTES, TOO_LARGE)
    if len(data) > MAX_BYTES:
        raise InputError(TOO_LARGE)
    samples, notice = _decode(data, sample_rate)
    if not np.isfinite(samples).all():
        raise InputError("The clip has samples that are not numbers (NaN or infinity). Export it again as 16-bit wav.")
    if len(samples) < MIN_SECONDS * sample_rate:
        seconds = len(samples) * 100 // sample_rate / 100
        raise InputError(f"The clip is too short: {seconds:g} s. Record {MIN_SECONDS} to {MAX_SECONDS} s of speech.")
    samples = samples / max(1.0, float(np.abs(samples).max()))  # Floating-point files may exceed full scale.
    if samples.std() < SILENT_RMS:
        raise InputError("The clip is silent. Check the microphone and record again.")
    return Clip(samples, sample_rate, notice)


def _decode(data: bytes, rate: int) -> tuple[Samples, str | None]:
    import av

    # The demuxer list excludes playlists. Allowing no protocols blocks any other reference to a file or a URL.
    options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
    try:
        with av.open(io.BytesIO(data), "r", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise InputError(f"The file has no audio track. {FORMAT_ADVICE}")
            limited = _LimitedFrames(container)
            # Joined recordings can change their sample rate or channel layout partway through.
            runs = groupby(limited, attrgetter("sample_rate", "layout.nb_channels", "layout.name", "format.name"))
            parts = [_to_mono(_resample(frames, source, rate, channels)) for (source, channels, *_), frames in runs]
    except InputError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(f"The file is not audio, or it is damaged. {FORMAT_ADVICE}") from error
    return np.concatenate([np.zeros(0, np.float32), *parts])[: MAX_SECONDS * rate], limited.notice


class _LimitedFrames:
    """Iterates over a recording's frames up to the time limit or a damaged frame. Either one sets `notice`."""

    def __init__(self, container: "InputContainer") -> None:
        self._container = container
        self.notice: str | None = None

    def __iter__(self) -> Iterator["AudioFrame"]:
        import av

        seconds = 0.0  # The header's duration may be wrong, and a browser's recording has none.
        try:
            for frame in self._container.decode(audio=0):
                if not MIN_RATE <= frame.sample_rate <= MAX_RATE:
                    raise InputError(f"The clip's sample rate, {frame.sample_rate} Hz, is unusable. Export it again.")
                yield frame
                seconds += frame.samples / frame.sample_rate
                if round(seconds, 6) > MAX_SECONDS:
                    self.notice = f"The clip is longer than {MAX_SECONDS} s, so it was trimmed to that."
                    return
        except av.FFmpegError:
            if seconds < MIN_SECONDS:
                raise
            self.notice = f"The clip is damaged after {seconds:.1f} s, so it was trimmed to that."


def _resample(frames: Iterable["AudioFrame"], source_rate: int, rate: int, channels: int) -> NDArray[np.float32]:
    """Return samples of shape [time, channels]. Frames are resampled one at a time to limit memory use."""
    import av

    to_float = av.AudioResampler(format="flt")
    stream = Resampler(source_rate, rate, channels)
    packed = (np.asarray(each.to_ndarray(), np.float32) for frame in frames for each in to_float.resample(frame))
    parts = [stream.push(each.reshape(-1, channels)) for each in packed]
    return np.concatenate([*parts, stream.push(np.zeros((0, channels), np.float32), last=True)])


def _to_mono(channels: NDArray[np.float32]) -> Samples:
    """Average the channels that are not silent, inverting any that would cancel the loudest one."""
    with np.errstate(all="ignore"):  # The caller checks the result for NaN and overflow.
        energies = np.einsum("tc,tc->c", channels, channels)
        agreement = channels[:, energies.argmax()] @ channels
        weights = np.where(agreement < 0, -1.0, 1.0) * (energies >= 0.01 * energies.max())
        mono: Samples = channels @ (weights / np.abs(weights).sum()).astype(np.float32)
    return mono
