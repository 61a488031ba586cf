"""Connections that carry a conversation: both WebSockets and Wyoming. Each request on one is a turn."""

import asyncio
import time
from abc import ABC, abstractmethod
from contextlib import aclosing
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from tts.errors import BusyError
from tts.synthesis.transcript import Transcript
from tts.text import FLUSH
from tts.text.live import LiveText
from tts.web.api.options import SpeechOptions
from tts.web.context import RequestContext
from tts.web.errors import ApiError, to_api_error
from tts.web.events import (
    MAX_CHARACTERS,
    Audio,
    Cancelled,
    Done,
    Error,
    Event,
    FinalEvent,
    SpeechTask,
    Started,
    Timestamps,
    check_length,
    speech_events,
)
from tts.web.service import Service

MAX_OPEN_TURNS = 128  # Pipecat sends every sentence of a reply at once, each as a turn.
MAX_IDLE_POLL_SECONDS = 1
TURN_OVERHEAD_CHARACTERS = 1000  # In the history, a turn counts as this many characters plus its text.


class Turn:
    """One request in a conversation. If it is created without `text`, the text arrives later through `write`."""

    def __init__(self, options: SpeechOptions, text: str | None = None, flush_seconds: float | None = None) -> None:
        self.options, self.text = options, text or ""
        self.text_complete = text is not None
        self.transcript = Transcript()  # This covers the audio that has been sent.
        self.context: RequestContext | None = None  # This is set from the start of synthesis until `finished`.
        self.started: Started | None = None  # The event, once it has been sent.
        self.outcome: FinalEvent | None = None
        self.ready = asyncio.Event()  # The turn has words or has ended. Until then, it takes no concurrency slot.
        self.stop_requested = asyncio.Event()  # The turn was cancelled or has failed, but may still be speaking.
        self.finished = asyncio.Event()  # The outcome has been sent.
        self._live = None if self.text_complete else LiveText(flush_seconds)
        self._flushed_length = 0
        if self.text_complete:
            self.ready.set()

    def spoken_text(self, seconds: float | None = None) -> str:
        """Return the text that has been sent as audio, or that lies within the first `seconds` of that audio."""
        if isinstance(self.outcome, Done) and (seconds is None or seconds >= self.transcript.seconds):
            return self.text
        return self.text[: self.transcript.said(seconds)]

    def write(self, text: str) -> None:
        if self._live and text:
            self.text += text
            self._live.write(text)
        if self.context:
            self.context.stats.characters = len(self.text)

    def flush(self) -> None:
        """Speak the text so far without waiting for the end of its sentence."""
        if self._live and len(self.text) > self._flushed_length:
            self._flushed_length = len(self.text)
            self._live.write(FLUSH)

    def end_text(self) -> None:
        self.text_complete = True
        self.ready.set()
        if self._live:
            self._live.end()

    def stop(self, error: ApiError | None = None) -> None:
        """Cancel the turn, or fail it with `error`. A message that is being sent is still sent whole."""
        self.outcome = self.outcome or (Error(error) if error else Cancelled())
        self.stop_requested.set()
        self.ready.set()

    def prepare(self, context: RequestContext) -> SpeechTask:
        text = iter(self._live) if self._live else self.text
        return self.options.to_task(context, text, self.options.response_format or "pcm")


TurnT = TypeVar("TurnT", bound=Turn)
MessageT = TypeVar("MessageT")


class Conversation(ABC, Generic[TurnT, MessageT]):
    """One connection. Its turns are spoken in order, so it holds at most one concurrency slot.

    A subclass implements the protocol. Its methods raise `ConnectionError` to end the conversation.
    """

    route: str  # This is the label in the metrics and the log.

    def __init__(self, service: Service, built_in_only: bool) -> None:
        self.service, self.built_in_only = service, built_in_only
        self.idle_seconds = service.settings.idle_seconds
        self.turns: list[TurnT] = []  # These are the open turns. Only the first can be speaking.
        # A client is still playing a turn long after it was sent, and may ask about it. This keeps about 100 turns by
        # the protocol's id. Realtime also keeps its text items here.
        self.history: LRUCache[Any, Any] = LRUCache(
            MAX_CHARACTERS + TURN_OVERHEAD_CHARACTERS, lambda turn: len(turn.text) + TURN_OVERHEAD_CHARACTERS
        )
        self._turn_added = asyncio.Event()
        self.mark_active()

    @abstractmethod
    async def receive(self) -> MessageT:
        """Return the client's next message."""

    @abstractmethod
    async def handle(self, message: MessageT) -> None:
        """Act on a message."""

    @abstractmethod
    async def reject(self, error: ApiError, message: MessageT | None = None) -> None:
        """Report an exception from `receive` or `handle`."""

    @abstractmethod
    async def send_event(self, turn: TurnT, event: Event) -> None:
        """Serialize one event. Every turn gets exactly one final event."""

    async def close_idle(self) -> None:
        """Tell an idle client why the connection is about to close, if the protocol has a way."""

    async def run(self) -> None:
        """Serve the connection until it is closed or idle. Any turn that is being spoken is then cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for loop in (self._receive_messages, self._speak_turns, self._enforce_idle_timeout):
                    tasks.create_task(loop())
        except* ConnectionError:
            pass

    @property
    def holds_slot(self) -> bool:
        return bool(self.turns and self.turns[0].context)

    def mark_active(self) -> None:
        """Restart the idle timeout. Not every message does this, or blank ones could hold a slot indefinitely."""
        self._active_at = time.monotonic()

    def check_limits(self, new_characters: int, new_turns: int = 0) -> None:
        """Raise an error if the open turns would become too many or too long."""
        if len(self.turns) + new_turns > MAX_OPEN_TURNS:
            raise BusyError(f"{MAX_OPEN_TURNS} texts are waiting on this connection. Let some finish.")
        check_length(new_characters + sum(len(turn.text) for turn in self.turns))

    def add_turn(self, turn: TurnT) -> None:
        self.turns.append(turn)
        self._turn_added.set()

    def add_text(self, turn: TurnT, text: str) -> None:
        self.check_limits(len(text))
        turn.write(text)
        if any(map(str.isalnum, text)):
            turn.ready.set()
            self.mark_active()

    async def stop_turns(self, *turns: TurnT, error: ApiError | None = None) -> None:
        """Stop the turns and wait for their final events, so that the next message finds them finished."""
        for turn in turns:
            turn.stop(error)
        for turn in turns:
            await (turn.finished.wait() if turn.context else self._finish(turn))

    async def _receive_messages(self) -> None:
        while True:
            message = None
            try:
                await self.handle(message := await self.receive())
            except ConnectionError:
                raise
            except Exception as error:
                await self.reject(to_api_error(error), message)
            await asyncio.sleep(0)  # A flood of buffered messages must not starve the other connections.

    async def _enforce_idle_timeout(self) -> None:
        while time.monotonic() - self._active_at <= self.idle_seconds:
            await asyncio.sleep(min(self.idle_seconds / 4, MAX_IDLE_POLL_SECONDS))
            # A client that is waiting for the server is not idle.
            if any(turn.text_complete or (turn.context and turn.context.queue_position) for turn in self.turns[:1]):
                self.mark_active()
        await self.close_idle()
        raise ConnectionError

    async def _speak_turns(self) -> None:
        while await self._turn_added.wait():
            self._turn_added.clear()
            while self.turns:
                turn = self.turns[0]
                await turn.ready.wait()
                try:
                    if not turn.outcome:
                        await self._speak(turn)
                finally:
                    turn.end_text()  # This releases the thread that reads the text.
                await self._finish(turn)

    async def _speak(self, turn: TurnT) -> None:
        turn.context = RequestContext(self.service, self.route, turn.stop_requested.wait, self.built_in_only)
        turn.context.stats.characters = len(turn.text)
        async with aclosing(speech_events(turn.context, turn.prepare)) as events:
            async for event in events:
                if isinstance(event, FinalEvent):
                    turn.outcome = turn.outcome or event
                    return
                await self.send_event(turn, event)
                if isinstance(event, Started):
                    turn.started = event
                elif isinstance(event, Timestamps | Audio):
                    turn.transcript.add(event)

    async def _finish(self, turn: TurnT) -> None:
        if turn in self.turns and turn.outcome:
            self.turns.remove(turn)
            await self.send_event(turn, turn.outcome)
            turn.context = None  # Otherwise the history would keep an unloaded model in memory.
            turn.finished.set()
