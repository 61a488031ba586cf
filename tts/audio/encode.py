"""Encodes samples in an audio format, either as a live stream or as a saved file."""

import io
import os
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

from tts.audio.compress import CODECS, Compressor, Tags
from tts.audio.formats import format_of, output_rate
from tts.audio.pcm import Resampler, Samples, silence, to_pcm16
from tts.errors import InputError
from tts.files import atomic_write, explain_write_errors

UNKNOWN_WAV_SIZE = b"\xff" * 4
MAX_WAV_BYTES = 2**32 - 38  # The 32-bit RIFF size also counts 36 bytes of the header.


class Encoder:
    """Encodes one live stream. Not thread-safe.

    The stream is the concatenation of what `encode` and then `finish` return. Any of those parts may be empty.
    """

    def __init__(self, format: str, source_rate: int, sample_rate: int | None = None) -> None:
        self.sample_rate = output_rate(format, source_rate, sample_rate)
        self._resampler = Resampler(source_rate, self.sample_rate)
        self._pending: list[bytes] = []
        # This sink has no `seek`, so FFmpeg cannot go back to bytes that were already sent.
        self._sink = SimpleNamespace(write=self._pending.append)
        self._compressor = Compressor(self._sink, format, self.sample_rate, live=True) if format in CODECS else None
        self._finished = False
        if format == "wav":
            self._sink.write(_streaming_wav_header(self.sample_rate))

    def encode(self, samples: Samples) -> bytes:
        """Encode `samples`, and return the bytes that are ready."""
        if self._finished:
            raise RuntimeError("The stream has already been finished, so it cannot take more audio.")
        self._write(self._resampler.push(samples))
        return self._take()

    def finish(self) -> bytes:
        """End the stream, and return its remaining bytes. Later calls return no bytes."""
        if not self._finished:
            self._finished = True
            self._write(self._resampler.push(silence(0, self.sample_rate), last=True))
            if self._compressor:
                self._compressor.finish()
        return self._take()

    def stream(self, chunks: Iterable[Samples]) -> Iterator[bytes]:
        """Encode all the chunks and finish, yielding only the parts that are not empty."""
        yield from filter(None, map(self.encode, chunks))
        if rest := self.finish():
            yield rest

    def write_to(self, file: BinaryIO, chunks: Iterable[Samples]) -> None:
        """Write the whole stream to `file`, flushing each part so that a player receives it immediately."""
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
    bitrate: int | None = None,
) -> None:
    """Write audio to a file atomically, as it arrives, with its true length in the header.

    The format, the rate and the path are validated before the first chunk is read. Different files can be saved from
    different threads at once.

    Args:
        chunks: The audio.
        path: The file. A pipe cannot seek, so it receives a live stream with no length and no tags.
        source_rate: The sample rate of `chunks`.
        format: A key of `FORMATS`. By default, the path's suffix decides.
        sample_rate: The file's sample rate. By default, `output_rate` decides.
        tags: The file's metadata.
        bitrate: In kbit/s. It must be one that `rate_for_bitrate` allows at the file's rate. A pipe ignores it.

    Raises:
        InputError: The format, the rate or the path is invalid, or the audio is too long for a WAV file.
        ShiftvoiceError: The file cannot be written, for example because the disk is full.
    """
    format = format_of(path) if format is None else format
    rate = output_rate(format, source_rate, sample_rate)
    with atomic_write(path) as file:
        if format not in CODECS or not file.seekable():
            write(chunks, file, source_rate, format, sample_rate)
            return
        import av

        pcm = Encoder("pcm", source_rate, rate).stream(chunks)
        try:  # Without "file:", FFmpeg would read a name with a colon as another protocol.
            Compressor(f"file:{file.name}", format, rate, live=False, tags=tags, bitrate=bitrate).write_all(pcm)
        except av.FFmpegError:
            with explain_write_errors(Path(path)):
                raise


def write(chunks: Iterable[Samples], file: BinaryIO, source_rate: int, format: str, sample_rate: int | None) -> None:
    """Write audio as `save` does, but with no tags, to an empty `io.BytesIO` or an empty file from `open`."""
    rate = output_rate(format, source_rate, sample_rate)
    pcm = Encoder("pcm", source_rate, rate).stream(chunks)
    if format == "pcm" or not file.seekable():
        Encoder(format, source_rate, sample_rate).write_to(file, chunks)
    elif format == "wav":
        _write_wav(pcm, file, rate)
    else:  # FFmpeg must bypass Python's buffer. See `Compressor`.
        Compressor(getattr(file, "raw", file), format, rate, live=False).write_all(pcm)


def _streaming_wav_header(rate: int) -> bytes:
    """Return a WAV header whose two size fields say "unknown", which the `wave` module cannot write."""
    _write_wav([], file := io.BytesIO(), rate)
    header = file.getvalue()
    return header[:4] + UNKNOWN_WAV_SIZE + header[8:-4] + UNKNOWN_WAV_SIZE


def _write_wav(blocks: Iterable[bytes], file: BinaryIO, rate: int) -> None:
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, rate, 0, "NONE", ""))  # Mono, 16 bits, uncompressed.
        for pcm in blocks:
            if 2 * wav.getnframes() + len(pcm) > MAX_WAV_BYTES:
                limit = f"4 GB, which is {MAX_WAV_BYTES / (2 * rate * 3600):.1f} hours at {rate} Hz"
                raise InputError(f"A WAV file holds at most {limit}. Save as flac, opus or mp3, or split the text.")
            wav.writeframesraw(pcm)
