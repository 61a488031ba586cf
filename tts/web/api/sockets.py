"""A WebSocket that carries JSON events, with the limits that both of ours share."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect

from tts.errors import InputError
from tts.web.guard import MAX_MESSAGE_BYTES
from tts.web.service import Service

Event = dict[str, Any]

NORMAL, GOING_AWAY, POLICY, TOO_BIG, FAILED, TRY_LATER = 1000, 1001, 1008, 1009, 1011, 1013


class EventSocket:
    """Every method but `close` raises `ConnectionError` once the socket is over, for whatever reason."""

    def __init__(self, socket: WebSocket) -> None:
        self.service: Service = socket.app.state.service
        self._socket, self._idle_seconds = socket, self.service.settings.idle_seconds
        self.note_activity()

    def note_activity(self) -> None:
        """A message alone is none, or empty ones would hold a socket and its place for ever."""
        self._active_at = time.monotonic()

    async def receive(self, owes_reply: Callable[[], bool] = lambda: False) -> Event:
        """While `owes_reply()`, the wait is ours, and does not count as the client's idleness."""
        arrival = asyncio.ensure_future(self._socket.receive())
        try:
            while not arrival.done():
                if owes_reply():
                    self.note_activity()
                elif time.monotonic() - self._active_at > self._idle_seconds:
                    await self.close(GOING_AWAY, f"Idle for {self._idle_seconds:g} s.")
                    raise ConnectionError
                await asyncio.wait([arrival], timeout=self._idle_seconds / 4)
        finally:
            arrival.cancel()
        message = arrival.result()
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
            async with asyncio.timeout(self._idle_seconds):
                await (
                    self._socket.send_bytes(event)
                    if isinstance(event, bytes)
                    else self._socket.send_text(json.dumps(event))
                )
        except (WebSocketDisconnect, RuntimeError, OSError) as error:
            raise ConnectionError from error
        self.note_activity()

    async def close(self, code: int = NORMAL, reason: str = "") -> None:
        with suppress(WebSocketDisconnect, RuntimeError, OSError):
            await self._socket.close(code, reason)
