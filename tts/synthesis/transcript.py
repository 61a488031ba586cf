"""What a listener has heard, for a speaker who is interrupted."""

from typing import Protocol

from tts.audio.captions import Mark


class Timed(Protocol):
    @property
    def seconds(self) -> float: ...
    @property
    def marks(self) -> tuple[Mark, ...]: ...
    @property
    def estimates(self) -> tuple[Mark, ...]: ...


class Transcript:
    """Gathers the best time for each word from a request's chunks."""

    def __init__(self) -> None:
        self.seconds = 0.0  # of all the chunks
        self._words: dict[int, Mark] = {}

    def add(self, chunk: Timed) -> None:
        self.seconds += chunk.seconds
        # In this order, since the estimates of a sentence's words tell more than its one mark.
        self._words |= {mark.first: mark for mark in (*chunk.marks, *chunk.estimates)}

    @property
    def words(self) -> list[Mark]:
        return [self._words[first] for first in sorted(self._words)]

    def said(self, seconds: float | None = None) -> int:
        """The characters of the text that the chunks speak, or their first `seconds`. A word counts from its middle."""
        until = self.seconds if seconds is None else min(seconds, self.seconds)
        return max((word.last for word in self._words.values() if word.start + word.end <= 2 * until), default=0)
