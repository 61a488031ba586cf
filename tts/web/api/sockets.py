"""The transport of both WebSocket APIs: JSON messages, with limits on their size and on slow clients."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect, status

from tts.errors import InputError
from tts.web.api.turns import Conversation, TurnT
from tts.web.middleware import MAX_MESSAGE_BYTES, is_limited_to_built_in_voices

SUBPROTOCOL = "realtime"
MAX_ID_CHARACTERS = 128  # This limits the ids that a client chooses.
SEND_ERRORS = (WebSocketDisconnect, RuntimeError, OSError)  # `OSError` includes `TimeoutError`.

Json = dict[str, Any]


class WebSocketConversation(Conversation[TurnT, Json]):
    def __init__(self, socket: WebSocket) -> None:
        super().__init__(socket.app.state.service, is_limited_to_built_in_voices(socket.scope))
        self._socket = socket

    async def accept(self) -> None:
        """Complete the handshake. A browser that offers subprotocols needs one back, but never the one with the key."""
        await self._socket.accept(SUBPROTOCOL if SUBPROTOCOL in self._socket.scope.get("subprotocols", ()) else None)

    async def receive(self) -> Json:
        frame = await self._socket.receive()
        if frame["type"] == "websocket.disconnect":
            raise ConnectionError
        data = frame.get("text") or frame.get("bytes") or ""
        if len(data) > MAX_MESSAGE_BYTES:
            await self.close(status.WS_1009_MESSAGE_TOO_BIG, f"A message may have at most {MAX_MESSAGE_BYTES:,} bytes.")
            raise ConnectionError
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(data), dict):
                return message
        raise InputError("Each message must be a JSON object.")

    async def send(self, message: Json | bytes) -> None:
        """Send a message. Raise `ConnectionError` if the socket is closed, or if the client has stopped reading."""
        try:
            async with asyncio.timeout(self.idle_seconds):
                if isinstance(message, bytes):
                    await self._socket.send_bytes(message)
                else:
                    await self._socket.send_text(json.dumps(message))
        except SEND_ERRORS as error:
            raise ConnectionError from error
        if isinstance(message, bytes) or message["type"] != "error":
            self.mark_active()

    async def close(self, code: int, reason: str = "") -> None:
        with suppress(*SEND_ERRORS):
            await self._socket.close(code, reason)

    async def close_idle(self) -> None:
        await self.close(status.WS_1001_GOING_AWAY, f"The connection was idle for {self.idle_seconds:g} s.")
