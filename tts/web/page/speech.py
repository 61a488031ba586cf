"""A stretch of speech for the player, as server-sent events. `static/maker.js` reads them."""

import asyncio
import time
from collections.abc import Generator
from typing import Any

from fastapi import Response
from starlette.types import Receive, Scope, Send

from tts.audio.pcm import silence, to_pcm16
from tts.errors import BusyError
from tts.synthesis.postprocess import NATURAL_PAUSE
from tts.synthesis.text_range import TextRange
from tts.web.context import RequestContext, request_from, until_first
from tts.web.errors import to_api_error
from tts.web.page.choices import load_model
from tts.web.page.gradio_api import encode_message
from tts.web.redaction import public_status
from tts.web.service import Service
from tts.web.streaming import EVENT_STREAM, Stream, hang_up

Message = dict[str, Any]

LINE_SECONDS = 0.2  # between looks at a visitor's place in line
PULSE_SECONDS = 2.0  # the longest that nothing is sent, so that the player can tell a wait from a dead connection


class StretchResponse(Response):
    """The speech lasts as long as its connection, so a Stop can end no other."""

    def __init__(self, service: Service, given: dict[str, Any], text_range: TextRange) -> None:
        super().__init__()
        self._service, self._given, self._text_range = service, given, text_range
        self._sent_at = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stream = Stream(send, self._service.settings.idle_seconds)
        await stream.start(EVENT_STREAM)
        try:
            with RequestContext(self._service, "page") as ticket:
                await until_first(self._speak(ticket, stream), self._tell_place(ticket, stream), hang_up(receive))
        except TimeoutError:  # nothing was read
            return
        except Exception as error:
            draining = self._service.admission.draining
            problem = to_api_error(BusyError("The server is restarting.", draining=True) if draining else error)
            await self._write(stream, {"error": problem.detail, "status": problem.status})
        await stream.end()

    async def _speak(self, ticket: RequestContext, stream: Stream) -> None:
        async for message in ticket.each(self._messages(ticket)):
            await self._write(stream, message)

    async def _tell_place(self, ticket: RequestContext, stream: Stream) -> None:
        place = 0
        while True:
            await asyncio.sleep(LINE_SECONDS)
            if place != (place := ticket.place_in_line) or time.monotonic() > self._sent_at + PULSE_SECONDS:
                await self._write(stream, {"line": place})

    async def _write(self, stream: Stream, message: Message) -> None:
        self._sent_at = time.monotonic()
        await stream.write_event(message)

    def _messages(self, ticket: RequestContext) -> Generator[Message, None, None]:
        given, text_range, request = self._given, self._text_range, request_from(self._given)
        load_model(ticket, self._service.models.speaker_of(request, given.get("model")))
        for seq, chunk in enumerate(ticket.start(given, text_range)):
            message = encode_message(seq, chunk.sample_rate, to_pcm16(chunk.samples)) | {
                "marks": [vars(mark) for mark in chunk.marks],
                "estimates": [vars(mark) for mark in chunk.estimates],
                "notices": chunk.notices,
                "pace": ticket.speech.pace,
                "elapsed": time.monotonic() - ticket.began,
            }
            if chunk.span and (opened := text_range.sentences.pop(chunk.span[0], None)):
                message["sentence"] = chunk.span[0], *opened
            if seq == 0:
                on_cpu = any(notice.kind == "cpu" for notice in chunk.notices)
                message |= {"status": public_status(ticket.speaker, on_cpu), "seed": str(ticket.speech.seed)}
            yield message
        last = text_range.pause_due_after
        pause = NATURAL_PAUSE[last.ending] / (request.speed * last.speed) if last else 0
        samples = len(silence(pause, ticket.speech.sample_rate))
        yield {"done": {"following": text_range.next_start, "index": text_range.index, "silence": samples}}
