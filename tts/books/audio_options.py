"""The options for an audiobook's sound and encoding, and the preset for ACX, Audible's platform for submissions."""

from dataclasses import dataclass
from numbers import Real

from tts.audio.mastering import Mastering
from tts.errors import InputError

LOUDNESS_RANGE, PEAK_RANGE = (-36, -10), (-12, 0)
DEFAULT_PEAK = -1.5  # With a loudness. A lossy codec can add up to about 1 dB.
PADDING_S = (0.3, 1.5)  # Before and after a chapter. A player that jumps to a chapter may start slightly late.

# ACX asks for an RMS of -23 to -18 dB, peaks under -3 dB, a noise floor under -60 dB, and 1 to 5 s of room tone at each
# end. These values leave a margin for the encoder.
ACX = "acx"
ACX_MASTERING = Mastering(peak=-4.0, loudness=-20.5, is_rms=True, room_tone=-75.0)
ACX_PADDING_S = (1.5, 2.5)
ACX_SAMPLE_RATE, ACX_MIN_BITRATE, ACX_MAX_MINUTES = 44_100, 192, 120
ACX_REMINDER = (
    "ACX also needs files of opening and closing credits, and a sample. It accepts a synthetic voice only with its "
    "authorization. See docs/guides/audiobooks.md."
)


@dataclass(frozen=True)
class AudioOptions:
    """`make_audiobook` documents these fields. Validation fills in those that the preset implies."""

    format: str | None = None
    sample_rate: int | None = None
    bitrate: int | None = None
    loudness: float | None = None
    peak: float | None = None
    preset: str | None = None

    def __post_init__(self) -> None:
        for name, unit, (low, high) in (("loudness", "LUFS", LOUDNESS_RANGE), ("peak", "dB", PEAK_RANGE)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
                raise InputError(f"The {name} must be from {low} to {high} {unit}, not {value!r:.40}.", name)
        if self.preset not in (None, ACX):
            raise InputError(f"Unknown preset {self.preset!r:.40}. The only one is {ACX}.", "preset")
        if self.preset:
            self._apply_acx()

    def _apply_acx(self) -> None:
        implied = {"format": "mp3", "sample_rate": ACX_SAMPLE_RATE, "loudness": None, "peak": None}
        for name, value in implied.items():
            if getattr(self, name) not in (None, value):
                raise InputError(f"The {ACX} preset sets the {name.replace('_', ' ')} itself. Leave out that option.")
        if isinstance(self.bitrate, int) and self.bitrate < ACX_MIN_BITRATE:
            raise InputError(f"ACX needs a bit rate of at least {ACX_MIN_BITRATE} kbit/s. Leave out that option.")
        vars(self).update(implied, bitrate=self.bitrate or ACX_MIN_BITRATE)

    @property
    def mastering(self) -> Mastering | None:
        if self.preset:
            return ACX_MASTERING
        if self.loudness is None and self.peak is None:
            return None
        return Mastering(DEFAULT_PEAK if self.peak is None else self.peak, self.loudness)

    @property
    def padding(self) -> tuple[float, float]:
        return ACX_PADDING_S if self.preset else PADDING_S
