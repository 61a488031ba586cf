"""What a synthesizer hands back: a stream of chunks, or the whole audio."""

import base64
import io
import json
import os
import tempfile
import weakref
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from tts.audio.captions import WIDTH, Mark, caption_format_of, render_captions
from tts.audio.encode import save, write
from tts.audio.formats import format_of
from tts.audio.pcm import Samples
from tts.engine.request import RequestState
from tts.errors import InputError, Notice
from tts.files import atomic_write
from tts.synthesis.async_text import AsyncTextBridge
from tts.synthesis.forking import check_not_forked
from tts.synthesis.transcript import Transcript


@dataclass(frozen=True, eq=False)
class Chunk:
    samples: Samples
    sample_rate: int
    span: tuple[int, int] | None = None  # the characters of the sentence being spoken; None in a pause
    marks: tuple[Mark, ...] = ()  # final times, each sent once: of words, or else of the segment on its last chunk
    notices: tuple[Notice, ...] = ()
    # Guessed times of words. A later estimate or mark with the same `first` takes the place of one.
    estimates: tuple[Mark, ...] = field(default=(), kw_only=True)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate


@dataclass(frozen=True, eq=False)
class Audio(Chunk):
    """All of a request's speech."""

    seed: int = 0

    @classmethod
    def of(cls, speech: Iterable[Chunk], seed: int) -> Self:
        """Its estimates are the last for each word that has no mark of its own."""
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
        """The format is that of the path's suffix, unless one is named. For a file object with no such name, WAV."""
        if isinstance(path, str | os.PathLike):
            save([self.samples], path, self.sample_rate, format, sample_rate)
        elif isinstance(path, io.TextIOBase) or not hasattr(path, "write"):
            raise InputError(f'Save audio to a path or to a file opened with "wb", not to {type(path).__name__}.')
        else:
            name = str(getattr(path, "name", ""))
            path.write(self._encoded(format or (format_of(name) if Path(name).suffix else "wav"), sample_rate))

    def _encoded(self, format: str, sample_rate: int | None = None) -> bytes:
        """In memory, where the header can be put right: a caller's file may be a pipe, or hold other things."""
        write([self.samples], file := io.BytesIO(), self.sample_rate, format, sample_rate)
        return file.getvalue()

    def _repr_html_(self) -> str:
        """A notebook's player. The notebook stores it, so it is compressed."""
        return (
            f'<audio controls src="data:audio/mpeg;base64,{base64.b64encode(self._encoded("mp3")).decode()}"></audio>'
        )

    def save_captions(self, path: str | os.PathLike[str], width: int = WIDTH) -> None:
        save_captions(self.marks, path, width)


def save_captions(marks: Iterable[Mark], path: str | os.PathLike[str], width: int = WIDTH) -> None:
    """As SRT, VTT or JSON, by the path's suffix. `width` is the most characters in a line."""
    format = caption_format_of(path)
    with atomic_write(path) as file:
        file.writelines(part.encode() for part in render_captions(marks, format, width))


class Speech:
    """Chunks in order, made as they are read with `for` or `async for`. Closing or dropping it frees its rows."""

    def __init__(
        self,
        chunks: Generator[Chunk, None, None],
        job: RequestState,
        sample_rate: int,
        seed: int,
        relay: AsyncTextBridge | None = None,
    ) -> None:
        self._chunks, self._job, self._relay = chunks, job, relay
        self._thread: ThreadPoolExecutor | None = None  # the loop's own pool has too few for many listeners
        self._stop_relay = weakref.finalize(self, relay.stop) if relay else lambda: None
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
        check_not_forked()
        if self._relay:
            raise InputError("This text is an async iterator. Read its speech with `async for` over `stream(...)`.")
        return next(self._chunks)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        """Cancelling the task that waits here cancels the speech."""
        import asyncio  # a tenth of the time of `import tts`

        check_not_forked()
        if self._relay:
            self._relay.start()
        self._thread = self._thread or ThreadPoolExecutor(1, "shiftvoice-reader")
        try:
            chunk = await asyncio.wrap_future(self._thread.submit(next, self._chunks, None))
        except BaseException:
            self.cancel()
            raise
        if chunk is None:
            raise StopAsyncIteration
        return chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._thread:  # which may be reading just now
            self.cancel()
            self._thread.submit(self._chunks.close)
        else:
            self._chunks.close()

    def cancel(self) -> None:
        """Stop from any thread. The reader gets a `SpeechCancelledError`, so that it takes no part for the whole."""
        self._job.cancel()
        self._stop_relay()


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
