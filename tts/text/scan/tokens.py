"""Defines the events that the scanners yield to the later stages."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from tts.text.types import Ending, Pause, Phonemes


@dataclass(frozen=True)
class Token:
    """A run of the source between spaces, without its markup."""

    written: str
    text: str  # The form that later stages normalize and speak.
    start: int
    end: int
    spaced: bool = False  # True if a plain space follows, so that the line probably continues.
    phonemes: Phonemes = ()


@dataclass(frozen=True)
class Break:
    """The end of a heading, list item or paragraph."""

    ending: Ending


@dataclass(frozen=True)
class VoiceChange:
    name: str | None  # None returns to the request's voice.


@dataclass(frozen=True)
class SpeedChange:
    speed: float  # A multiple of the request's speed.


Control = Break | Pause | VoiceChange | SpeedChange
Event = Token | Control


class Lookahead(Iterator[Event]):
    """An iterator over events that can peek ahead. It pulls an event only when that event is requested."""

    def __init__(self, events: Iterator[Event]) -> None:
        self._events = events
        self._seen: deque[Event] = deque()

    def __next__(self) -> Event:
        return self._seen.popleft() if self._seen else next(self._events)

    def token(self, index: int = 0) -> Token | None:
        """Return the event `index` places ahead if it is a token, and otherwise None."""
        while len(self._seen) <= index:
            if (event := next(self._events, None)) is None:
                return None
            self._seen.append(event)
        event = self._seen[index]
        return event if isinstance(event, Token) else None
