"""A reply that is written as it is made, to a client who may leave or stop reading."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from starlette.types import Receive, Send

EVENT_STREAM = "text/event-stream"


class Stream:
    """A write raises `TimeoutError` if the client takes nothing for `idle_seconds`."""

    def __init__(self, send: Send, idle_seconds: float) -> None:
        self._send, self._idle_seconds = send, idle_seconds
        self.started = False

    async def start(self, media_type: str, headers: Mapping[str, object] = {}) -> None:
        every = {"content-type": media_type, "cache-control": "no-store", "x-accel-buffering": "no", **headers}  # nginx
        encoded = [(name.encode(), str(value).encode("ascii", "replace")) for name, value in every.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": encoded})
        self.started = True

    async def write(self, data: bytes, more: bool = True) -> None:
        async with asyncio.timeout(self._idle_seconds):
            await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def write_event(self, fields: Mapping[str, Any]) -> None:
        await self.write(f"data: {json.dumps(fields)}\n\n".encode())

    async def end(self) -> None:
        await self.write(b"", more=False)


async def hang_up(receive: Receive) -> None:
    """Returns when the client has left."""
    while (await receive())["type"] != "http.disconnect":
        pass
