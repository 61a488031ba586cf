"""Tracks how much of a text has been played, for a voice agent that can be interrupted."""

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
    """Collects the best known time of each word from a stream's chunks. It is not thread-safe."""

    def __init__(self) -> None:
        self.seconds = 0.0  # The duration of the chunks so far.
        self._words: dict[int, Mark] = {}

    def add(self, chunk: Timed) -> None:
        """Record the duration and the word times of the stream's next chunk."""
        self.seconds += chunk.seconds
        # Estimates come last, because those for a sentence's words say more than its single mark.
        self._words |= {mark.first: mark for mark in (*chunk.marks, *chunk.estimates)}

    @property
    def words(self) -> list[Mark]:
        """The words so far, in the order of the text."""
        return [self._words[first] for first in sorted(self._words)]

    def said(self, seconds: float | None = None) -> int:
        """Return how many characters of the text have been spoken. A word counts once half of it has been played.

        `seconds` is how much of the audio was played. The default is all of it.
        """
        until = self.seconds if seconds is None else min(seconds, self.seconds)
        return max((word.last for word in self._words.values() if word.start + word.end <= 2 * until), default=0)
