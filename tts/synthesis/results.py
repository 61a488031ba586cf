"""The audio that a synthesizer returns: a `Chunk` of a stream, or a request's whole `Audio`."""

import base64
import io
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from tts.audio.captions import WIDTH, Mark, caption_format_of, render_captions
from tts.audio.encode import save, write
from tts.audio.formats import format_of
from tts.audio.pcm import Samples
from tts.errors import InputError, Notice
from tts.files import atomic_write
from tts.synthesis.transcript import Transcript


@dataclass(frozen=True, eq=False)
class Chunk:
    """A piece of a speech stream. It is immutable.

    Attributes:
        samples: Mono float32 audio, as a NumPy array.
        sample_rate: In Hz.
        span: The start and end, in characters of the text, of the segment that is being spoken. None in a pause.
        marks: Final times, each of which is sent once. A model that does not time words gives one for each segment.
        notices: What the user should know about this part of the speech, such as text that was left out.
        estimates: Estimated word times. A later estimate or mark with the same `first` replaces one.
    """

    samples: Samples
    sample_rate: int
    span: tuple[int, int] | None = None
    marks: tuple[Mark, ...] = ()
    notices: tuple[Notice, ...] = ()
    estimates: tuple[Mark, ...] = field(default=(), kw_only=True)

    @property
    def seconds(self) -> float:
        """The duration."""
        return len(self.samples) / self.sample_rate


@dataclass(frozen=True, eq=False)
class Audio(Chunk):
    """All of a request's speech, with the attributes of `Chunk`. Its `seed` reproduces it. It plays in Jupyter."""

    seed: int = 0

    @classmethod
    def of(cls, speech: Iterable[Chunk], seed: int) -> Self:
        """Join a stream's chunks. The result has the latest estimate for each word that has no mark of its own."""
        chunks, transcript = list(speech), Transcript()
        for chunk in chunks:
            transcript.add(chunk)
        notices = tuple(notice for chunk in chunks for notice in chunk.notices)
        marks = tuple(mark for chunk in chunks for mark in chunk.marks)
        exact = set(marks)
        estimates = tuple(word for word in transcript.words if word not in exact)
        samples = np.concatenate([chunk.samples for chunk in chunks])
        return cls(samples, chunks[0].sample_rate, None, marks, notices, seed, estimates=estimates)

    def save(
        self, path: str | os.PathLike[str] | BinaryIO, format: str | None = None, sample_rate: int | None = None
    ) -> None:
        """Write the audio to a file. A path is replaced only once the new file is complete.

        Args:
            path: A path, or a file that is open for writing bytes.
            format: A format's name, such as "mp3". The default follows the file's suffix, or is WAV if it has none.
            sample_rate: The rate to resample to, in Hz. The default is the model's, or the nearest that the format has.

        Raises:
            InputError: The format or the rate is not supported, or the path cannot be written.
        """
        if isinstance(path, str | os.PathLike):
            save([self.samples], path, self.sample_rate, format, sample_rate)
        elif isinstance(path, io.TextIOBase) or not hasattr(path, "write"):
            raise InputError(f'Save audio to a path or to a file opened with "wb", not to {type(path).__name__}.')
        else:
            name = str(getattr(path, "name", ""))
            path.write(self._encoded(format or (format_of(name) if Path(name).suffix else "wav"), sample_rate))

    def _encoded(self, format: str, sample_rate: int | None = None) -> bytes:
        """Encode in memory, where the header can be rewritten. A caller's file may be a pipe, or hold other data."""
        write([self.samples], file := io.BytesIO(), self.sample_rate, format, sample_rate)
        return file.getvalue()

    def _repr_html_(self) -> str:
        """Return a player for a notebook. The notebook stores the audio, so it is compressed."""
        return (
            f'<audio controls src="data:audio/mpeg;base64,{base64.b64encode(self._encoded("mp3")).decode()}"></audio>'
        )

    def save_captions(self, path: str | os.PathLike[str], width: int = WIDTH) -> None:
        """Write captions to a file.

        Args:
            path: Its suffix selects the format: .srt, .vtt or .json.
            width: The most characters in a line, from 10 to 200.

        Raises:
            InputError: The suffix is not one of those, or the path cannot be written.
        """
        save_captions(self.marks, path, width)


def save_captions(marks: Iterable[Mark], path: str | os.PathLike[str], width: int = WIDTH) -> None:
    """Write SRT, VTT or JSON captions, according to the path's suffix."""
    format = caption_format_of(path)
    with atomic_write(path) as file:
        file.writelines(part.encode() for part in render_captions(marks, format, width))


class MarkSpool:
    """Keeps the marks of a long text on disk until its captions are written."""

    def __enter__(self) -> Self:
        self._file = tempfile.SpooledTemporaryFile(2**20, "w+", encoding="ascii")
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def passing(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self._file.write("".join(json.dumps(astuple(mark)) + "\n" for mark in chunk.marks))
            yield chunk

    def __iter__(self) -> Iterator[Mark]:
        self._file.seek(0)
        return (Mark(*json.loads(line)) for line in self._file)
