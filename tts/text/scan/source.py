"""A window on text that arrives in pieces."""

from collections.abc import Iterable, Iterator
from typing import Any

from tts.text.patterns import compiled

SLICE = 1024


class _Flush(str):
    pass


FLUSH: str = _Flush()  # a piece with no characters: what came before it is a whole sentence, and waits for no more


class Source:
    """Answers questions about the text at `position`, pulling pieces only until the answer is sure.

    No answer depends on where the pieces break. A line feed is added after the last piece,
    so that every word and line has an end. At a `FLUSH` the text seems to end, until `resume`.
    """

    def __init__(self, pieces: Iterable[str]) -> None:
        self.position = 0
        self._pieces = iter(pieces)
        self._finished = False
        self._flushing = False
        self._window = ""
        self._offset = 0  # of the window in the whole text
        self._absent_until: dict[str, int] = {}

    def peek(self, ahead: int = 0) -> str:
        """One character, or "" outside the text. `ahead` may be -1."""
        while (index := self.position + ahead - self._offset) >= len(self._window):
            if not self._pull():
                return ""
        return self._window[index] if index >= 0 else ""

    @property
    def at_end(self) -> bool:
        """True from the added line feed on. Ask after a `peek`."""
        end = self._offset + len(self._window)
        return (self._finished and self.position >= end - 1) or (self._flushing and self.position >= end)

    def resume(self) -> bool:
        """Go on past a `FLUSH`. False at the true end."""
        flushed, self._flushing = self._flushing, False
        self.position = min(self.position, self._offset + len(self._window))
        return flushed

    def run(self, pattern: str, most: int) -> str:
        """The run of a repeated character class, such as `[ab]*`, of at most `most` characters."""
        while True:
            index = self.position - self._offset
            found: str = compiled(pattern).match(self._window, index, index + most)[0]
            if len(found) == most or index + len(found) < len(self._window) or not self._pull():
                return found

    def match(self, pattern: str, most: int) -> Any:
        """A match of at most `most` characters, or None.

        No match of `pattern` may be the start of a longer one, or end in a negative look-ahead: both would depend on
        how much text has come.
        """
        while True:
            index = self.position - self._offset
            found = compiled(pattern).match(self._window, index, index + most, partial=True)
            if found is None or not found.partial:
                return found
            if index + most <= len(self._window) or not self._pull():
                return None

    def take(self, pattern: str, most: int) -> Any:
        """`match`, and step over what it found."""
        if found := self.match(pattern, most):
            self.position += len(found[0])
        return found

    def skip_past(self, closing: str, most: int) -> None:
        """Step past the next `closing` (in any case), unless it is over `most` characters away."""
        pattern = compiled(f"(?i){closing}")
        limit = self.position + most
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


def slices(pieces: Iterable[str]) -> Iterator[str]:
    """Pieces that are short enough for a `Source`, which copies its window at each pull."""
    for piece in pieces:
        if piece is FLUSH:
            yield piece
        for start in range(0, len(piece), SLICE):
            yield piece[start : start + SLICE]
