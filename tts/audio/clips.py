"""Reads a recording of a voice to clone. Its bytes may come from anyone."""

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
MIN_RATE, MAX_RATE = 2_000, 768_000  # outside these, a header is damaged and resampling could take gigabytes
SILENT_RMS = 10 ** (-70 / 20)
DEMUXERS = "wav,mp3,flac,ogg,mov,matroska"  # mov reads m4a and matroska reads webm
TOO_LARGE = f"The clip is over {MAX_BYTES // 10**6} MB. Cut it to {MAX_SECONDS} seconds or compress it."
FORMAT_ADVICE = "Use a wav, mp3, flac, ogg, m4a or webm recording."


@dataclass(frozen=True)
class Clip:
    samples: Samples
    sample_rate: int
    notice: str | None = None  # for the user, when only part of the recording was kept
    transcript: str = ""  # its words, where they are known


def read_clip(source: bytes | Path, sample_rate: int) -> Clip:
    """The first 30 seconds of a recording, in mono at `sample_rate`."""
    data = source if isinstance(source, bytes) else read_bytes(source, MAX_BYTES, TOO_LARGE)
    if len(data) > MAX_BYTES:
        raise InputError(TOO_LARGE)
    samples, notice = _decode(data, sample_rate)
    if not np.isfinite(samples).all():
        raise InputError("The clip has samples that are not numbers (NaN or infinity). Export it again as 16-bit wav.")
    if len(samples) < MIN_SECONDS * sample_rate:
        seconds = len(samples) * 100 // sample_rate / 100
        raise InputError(f"The clip is too short: {seconds:g} s. Record {MIN_SECONDS} to {MAX_SECONDS} s of speech.")
    samples = samples / max(1.0, float(np.abs(samples).max()))  # float files may pass full scale
    if samples.std() < SILENT_RMS:
        raise InputError("The clip is silent. Check the microphone and record again.")
    return Clip(samples, sample_rate, notice)


def _decode(data: bytes, rate: int) -> tuple[Samples, str | None]:
    import av

    # The demuxer list shuts out playlists, and the empty protocol list any other way to a second file or a URL.
    options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
    try:
        with av.open(io.BytesIO(data), "r", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise InputError(f"The file has no audio track. {FORMAT_ADVICE}")
            limited = _LimitedFrames(container)
            # Joined recordings can change their rate or channels on the way.
            runs = groupby(limited, attrgetter("sample_rate", "layout.nb_channels", "layout.name", "format.name"))
            parts = [_to_mono(_resample(frames, source, rate, channels)) for (source, channels, *_), frames in runs]
    except InputError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(f"The file is not audio, or it is damaged. {FORMAT_ADVICE}") from error
    return np.concatenate([np.zeros(0, np.float32), *parts])[: MAX_SECONDS * rate], limited.notice


class _LimitedFrames:
    """The frames of a recording up to the time limit or to damage, with a notice if either ended it."""

    def __init__(self, container: "InputContainer") -> None:
        self._container = container
        self.notice: str | None = None

    def __iter__(self) -> Iterator["AudioFrame"]:
        import av

        seconds = 0.0  # counted, since a browser's recording states no duration and any file can lie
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
    """[time, channels], resampled frame by frame so that a high source rate costs no memory."""
    import av

    to_float = av.AudioResampler(format="flt")
    stream = Resampler(source_rate, rate, channels)
    packed = (np.asarray(each.to_ndarray(), np.float32) for frame in frames for each in to_float.resample(frame))
    parts = [stream.push(each.reshape(-1, channels)) for each in packed]
    return np.concatenate([*parts, stream.push(np.zeros((0, channels), np.float32), last=True)])


def _to_mono(channels: NDArray[np.float32]) -> Samples:
    """The mean of the channels that carry sound, each turned to agree with the loudest so that none cancels it."""
    with np.errstate(all="ignore"):  # NaN and overflow show in the result, which is checked
        energies = np.einsum("tc,tc->c", channels, channels)
        agreement = channels[:, energies.argmax()] @ channels
        weights = np.where(agreement < 0, -1.0, 1.0) * (energies >= 0.01 * energies.max())
        mono: Samples = channels @ (weights / np.abs(weights).sum()).astype(np.float32)
    return mono
