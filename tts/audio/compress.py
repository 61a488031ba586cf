"""Writes the compressed formats through PyAV's own copy of FFmpeg."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

if TYPE_CHECKING:
    from av.audio.stream import AudioStream


@dataclass(frozen=True)
class Recipe:
    container: str
    codec: str
    bit_rates: tuple[int, int, int] | None = None  # below 16 kHz, below 32 kHz, and above
    fewest_samples: int = 1  # decoders reject a shorter stream, so silence makes up the rest
    container_options: Mapping[str, str] = field(default_factory=dict)
    # For a live stream: each trades a little size for less audio held back.
    live_container_options: Mapping[str, str] = field(default_factory=dict)
    live_codec_options: Mapping[str, str] = field(default_factory=dict)


RECIPES = {
    "mp3": Recipe(
        "mp3",
        "libmp3lame",
        (32_000, 64_000, 96_000),
        container_options={"id3v2_version": "0"},
        live_container_options={"write_xing": "0"},
        live_codec_options={"reservoir": "0"},
    ),
    "opus": Recipe("ogg", "libopus", (24_000, 40_000, 48_000), live_container_options={"page_duration": "20000"}),
    "aac": Recipe("adts", "aac", (32_000, 64_000, 96_000), fewest_samples=2048),
    "flac": Recipe(
        "flac",
        "flac",
        container_options={"metadata_header_padding": "0"},
        live_codec_options={"frame_size": "512"},
    ),
    "mulaw": Recipe("mulaw", "pcm_mulaw", fewest_samples=0),
    "alaw": Recipe("alaw", "pcm_alaw", fewest_samples=0),
}


class Compressor:
    """Encodes 16-bit PCM into `sink`, an object with `write`.

    Unless `live`, the sink must be seekable too: `finish` goes back to put the length in the header.
    """

    def __init__(self, sink: Any, format: str, rate: int, live: bool) -> None:
        import av

        recipe = RECIPES[format]
        container_options = dict(recipe.container_options)
        if live:
            container_options |= {"flush_packets": "1", **recipe.live_container_options}
        self._container = av.open(sink, "w", format=recipe.container, container_options=container_options)
        codec_options = dict(recipe.live_codec_options) if live else {}
        self._stream = cast("AudioStream", self._container.add_stream(recipe.codec, rate, codec_options))
        self._stream.layout = "mono"
        if recipe.bit_rates:
            low, middle, high = recipe.bit_rates
            self._stream.bit_rate = low if rate < 16_000 else middle if rate < 32_000 else high
        self._rate = rate
        self._fewest_samples = recipe.fewest_samples
        self._position = 0

    def write(self, pcm: bytes) -> None:
        import av

        if not pcm:
            return
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
        frame.sample_rate = self._rate
        frame.pts = self._position
        self._position += frame.samples
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self.write(bytes(2 * max(0, self._fewest_samples - self._position)))
        self._container.mux(self._stream.encode(None))  # the encoder's tail must go in before the trailer
        self._container.close()

    def write_all(self, blocks: Iterable[bytes]) -> None:
        try:
            for pcm in blocks:
                self.write(pcm)
            self.finish()
        except BaseException:
            with suppress(Exception):  # let go of the sink, with no second error to hide the first
                self._container.close()
            raise
