"""Turns samples into the bytes of an audio format, as a stream or as a saved file."""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

from tts.audio.compress import CODECS, Compressor, Tags
from tts.audio.formats import check_output, format_of, output_rate
from tts.audio.pcm import Resampler, Samples, silence, to_pcm16
from tts.errors import InputError
from tts.files import atomic_write, explain_write_errors

UNKNOWN_SIZE = 0xFFFFFFFF
MAX_WAV_BYTES = UNKNOWN_SIZE - 37  # the 32-bit RIFF size also counts 36 bytes of header


class Encoder:
    """One live stream. What `encode` and then `finish` return, joined in order, is the whole; any part may be empty."""

    def __init__(self, format: str, source_rate: int, sample_rate: int | None = None) -> None:
        self.sample_rate = output_rate(format, source_rate, sample_rate)
        self._resampler = Resampler(source_rate, self.sample_rate)
        self._pending: list[bytes] = []
        # This sink has no `seek`, so FFmpeg cannot go back to bytes that were already sent.
        self._sink = SimpleNamespace(write=self._pending.append)
        self._compressor = Compressor(self._sink, format, self.sample_rate, live=True) if format in CODECS else None
        self._finished = False
        if format == "wav":
            self._sink.write(_wav_header(self.sample_rate))

    def encode(self, samples: Samples) -> bytes:
        if self._finished:
            raise RuntimeError("This stream is finished.")
        self._write(self._resampler.push(samples))
        return self._take()

    def finish(self) -> bytes:
        if not self._finished:
            self._finished = True
            self._write(self._resampler.push(silence(0, self.sample_rate), last=True))
            if self._compressor:
                self._compressor.finish()
        return self._take()

    def stream(self, chunks: Iterable[Samples]) -> Iterator[bytes]:
        """The whole stream, in parts that are not empty."""
        yield from filter(None, map(self.encode, chunks))
        if rest := self.finish():
            yield rest

    def write_to(self, file: BinaryIO, chunks: Iterable[Samples]) -> None:
        for data in self.stream(chunks):
            file.write(data)
            file.flush()

    def _write(self, samples: Samples) -> None:
        (self._compressor or self._sink).write(to_pcm16(samples))

    def _take(self) -> bytes:
        data = b"".join(self._pending)
        self._pending.clear()
        return data


def save(
    chunks: Iterable[Samples],
    path: str | os.PathLike[str],
    source_rate: int,
    format: str | None = None,
    sample_rate: int | None = None,
    tags: Tags | None = None,
) -> None:
    """Writes `chunks` to `path` atomically, in flat memory, with the true length in the header.

    The format, the rate and the path are checked before the first chunk is asked for. A pipe gets the live form.
    """
    format = format_of(path) if format is None else format
    check_output(format, sample_rate)
    with atomic_write(path) as file:
        if format not in CODECS or not file.seekable():
            write(chunks, file, source_rate, format, sample_rate)
            return
        import av

        rate = output_rate(format, source_rate, sample_rate)
        pcm = Encoder("pcm", source_rate, rate).stream(chunks)
        try:  # Without "file:", FFmpeg would read a name with a colon as another protocol.
            Compressor(f"file:{file.name}", format, rate, live=False, tags=tags).write_all(pcm)
        except av.FFmpegError:
            with explain_write_errors(Path(path)):
                raise


def write(chunks: Iterable[Samples], file: BinaryIO, source_rate: int, format: str, sample_rate: int | None) -> None:
    """`save`, to a file that is open and empty."""
    rate = output_rate(format, source_rate, sample_rate)
    pcm = Encoder("pcm", source_rate, rate).stream(chunks)
    if format == "pcm" or not file.seekable():
        Encoder(format, source_rate, sample_rate).write_to(file, chunks)
    elif format == "wav":
        _write_wav(pcm, file, rate)
    else:
        Compressor(getattr(file, "raw", file), format, rate, live=False).write_all(pcm)


def _wav_header(rate: int, size: int = UNKNOWN_SIZE) -> bytes:
    mono_pcm16 = struct.pack("<HHIIHH", 1, 1, rate, 2 * rate, 2, 16)
    riff = struct.pack("<4sI4s4sI", b"RIFF", min(36 + size, UNKNOWN_SIZE), b"WAVE", b"fmt ", len(mono_pcm16))
    return riff + mono_pcm16 + struct.pack("<4sI", b"data", size)


def _write_wav(blocks: Iterable[bytes], file: BinaryIO, rate: int) -> None:
    file.write(_wav_header(rate))
    size = 0
    for pcm in blocks:
        if (size := size + len(pcm)) > MAX_WAV_BYTES:
            raise InputError(
                f"A WAV file holds at most 4 GB, which is {MAX_WAV_BYTES / (2 * rate * 3600):.1f} hours at {rate} Hz. "
                "Save as flac, opus or mp3, or split the text."
            )
        file.write(pcm)
    file.seek(0)
    file.write(_wav_header(rate, size))
