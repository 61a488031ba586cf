"""What a synthesizer hands back: a stream of chunks, or the whole audio."""

import json
import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from dataclasses import astuple, dataclass
from typing import Self

from tts.audio.captions import Mark, caption_format_of, render_captions
from tts.audio.encode import save
from tts.audio.pcm import Samples
from tts.engine.job import Job
from tts.errors import Notice
from tts.files import atomic_write


@dataclass(frozen=True, eq=False)
class Chunk:
    samples: Samples
    sample_rate: int
    span: tuple[int, int] | None = None  # the characters of the sentence being spoken; None in a pause
    marks: tuple[Mark, ...] = ()  # the times of a sentence's words, on its last chunk
    notices: tuple[Notice, ...] = ()

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate


@dataclass(frozen=True, eq=False)
class Audio(Chunk):
    """All of a request's speech."""

    seed: int = 0

    def save(self, path: str | os.PathLike[str], format: str | None = None, sample_rate: int | None = None) -> None:
        """The format is that of the path's suffix, unless one is named."""
        save([self.samples], path, self.sample_rate, format, sample_rate)

    def save_captions(self, path: str | os.PathLike[str]) -> None:
        save_captions(self.marks, path)


def save_captions(marks: Iterable[Mark], path: str | os.PathLike[str]) -> None:
    """As SRT, VTT or JSON, by the path's suffix."""
    format = caption_format_of(path)
    with atomic_write(path) as file:
        file.writelines(part.encode() for part in render_captions(marks, format))


class Speech:
    """Chunks in order, made as they are read. Closing or dropping it frees its rows."""

    def __init__(self, chunks: Generator[Chunk, None, None], job: Job, sample_rate: int, seed: int) -> None:
        self._chunks, self._job = chunks, job
        self.sample_rate, self.seed = sample_rate, seed
        self.expected_seconds = job.expected_seconds  # from the text's length; 0 if that is still being written

    @property
    def place_in_line(self) -> int:
        """From 1 up while it waits for room, and otherwise 0. Any thread may ask."""
        return self._job.place_in_line

    @property
    def pace(self) -> float | None:
        """Seconds of it that can be made in a second. Under 1, the machine cannot keep up with a listener."""
        return self._job.pace

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        return next(self._chunks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._chunks.close()

    def cancel(self) -> None:
        """Stop from any thread. The reader gets a `SynthesisError`, so that it takes no part for the whole."""
        self._job.cancel()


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
