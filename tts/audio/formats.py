"""Lists the output formats and the sample rates that each one supports."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from tts.errors import InputError

MIN_RATE = 8_000
MAX_RATE = 96_000
MPEG_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
AAC_RATES = (*MPEG_RATES, 64_000, 88_200, 96_000)
MP3_BITRATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 192, 224, 256, 320)  # In kbit/s.


@dataclass(frozen=True)
class Format:
    media_type: str
    suffixes: tuple[str, ...]  # New files get the first one.
    rates: tuple[int, ...] = ()  # The rates that the codec supports. Empty means any rate.
    default_rate: int | None = None  # None means the source's rate.


FORMATS: Mapping[str, Format] = {
    "wav": Format("audio/wav", (".wav",)),
    "pcm": Format("audio/pcm", (".pcm", ".raw")),
    "mp3": Format("audio/mpeg", (".mp3",), MPEG_RATES),
    "opus": Format("audio/ogg", (".opus", ".ogg"), (8_000, 12_000, 16_000, 24_000, 48_000)),
    "aac": Format("audio/aac", (".aac",), AAC_RATES),
    "m4a": Format("audio/mp4", (".m4a", ".m4b"), AAC_RATES),
    "flac": Format("audio/flac", (".flac",)),
    "mulaw": Format("audio/basic", (".ulaw", ".mulaw", ".ul"), default_rate=8_000),
    "alaw": Format("audio/PCMA", (".alaw", ".al"), default_rate=8_000),
}


def format_of(path: str | os.PathLike[str]) -> str:
    """Return the format that the path's suffix names, or raise `InputError`."""
    for name, spec in FORMATS.items():
        if Path(path).suffix.lower() in spec.suffixes:
            return name
    suffixes = ", ".join(suffix for spec in FORMATS.values() for suffix in spec.suffixes)
    raise InputError(f"The name {path} has no known audio suffix. End it with one of {suffixes}.")


def check_output(format: str, sample_rate: int | None = None) -> None:
    """Raise `InputError` if the format is unknown or does not support the sample rate."""
    if not isinstance(format, str) or format not in FORMATS:
        raise InputError(f"Unknown audio format {format!r}. Choose one of {', '.join(FORMATS)}.")
    if sample_rate is None:
        return
    if not isinstance(sample_rate, Integral) or not MIN_RATE <= sample_rate <= MAX_RATE:
        raise InputError(f"The sample rate must be a whole number from {MIN_RATE} to {MAX_RATE}, not {sample_rate!r}.")
    rates = FORMATS[format].rates
    # Opus decoders choose their own output rate, so for Opus the rate only sets the bandwidth.
    if rates and sample_rate not in rates and format != "opus":
        choices = ", ".join(map(str, rates))
        raise InputError(f"The {format} format does not support {sample_rate} Hz. Choose one of {choices}.")


def output_rate(format: str, source_rate: int, sample_rate: int | None = None) -> int:
    """Return the rate to encode at: the requested one, or else the next higher one that the codec supports."""
    check_output(format, sample_rate)
    spec = FORMATS[format]
    wanted = int(sample_rate or spec.default_rate or source_rate)
    return next((rate for rate in spec.rates if rate >= wanted), max(spec.rates, default=wanted))


def bitrates_at(format: str, rate: int) -> Sequence[int]:
    """Return the bit rates, in kbit/s, that the codec can hold in mono. It would silently change any other."""
    if format == "mp3" and rate >= 32_000:  # MPEG-1
        return [each for each in MP3_BITRATES if each >= 32 and each != 144]
    if format == "mp3":  # MPEG-2, or MPEG-2.5 below 16 kHz.
        return [each for each in MP3_BITRATES if each <= (160 if rate >= 16_000 else 64)]
    return {"opus": range(6, 257), "aac": (aac := range(16, min(6 * rate // 1000, 256) + 1)), "m4a": aac}.get(
        format, ()
    )


def rate_for_bitrate(format: str, source_rate: int, sample_rate: int | None, bitrate: int) -> int:
    """Return the rate to encode at. Unless one is requested, it is the nearest to the source's that allows `bitrate`.

    Raises:
        InputError: The format has no such bit rate, or none at the requested sample rate.
    """
    usual = output_rate(format, source_rate, sample_rate)
    rates = (
        [usual] if sample_rate else sorted(FORMATS[format].rates, key=lambda rate: (rate < usual, abs(rate - usual)))
    )
    if rate := next((rate for rate in rates if bitrate in bitrates_at(format, rate)), None):
        return rate
    if not (allowed := sorted({each for rate in rates for each in bitrates_at(format, rate)})):
        raise InputError(f"The {format} format has no bit rate to set. Use m4b, mp3 or opus.", "bitrate")
    choices = ", ".join(map(str, allowed)) if format == "mp3" else f"{allowed[0]} to {allowed[-1]}"
    at = f" at {sample_rate} Hz" if sample_rate else ""
    raise InputError(
        f"The bit rate of {format}{at} cannot be {bitrate!r:.20} kbit/s. Choose from {choices}.", "bitrate"
    )
