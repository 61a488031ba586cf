"""What passes between the stages of the front end."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from tts.text.script import Ending, Pause


@dataclass(frozen=True)
class Token:
    """A run of the source between spaces, without its markup."""

    written: str
    text: str  # what the next stage works on
    start: int
    end: int
    spaced: bool = False  # a plain space follows, so the line probably goes on


@dataclass(frozen=True)
class Break:
    """The end of a heading, list item or paragraph."""

    ending: Ending


@dataclass(frozen=True)
class VoiceChange:
    name: str | None  # None: back to the request's


@dataclass(frozen=True)
class SpeedChange:
    speed: float  # times the request's


Control = Break | Pause | VoiceChange | SpeedChange
Event = Token | Control


class Lookahead:
    """Events that can be seen before they are taken. None is pulled until it is asked for."""

    def __init__(self, events: Iterator[Event]) -> None:
        self._events = events
        self._seen: deque[Event] = deque()

    def __iter__(self) -> "Lookahead":
        return self

    def __next__(self) -> Event:
        return self._seen.popleft() if self._seen else next(self._events)

    def token(self, index: int = 0) -> Token | None:
        """The event `index` places ahead, if it is a token."""
        while len(self._seen) <= index:
            if (event := next(self._events, None)) is None:
                return None
            self._seen.append(event)
        event = self._seen[index]
        return event if isinstance(event, Token) else None
