"""The base class of HTTP responses that serialize speech events."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import aclosing, suppress
from typing import Any

from fastapi import Response
from fastapi.sse import format_sse_event
from starlette.types import Receive, Scope, Send

from tts.web.context import RequestContext
from tts.web.events import Event, SpeechTask, speech_events

EVENT_STREAM = "text/event-stream"


class SpeechResponse(Response, ABC):
    """Runs one speech request, and lets a subclass write each event.

    Starlette's `StreamingResponse` and FastAPI's `EventSourceResponse` send their headers before the first item, but
    our status and headers depend on the first audio. They also wait without limit for a client that stops reading.
    """

    def __init__(self, context: RequestContext) -> None:
        super().__init__()
        self.context = context
        self.headers_sent = False

    @abstractmethod
    def prepare(self, context: RequestContext) -> SpeechTask:
        """Build the task. This runs on the request's worker thread."""

    @abstractmethod
    async def send_event(self, event: Event) -> None:
        """Serialize one event. If the body is never ended, the connection breaks, which tells of a failure."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive, self._send, self._scope = receive, send, scope
        with suppress(TimeoutError):
            async with aclosing(speech_events(self.context, self.prepare)) as events:
                async for event in events:
                    await self.send_event(event)

    async def send_instead(self, response: Response) -> None:
        """Answer with another response. This is possible only before the headers are sent."""
        await response(self._scope, self._receive, self._send)

    async def send_headers(self, media_type: str, headers: Mapping[str, object] = {}) -> None:
        # `x-accel-buffering` stops nginx from buffering the stream.
        headers = {"content-type": media_type, "cache-control": "no-store", "x-accel-buffering": "no", **headers}
        encoded = [(name.encode(), str(value).encode("ascii", "replace")) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": encoded})
        self.headers_sent = True

    async def write(self, data: bytes, end: bool = False) -> None:
        """Send part of the body. Raise `TimeoutError` if the client reads nothing for `TTS_IDLE_SECONDS`."""
        async with asyncio.timeout(self.context.service.settings.idle_seconds):
            await self._send({"type": "http.response.body", "body": data, "more_body": not end})

    async def write_sse(self, fields: Mapping[str, Any], end: bool = False) -> None:
        await self.write(format_sse_event(data_str=json.dumps(fields)), end)
