"""What a connection has been asked to say, one turn after another. Both WebSockets and Wyoming speak through this."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

from tts.errors import BusyError
from tts.synthesis.transcript import Transcript
from tts.text import FLUSH
from tts.text.live import LiveText
from tts.web.api.options import SpeechOptions
from tts.web.api.parts import Part
from tts.web.context import MAX_CHARACTERS, RequestContext, check_length, until_first
from tts.web.errors import ApiError, to_api_error
from tts.web.service import Service

MOST_WAITING = 128  # turns on one connection; Pipecat asks for each sentence of a reply at once
TURN_OVERHEAD_CHARACTERS = 1000  # what a finished turn counts for, beside its text


class Turn:
    """One request. With no `text`, it is still being written."""

    def __init__(self, options: SpeechOptions, text: str | None = None, flush_seconds: float | None = None) -> None:
        self.options, self.format = options, options.response_format or "pcm"
        self.text, self.ended = text or "", text is not None
        self.transcript = Transcript()  # of the audio that has been sent
        self.ticket: RequestContext | None = None  # while it is spoken, and as it finishes
        self.problem: ApiError | None = None
        self.truncated = False  # Set when the turn has been spoken.
        self._live = None if self.ended else LiveText(flush_seconds)
        self._flushed_at, self._all_sent = 0, False
        self.finished = asyncio.Event()
        self._ready, self._stopped, self._sending = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        if self.ended:
            self._ready.set()

    @property
    def cancelled(self) -> bool:
        return self._stopped.is_set() and not self.problem

    def said(self, seconds: float | None = None) -> str:
        """The text that was sent as audio, or in the first `seconds` of that."""
        if self._all_sent and (seconds is None or seconds >= self.transcript.seconds):
            return self.text
        return self.text[: self.transcript.said(seconds)]

    def write(self, text: str) -> bool:
        """Whether it held any words. Until some have come, the turn takes no place on the server."""
        if self._live and text:
            self.text += text
            self._live.write(text)
        if has_words := any(map(str.isalnum, text)):
            self._ready.set()
        return has_words

    def flush(self) -> None:
        if self._live and len(self.text) > self._flushed_at:
            self._flushed_at = len(self.text)
            self._live.write(FLUSH)

    def end(self) -> None:
        self.ended = True
        self._ready.set()
        if self._live:
            self._live.end()

    def stop(self, problem: ApiError | None = None) -> None:
        self.problem = self.problem or problem
        self._stopped.set()
        self._ready.set()
        if self.ticket:
            self.ticket.cancel()

    async def speak(self, new_ticket: Callable[[], RequestContext], send: Callable[[Part], Awaitable[None]]) -> None:
        """Raises only if the connection is lost. Any other failure becomes the turn's `problem`."""
        await self._ready.wait()
        if self._stopped.is_set():
            return
        try:
            with new_ticket() as self.ticket:
                try:
                    await until_first(self._send_all(self.ticket, send), self._until_stopped())
                finally:
                    self.ticket.characters = len(self.text)
                    self.truncated = self.ticket.truncated
        except ConnectionError:
            raise
        except Exception as error:
            if not self._stopped.is_set():
                self.problem = to_api_error(error)
        finally:
            if self._live:
                self._live.end()

    async def _send_all(self, ticket: RequestContext, send: Callable[[Part], Awaitable[None]]) -> None:
        text = iter(self._live) if self._live else self.text
        async for part in ticket.each(self.options.audio(ticket, text, self.format)):
            async with self._sending:
                if self._stopped.is_set():
                    return
                await send(part)
                self.transcript.add(part)
        self._all_sent = True

    async def _until_stopped(self) -> None:
        await self._stopped.wait()
        await self._sending.acquire()  # a message that is cut off may or may not have gone


AnyTurn = TypeVar("AnyTurn", bound=Turn)


class Turns(Generic[AnyTurn]):
    """They are spoken in order, so a connection takes at most one place on the server. Each is finished once."""

    def __init__(
        self,
        service: Service,
        route: str,
        send: Callable[[AnyTurn, Part], Awaitable[None]],
        finish: Callable[[AnyTurn], Awaitable[None]],
        built_in_only: bool = False,
    ) -> None:
        self._new_ticket, self._send, self._finish = (
            partial(RequestContext, service, route, built_in_only),
            send,
            finish,
        )
        self.open: list[AnyTurn] = []
        self._arrived = asyncio.Event()

    @property
    def holds_place(self) -> bool:
        return bool(self.open and self.open[0].ticket)

    def owes_reply(self) -> bool:
        """Whether it is the client that waits for us."""
        return any(turn.ended or (turn.ticket and turn.ticket.place_in_line) for turn in self.open[:1])

    def check_room(self, characters: int, turns: int = 0) -> None:
        if len(self.open) + turns > MOST_WAITING:
            raise BusyError(f"{MOST_WAITING} texts are waiting on this connection. Let some finish.")
        check_length(characters + sum(len(turn.text) for turn in self.open))

    def add(self, turn: AnyTurn) -> None:
        self.open.append(turn)
        self._arrived.set()

    async def stop(self, *turns: AnyTurn, problem: ApiError | None = None) -> None:
        """They are finished when this returns, so the client's next event meets a settled state."""
        for turn in turns:
            turn.stop(problem)
        for turn in turns:
            if turn.ticket:
                await turn.finished.wait()
            else:
                await self._close(turn)

    async def keep_speaking(self) -> None:
        while await self._arrived.wait():
            self._arrived.clear()
            while self.open:
                turn = self.open[0]
                await turn.speak(self._new_ticket, partial(self._send, turn))
                await self._close(turn)

    async def _close(self, turn: AnyTurn) -> None:
        if turn in self.open:
            self.open.remove(turn)
            await self._finish(turn)
            turn.ticket = None  # it would keep a model that has been unloaded
            turn.finished.set()


def finished_turns() -> LRUCache[Any, Any]:
    """For the last hundred or so, or fewer long ones: a client is still playing a turn well after it was sent."""
    return LRUCache(MAX_CHARACTERS + TURN_OVERHEAD_CHARACTERS, lambda turn: len(turn.text) + TURN_OVERHEAD_CHARACTERS)
