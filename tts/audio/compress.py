"""Encodes the compressed formats with the FFmpeg libraries that PyAV includes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, cast

import numpy as np

if TYPE_CHECKING:
    from av.audio.stream import AudioStream
    from av.container import Chapter

MILLISECOND = Fraction(1, 1000)


@dataclass(frozen=True)
class CodecConfig:
    """FFmpeg's container, codec and options for one output format."""

    container: str
    codec: str
    bit_rates: tuple[int, int, int] | None = None  # For rates below 16 kHz, below 32 kHz, and the rest.
    min_samples: int = 1  # Decoders reject a shorter stream, so it is padded with silence.
    container_options: Mapping[str, str] = field(default_factory=dict)
    # The live options reduce a stream's latency, at the cost of a slightly larger output.
    live_container_options: Mapping[str, str] = field(default_factory=dict)
    live_codec_options: Mapping[str, str] = field(default_factory=dict)
    tagged_container_options: Mapping[str, str] = field(default_factory=dict)
    supports_cover: bool = False


@dataclass(frozen=True)
class ChapterMark:
    """A chapter's title, with its start and end in seconds from the start of its file. Immutable."""

    title: str
    start: float
    end: float


@dataclass(frozen=True)
class Cover:
    jpeg: bytes
    width: int
    height: int


@dataclass(frozen=True)
class Tags:
    """The metadata of a saved file. A format ignores the parts that it cannot store."""

    fields: Mapping[str, str]  # The keys are FFmpeg's metadata names.
    cover: Cover | None = None
    chapters: Sequence[ChapterMark] = ()  # MP4 only. They are read after the last sample, so the list may grow.


CODECS = {
    "mp3": CodecConfig(
        "mp3",
        "libmp3lame",
        (32_000, 64_000, 96_000),
        container_options={"id3v2_version": "0"},
        live_container_options={"write_xing": "0"},
        live_codec_options={"reservoir": "0"},
        tagged_container_options={"id3v2_version": "3"},  # ID3v2.3 is the newest that all players read.
        supports_cover=True,
    ),
    "opus": CodecConfig("ogg", "libopus", (24_000, 40_000, 48_000), live_container_options={"page_duration": "20000"}),
    "aac": CodecConfig("adts", "aac", (32_000, 64_000, 96_000), min_samples=2048),
    "m4a": CodecConfig(
        "mp4",
        "aac",
        (32_000, 64_000, 96_000),
        min_samples=2048,
        container_options={"brand": "M4A "},
        live_container_options={"movflags": "delay_moov+default_base_moof", "frag_duration": "100000"},
        tagged_container_options={"movflags": "disable_chpl"},  # Nero's chapter list is limited to 255.
        supports_cover=True,
    ),
    "flac": CodecConfig(
        "flac",
        "flac",
        container_options={"metadata_header_padding": "0"},
        live_codec_options={"frame_size": "512"},
        supports_cover=True,
    ),
    "mulaw": CodecConfig("mulaw", "pcm_mulaw", min_samples=0),
    "alaw": CodecConfig("alaw", "pcm_alaw", min_samples=0),
}


class Compressor:
    """Encodes 16-bit PCM into `sink`, which is an FFmpeg URL or an object with `write`.

    PyAV swallows a KeyboardInterrupt that is raised while FFmpeg calls the sink, and the bytes are lost with it. So the
    sink's methods must be written in C and must not check for signals, which rules out Python's buffered files.
    Unless `live` is set, the sink must be seekable, because `finish` goes back to put the length in the header.
    """

    def __init__(
        self, sink: Any, format: str, rate: int, live: bool, tags: Tags | None = None, bitrate: int | None = None
    ) -> None:
        import av

        config = CODECS[format]
        container_options = dict(config.container_options)
        if tags:
            container_options |= config.tagged_container_options
        if live:
            container_options |= {"flush_packets": "1", **config.live_container_options}
        self._container = av.open(sink, "w", format=config.container, container_options=container_options)
        codec_options = dict(config.live_codec_options) if live else {}
        self._stream = cast("AudioStream", self._container.add_stream(config.codec, rate, codec_options))
        self._stream.layout = "mono"
        if bitrate:
            self._stream.bit_rate = 1000 * bitrate
        elif config.bit_rates:
            low, middle, high = config.bit_rates
            self._stream.bit_rate = low if rate < 16_000 else middle if rate < 32_000 else high
        self._rate = rate
        self._min_samples = config.min_samples
        self._position = 0
        self._chapters = tags.chapters if tags else ()
        if tags:
            self._container.metadata.update(tags.fields)
            if tags.cover and config.supports_cover:
                self._add_cover(tags.cover)

    def _add_cover(self, cover: Cover) -> None:
        import av

        stream = self._container.add_mux_stream("mjpeg", width=cover.width, height=cover.height)
        stream.disposition = av.stream.Disposition.attached_pic
        stream.metadata["comment"] = "Cover (front)"
        packet = av.Packet(cover.jpeg)
        packet.stream, packet.pts, packet.dts, packet.time_base = stream, 0, 0, MILLISECOND
        self._container.mux(packet)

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
        """Flush the encoder, and write the chapters and the trailer."""
        self.write(bytes(2 * max(0, self._min_samples - self._position)))
        self._container.mux(self._stream.encode(None))
        self._container.set_chapters([_ffmpeg_chapter(index, mark) for index, mark in enumerate(self._chapters)])
        self._container.close()

    def write_all(self, blocks: Iterable[bytes]) -> None:
        """Encode all the blocks and finish. The container is closed even if that fails."""
        try:
            for pcm in blocks:
                self.write(pcm)
            self.finish()
        except BaseException:
            with suppress(Exception):  # A second error must not hide the first.
                self._container.close()
            raise


def _ffmpeg_chapter(index: int, mark: ChapterMark) -> "Chapter":
    start, end = round(mark.start * 1000), round(mark.end * 1000)
    return {"id": index, "start": start, "end": end, "time_base": MILLISECOND, "metadata": {"title": mark.title}}
