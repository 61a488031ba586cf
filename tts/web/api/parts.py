"""Encoded audio in parts that fit a message, each with the word times that belong to it."""

import tempfile
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import Any

from tts.audio.captions import Mark, fields_of
from tts.audio.encode import Encoder, write
from tts.synthesis.results import Chunk

LARGEST_PART = 48_000  # bytes; WebSocket and SSE clients limit the size of one message


@dataclass(frozen=True)
class Part:
    data: bytes = b""  # empty only at the end, for times that had no audio left to go with
    seconds: float = 0.0
    span: tuple[int, int] | None = None  # on a segment's first part
    marks: tuple[Mark, ...] = ()
    estimates: tuple[Mark, ...] = ()

    @property
    def times(self) -> dict[str, Any]:
        """The fields for an event. Empty if there is nothing to tell."""
        fields = {"span": self.span, "marks": _listed(self.marks), "estimates": _listed(self.estimates)}
        return {name: value for name, value in fields.items() if value}


def parts_of(chunks: Iterable[Chunk], encoder: Encoder) -> Generator[Part, None, None]:
    held, span = Part(), None  # an encoder may keep a chunk's sound for later
    for chunk in chunks:
        begun, span = None if chunk.span == span else chunk.span, chunk.span
        marks, estimates = held.marks + chunk.marks, held.estimates + chunk.estimates
        if held.estimates:
            replaced = {mark.first for mark in (*chunk.marks, *chunk.estimates)}
            estimates = (*(mark for mark in held.estimates if mark.first not in replaced), *chunk.estimates)
        held = Part(encoder.encode(chunk.samples), held.seconds + chunk.seconds, begun or held.span, marks, estimates)
        if held.data:
            yield from _cut(held)
            held = Part()
    if (held := replace(held, data=encoder.finish())).data:
        yield from _cut(held)
    elif held.times:
        yield held


def parts_of_file(chunks: Iterable[Chunk], format: str, source_rate: int, rate: int) -> Generator[Part, None, None]:
    """Encode all the audio as a saved file, and then yield its bytes with no times."""
    with tempfile.TemporaryFile() as file:
        write((chunk.samples for chunk in chunks), file, source_rate, format, rate)
        file.seek(0)
        while data := file.read(LARGEST_PART):
            yield Part(data)


def _cut(whole: Part) -> Generator[Part, None, None]:
    for start in range(0, len(whole.data), LARGEST_PART):
        data = whole.data[start : start + LARGEST_PART]
        yield replace(Part() if start else whole, data=data, seconds=whole.seconds * len(data) / len(whole.data))


def _listed(marks: Iterable[Mark]) -> list[dict[str, Any]]:
    return list(map(fields_of, marks))
