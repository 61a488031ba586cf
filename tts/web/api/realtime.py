"""`/v1/realtime`: the part of OpenAI's Realtime protocol that speaks a given text."""

import asyncio
import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, WebSocket

from tts.errors import BusyError, InputError
from tts.web.api.options import PCM_RATE, SpeechOptions
from tts.web.api.sockets import Event, EventSocket
from tts.web.problems import Problem, problem_of
from tts.web.ticket import Ticket, check_length, until_first

router = APIRouter()

FORMATS = {"audio/pcm": "pcm", "audio/pcmu": "mulaw"}
MOST_WAITING = 128  # responses on one socket; Pipecat asks for each sentence of a reply at once


@router.websocket("/v1/realtime")
async def realtime(websocket: WebSocket, model: str | None = None) -> None:
    await websocket.accept()
    with suppress(ConnectionError):
        await _Session(EventSocket(websocket), model).run()


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


@dataclass(eq=False)
class _Response:
    text: str
    options: SpeechOptions
    metadata: Any
    id: str = field(default_factory=lambda: _new_id("resp"))
    cancelled: asyncio.Event = field(default_factory=asyncio.Event)

    def describe(self, status: str, **details: Any) -> Event:
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "status_details": {"type": status, **details} if details else None,
            "metadata": self.metadata,
            "output": [],
        }


class _Session:
    """Responses are spoken one after another, so a socket takes at most one place in the server's queue."""

    def __init__(self, socket: EventSocket, model: str | None) -> None:
        self._socket, self._id = socket, _new_id("sess")
        self._options = SpeechOptions(model=model, response_format="pcm")
        self._open: list[_Response] = []  # the first is being spoken
        self._arrived = asyncio.Event()
        self._items = ""  # text from `conversation.item.create`, for the next response

    async def run(self) -> None:
        await self._send("session.created", session=self._describe())
        await until_first(self._listen(), self._speak_all())

    async def _listen(self) -> None:
        while True:
            event: Event = {}
            try:
                event = await self._socket.receive(owes_reply=lambda: bool(self._open))
                self._socket.note_activity()  # it holds no place between responses
                await self._handle(event)
            except ConnectionError:
                raise
            except Exception as error:
                await self._refuse(problem_of(error), event)

    async def _handle(self, event: Event) -> None:
        match event.get("type"):
            case "session.update":
                self._options = _updated(self._options, event.get("session"))
                await self._send("session.updated", session=self._describe())
            case "conversation.item.create":
                text = f"{self._items}\n\n{_text_of([event.get('item')])}".strip()
                check_length(len(text))
                self._items = text
                await self._send("conversation.item.added", item=event["item"])
            case "response.create":
                await self._create(event.get("response") or {})
            case "response.cancel":
                await self._cancel(event)
            case other:
                raise InputError(f"This server only speaks text, and has no event {other!r:.60}.")

    async def _create(self, fields: Any) -> None:
        options = _updated(self._options, fields)
        text, self._items = (_text_of(fields["input"]), self._items) if "input" in fields else (self._items, "")
        if len(self._open) >= MOST_WAITING:
            raise BusyError(f"{MOST_WAITING} responses are waiting on this socket. Let some finish.")
        check_length(len(text) + sum(len(each.text) for each in self._open))
        response = _Response(text, options, fields.get("metadata"))
        await self._send("response.created", response=response.describe("in_progress"))
        self._open.append(response)
        self._arrived.set()

    async def _cancel(self, event: Event) -> None:
        wanted = event.get("response_id")
        response = next((each for each in self._open if wanted in (None, each.id)), None)
        if response is None:
            await self._refuse(Problem(400, "No such response is in progress.", "response_cancel_not_active"), event)
        elif response is self._open[0]:
            response.cancelled.set()
        else:
            await self._finish(response, "cancelled", reason="client_cancelled")

    async def _speak_all(self) -> None:
        while await self._arrived.wait():
            self._arrived.clear()
            while self._open:
                await self._speak(self._open[0])

    async def _speak(self, response: _Response) -> None:
        try:
            with Ticket(self._socket.service, "realtime") as ticket:
                await until_first(self._send_audio(ticket, response), response.cancelled.wait())
        except ConnectionError:
            raise
        except Exception as error:
            problem = problem_of(error)
            await self._refuse(problem, {})
            await self._finish(response, "failed", error=problem.detail)
            return
        if response.cancelled.is_set():
            await self._finish(response, "cancelled", reason="client_cancelled")
        else:
            await self._finish(response, "completed")

    async def _send_audio(self, ticket: Ticket, response: _Response) -> None:
        audio = response.options.audio(ticket, response.text, str(response.options.response_format))
        place = {"response_id": response.id, "item_id": _new_id("item"), "output_index": 0, "content_index": 0}
        async for data in ticket.each(audio):
            await self._send("response.output_audio.delta", **place, delta=base64.b64encode(data).decode())
        await self._send("response.output_audio.done", **place)

    async def _finish(self, response: _Response, status: str, **details: Any) -> None:
        self._open.remove(response)
        await self._send("response.done", response=response.describe(status, **details))

    async def _refuse(self, problem: Problem, event: Event) -> None:
        await self._send("error", error=problem.detail | {"event_id": event.get("event_id")})

    async def _send(self, kind: str, **fields: Any) -> None:
        await self._socket.send({"type": kind, "event_id": _new_id("event"), **fields})

    def _describe(self) -> Event:
        options = self._options
        pcm = {"type": "audio/pcm", "rate": options.sample_rate or PCM_RATE}
        output = options.model_dump(include={"voice"}) | {
            "format": pcm if options.response_format == "pcm" else {"type": "audio/pcmu"},
            "speed": options.speed or 1.0,
        }
        session = {"id": self._id, "object": "realtime.session", "type": "realtime", "model": options.model}
        return session | {"output_modalities": ["audio"], "audio": {"output": output}}


def _updated(options: SpeechOptions, fields: Any) -> SpeechOptions:
    """With a session's or a response's settings. Our extras ride beside `audio`."""
    try:
        output = (fields.get("audio") or {}).get("output") or {}
        changes = {**fields, **output}
        if format := output.get("format"):
            changes |= {"response_format": FORMATS[format.get("type", "audio/pcm")], "sample_rate": format.get("rate")}
    except (AttributeError, TypeError, KeyError) as error:
        raise InputError(f"Settings go under audio.output, and its format's type is {' or '.join(FORMATS)}.") from error
    return SpeechOptions.model_validate(options.model_dump() | changes).checked()


def _text_of(items: Any) -> str:
    try:
        return "\n\n".join(part["text"] for item in items for part in item["content"])
    except (TypeError, KeyError) as error:
        raise InputError("Give the text to speak at input[].content[].text.") from error
