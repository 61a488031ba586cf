"""Buffers text that arrives in pieces, so that a scanner can look ahead in it."""

from collections.abc import Iterable, Iterator
from typing import Any

from tts.text.patterns import compiled

SLICE_CHARS = 1024


class _Flush(str):
    pass


FLUSH: str = _Flush()  # An empty piece that ends the current sentence, so that it is spoken without waiting.


class SourceBuffer:
    """A cursor over streamed text, which pulls more pieces only when a result depends on them.

    No result depends on where the pieces are split. A line feed is added after the last piece, so that every word and
    line has an end. At a `FLUSH`, the text appears to end until `resume` is called.
    """

    def __init__(self, pieces: Iterable[str]) -> None:
        self.position = 0
        self._pieces = iter(pieces)
        self._finished = False
        self._flushing = False
        self._window = ""
        self._offset = 0  # The position of the window in the whole text.
        self._absent_until: dict[str, int] = {}

    def peek(self, ahead: int = 0) -> str:
        """Return the character at `position + ahead`, or "" outside the text. `ahead` may be -1."""
        while (index := self.position + ahead - self._offset) >= len(self._window):
            if not self._pull():
                return ""
        return self._window[index] if index >= 0 else ""

    @property
    def at_end(self) -> bool:
        """Return True at the added line feed or at a `FLUSH`. This is valid only after a call to `peek`."""
        end = self._offset + len(self._window)
        return (self._finished and self.position >= end - 1) or (self._flushing and self.position >= end)

    def resume(self) -> bool:
        """Continue after a `FLUSH`, and return False if the text has really ended."""
        flushed, self._flushing = self._flushing, False
        self.position = min(self.position, self._offset + len(self._window))
        return flushed

    def match_run(self, pattern: str, max_chars: int) -> str:
        """Return up to `max_chars` characters that match a repeated character class, such as `[ab]*`."""
        while True:
            index = self.position - self._offset
            found: str = compiled(pattern).match(self._window, index, index + max_chars)[0]
            if len(found) == max_chars or index + len(found) < len(self._window) or not self._pull():
                return found

    def match(self, pattern: str, max_chars: int) -> Any:
        """Return a match of at most `max_chars` characters at `position`, or None, without consuming it.

        No match of `pattern` may be a prefix of a longer match, or end in a negative lookahead. In both cases, the
        result would depend on how much text has arrived.
        """
        while True:
            index = self.position - self._offset
            found = compiled(pattern).match(self._window, index, index + max_chars, partial=True)
            if found is None or not found.partial:
                return found
            if index + max_chars <= len(self._window) or not self._pull():
                return None

    def take(self, pattern: str, max_chars: int) -> Any:
        """Return the result of `match`, and consume the matched text."""
        if found := self.match(pattern, max_chars):
            self.position += len(found[0])
        return found

    def skip_past(self, closing: str, max_chars: int) -> None:
        """Advance past the next `closing`, ignoring case, unless it is more than `max_chars` characters away."""
        pattern = compiled(f"(?i){closing}")
        limit = self.position + max_chars
        while True:
            # Remembering failed searches keeps thousands of unclosed openers linear.
            start = max(self.position, self._absent_until.get(closing, 0) - len(closing))
            if found := pattern.search(self._window, start - self._offset, limit - self._offset):
                self.position = self._offset + found.end()
                return
            self._absent_until[closing] = min(limit, self._offset + len(self._window))
            if self._absent_until[closing] == limit or not self._pull():
                return

    def _pull(self) -> bool:
        """Append the next piece to the window, and return False if there is none for now."""
        if self._finished or self._flushing:
            return False
        if (piece := next(self._pieces, None)) is None:
            piece, self._finished = "\n", True
        if piece is FLUSH:
            self._flushing = True
            return False
        passed = max(0, self.position - 1 - self._offset)
        self._window = self._window[passed:] + piece
        self._offset += passed
        return True


def split_long_pieces(pieces: Iterable[str]) -> Iterator[str]:
    """Split long pieces, because a `SourceBuffer` copies its window each time that it pulls one."""
    for piece in pieces:
        if piece is FLUSH:
            yield piece
        for start in range(0, len(piece), SLICE_CHARS):
            yield piece[start : start + SLICE_CHARS]
