"""A WebSocket that carries JSON events, with the limits that both of ours share."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

from fastapi import WebSocket, WebSocketDisconnect

from tts.errors import InputError
from tts.web.middleware import MAX_MESSAGE_BYTES, is_limited_to_built_in_voices
from tts.web.service import Service

SUBPROTOCOL = "realtime"
LONGEST_ID = 128  # characters, of one that a client chooses

Event = dict[str, Any]
Arrival = TypeVar("Arrival")

NORMAL, GOING_AWAY, POLICY, TOO_BIG, FAILED, TRY_LATER = 1000, 1001, 1008, 1009, 1011, 1013


class IdleClock:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.note_activity()

    def note_activity(self) -> None:
        """A message alone is none, or empty ones would hold a connection and its place for ever."""
        self._active_at = time.monotonic()

    async def wait(self, message: Awaitable[Arrival], owes_reply: Callable[[], bool]) -> Arrival:
        """Raises `TimeoutError` for an idle client. While `owes_reply()`, the wait is ours, and does not count."""
        arrival = asyncio.ensure_future(message)
        try:
            while not arrival.done():
                if owes_reply():
                    self.note_activity()
                elif time.monotonic() - self._active_at > self.seconds:
                    raise TimeoutError
                await asyncio.wait([arrival], timeout=self.seconds / 4)
        finally:
            arrival.cancel()
        return arrival.result()


class EventSocket(IdleClock):
    """Every method but `close` raises `ConnectionError` once the socket is over, for whatever reason."""

    def __init__(self, socket: WebSocket) -> None:
        self.service: Service = socket.app.state.service
        self._socket, self.built_in_only = socket, is_limited_to_built_in_voices(socket.scope)
        super().__init__(self.service.settings.idle_seconds)

    @classmethod
    async def accept(cls, socket: WebSocket) -> Self:
        """Complete the handshake. A browser that offers subprotocols needs one back, but never the one with the key."""
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None)
        return cls(socket)

    async def receive(self, owes_reply: Callable[[], bool]) -> Event:
        try:
            message = await self.wait(self._socket.receive(), owes_reply)
        except TimeoutError:
            await self.close(GOING_AWAY, f"Idle for {self.seconds:g} s.")
            raise ConnectionError from None
        if message["type"] == "websocket.disconnect":
            raise ConnectionError
        data = message.get("text") or message.get("bytes") or ""
        if len(data) > MAX_MESSAGE_BYTES:
            await self.close(TOO_BIG, f"A message may have at most {MAX_MESSAGE_BYTES:,} bytes.")
            raise ConnectionError
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(data), dict):
                return event
        raise InputError("Each message must be a JSON object.")

    async def send(self, event: Event | bytes) -> None:
        try:
            async with asyncio.timeout(self.seconds):
                await (
                    self._socket.send_bytes(event)
                    if isinstance(event, bytes)
                    else self._socket.send_text(json.dumps(event))
                )
        except (WebSocketDisconnect, RuntimeError, OSError) as error:
            raise ConnectionError from error
        if isinstance(event, bytes) or event["type"] != "error":
            self.note_activity()

    async def close(self, code: int = NORMAL, reason: str = "") -> None:
        with suppress(WebSocketDisconnect, RuntimeError, OSError):
            await self._socket.close(code, reason)
