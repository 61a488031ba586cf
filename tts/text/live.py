"""Text that one thread writes while another reads it aloud."""

import re
from collections.abc import Iterator
from queue import Empty, SimpleQueue

from tts.text.characters import last_mark
from tts.text.options import TextOptions
from tts.text.reader import read
from tts.text.scan.source import FLUSH

TAIL = 40  # characters
DOUBT = 5  # times the wait, after a point that may belong to a number or an abbreviation

_WITHIN_TAG = r"""<[?!]$|<[\w:-]+ [^<>]*=["'][^<>]*$"""  # as in <break time="1.
_END = object()


class LiveText:
    """Its reader cannot tell that "Hello." is over until more comes. So `flush_seconds` of quiet after it say so."""

    def __init__(self, flush_seconds: float | None = None) -> None:
        self._flush_seconds = flush_seconds
        self._pieces: SimpleQueue[object] = SimpleQueue()

    @property
    def unread(self) -> int:
        return self._pieces.qsize()

    def write(self, piece: str) -> None:
        self._pieces.put(piece)

    def end(self, error: Exception | None = None) -> None:
        """The reader gets `error` after the text before it."""
        self._pieces.put(error or _END)

    def __iter__(self) -> Iterator[str]:
        tail = ""
        while (piece := self._next(tail)) is not _END:
            if isinstance(piece, Exception):
                raise piece
            yield piece  # type: ignore[misc]  # its reader checks that it is a string
            tail = "" if piece is FLUSH else f"{tail}{piece}"[-TAIL:]

    def _next(self, tail: str) -> object:
        seems_over = last_mark(tail.rstrip().rstrip("*_`")) in tuple(".!?…") and not re.search(_WITHIN_TAG, tail)
        if self._flush_seconds is None or not seems_over:
            return self._pieces.get()
        try:
            return self._pieces.get(timeout=self._flush_seconds)
        except Empty:
            pass
        try:
            return self._pieces.get(timeout=(DOUBT - 1) * self._flush_seconds if _may_go_on(tail) else 0)
        except Empty:
            return FLUSH


def _may_go_on(tail: str) -> bool:
    word = tail.split()[-1]
    if not (word.endswith(".") and word.isascii() and "[" not in word):
        return False
    return word[-2:-1].isdigit() or len(list(read(f"{word} Smith", TextOptions(normalize=False)))) == 1
