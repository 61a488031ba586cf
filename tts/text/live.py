"""Passes streamed text from the thread that writes it to the thread that speaks it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue

from tts.text.characters import last_mark
from tts.text.options import TextOptions
from tts.text.reader import read
from tts.text.scan.source import FLUSH

TAIL_CHARS = 40
AMBIGUOUS_WAIT_FACTOR = 5  # Wait this many times as long after a period that may not end the sentence.

_WITHIN_TAG = r"""<[?!]$|<[\w:-]+ [^<>]*=["'][^<>]*$"""  # as in <break time="1.
_END = object()


class LiveText:
    """A thread-safe queue of text pieces, which `read_stream` can iterate over.

    The front end cannot know that "Hello." is complete until more text arrives. If the writer is idle for
    `flush_seconds` after sentence-final punctuation, the iterator therefore yields `FLUSH`.
    """

    def __init__(self, flush_seconds: float | None = None) -> None:
        self._flush_seconds = flush_seconds
        self._pieces: SimpleQueue[object] = SimpleQueue()

    @property
    def unread(self) -> int:
        """Return the number of pieces that are waiting in the queue."""
        return self._pieces.qsize()

    def write(self, piece: str) -> None:
        self._pieces.put(piece)

    def end(self, error: Exception | None = None) -> None:
        """End the text. If `error` is given, the iterator raises it after the pieces that are already queued."""
        self._pieces.put(error or _END)

    def __iter__(self) -> Iterator[str]:
        tail = ""
        while (piece := self._next(tail)) is not _END:
            if isinstance(piece, Exception):
                raise piece
            yield piece  # type: ignore[misc]  # The consumer checks that it is a string.
            tail = "" if piece is FLUSH else f"{tail}{piece}"[-TAIL_CHARS:]

    def _next(self, tail: str) -> object:
        """Wait for the next piece, or return `FLUSH` if none arrives in time after a complete sentence."""
        seems_complete = last_mark(tail.rstrip().rstrip("*_`")) in tuple(".!?…") and not re.search(_WITHIN_TAG, tail)
        if self._flush_seconds is None or not seems_complete:
            return self._pieces.get()
        with suppress(Empty):
            return self._pieces.get(timeout=self._flush_seconds)
        extra_seconds = (AMBIGUOUS_WAIT_FACTOR - 1) * self._flush_seconds if _may_continue(tail) else 0
        with suppress(Empty):
            return self._pieces.get(timeout=extra_seconds)
        return FLUSH


def _may_continue(tail: str) -> bool:
    """Return True if the final period may belong to a number or an abbreviation."""
    word = tail.split()[-1]
    if not (word.endswith(".") and word.isascii() and "[" not in word):
        return False
    return word[-2:-1].isdigit() or len(list(read(f"{word} Smith", TextOptions(normalize=False)))) == 1
