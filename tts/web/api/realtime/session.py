"""One socket's settings, items and responses."""

from typing import Any

from pydantic import BaseModel, Field

from tts.errors import InputError
from tts.web.api.options import SpeechOptions
from tts.web.api.parts import Part
from tts.web.api.realtime.fields import Message, apply_settings, extract_script, new_id, output_of, text_of
from tts.web.api.realtime.response import Events, Response
from tts.web.api.sockets import POLICY, Event, EventSocket
from tts.web.api.turns import Turns, finished_turns
from tts.web.context import check_length, until_first
from tts.web.errors import ApiError, to_api_error

NOTHING_TO_SAY = ApiError(
    400,
    'The text is blank. Give it in a user message, or in instructions after "Say exactly the following:".',
    "invalid_value",
)
ROUNDING_SECONDS = 0.05  # by which a client's count of what it played may pass ours


class _Truncate(BaseModel):
    item_id: str
    audio_end_ms: int = Field(ge=0, le=2**53)
    content_index: int = Field(default=0, ge=0, le=0)


class Session:
    def __init__(self, socket: EventSocket, model: str | None) -> None:
        self._socket, self._id = socket, new_id("sess")
        self._options = SpeechOptions(model=model, response_format="pcm")
        self._responses = Turns[Response](
            socket.service, "realtime", self._send_part, self._finish, socket.built_in_only
        )
        self._items = finished_turns()  # the latest messages and responses, by their items' ids
        self._unspoken: list[Message] = []  # for the next response

    async def run(self) -> None:
        try:
            self._socket.service.models.name_of(self._options.model)
        except InputError as error:
            await self._refuse(to_api_error(error), {})
            await self._socket.close(POLICY)
            return
        await self._send("session.created", session=self._describe())
        await until_first(self._listen(), self._responses.keep_speaking())

    async def _listen(self) -> None:
        while True:
            event: Event = {}
            try:
                event = await self._socket.receive(self._responses.owes_reply)
                self._socket.note_activity()  # it holds no place between responses
                await self._handle(event)
            except ConnectionError:
                raise
            except Exception as error:
                await self._refuse(to_api_error(error), event)

    async def _handle(self, event: Event) -> None:
        match event.get("type"):
            case "session.update":
                options = apply_settings(self._options, event.get("session"))
                self._socket.service.models.name_of(options.model)
                self._options = options
                await self._send("session.updated", session=self._describe())
            case "conversation.item.create":
                await self._add(Message.of(event.get("item")))
            case "conversation.item.retrieve":
                await self._send("conversation.item.retrieved", item=self._item(event.get("item_id")).item())
            case "conversation.item.delete":
                await self._delete(event.get("item_id"))
            case "conversation.item.truncate":
                await self._truncate(_Truncate.model_validate(event))
            case "response.create":
                await self._create(event.get("response") or {})
            case "response.cancel":
                await self._cancel(event)
            case other:
                raise InputError(f"This server only speaks text, and has no event {other!r:.60}.")

    async def _add(self, message: Message) -> None:
        check_length(len(message.text))
        if message.role != "system" and message.text:
            check_length(len(text_of([*self._unspoken, message])))
            self._unspoken.append(message)
        self._items[message.id] = message
        await self._send("conversation.item.added", item=message.item())
        await self._send("conversation.item.done", item=message.item())

    def _item(self, id: object) -> Message | Response:
        speaking = next((each for each in self._responses.open if each.item_id == id), None)
        if item := speaking or (self._items.get(id) if isinstance(id, str) else None):
            return item
        raise InputError(f"There is no item {id!r:.60}. Only the latest are kept.", "item_id")

    async def _delete(self, id: Any) -> None:
        if isinstance(item := self._item(id), Response) and item in self._responses.open:
            await self._responses.stop(item)
        self._items.pop(id, None)
        self._unspoken = [message for message in self._unspoken if message.id != id]
        await self._send("conversation.item.deleted", item_id=id)

    async def _truncate(self, cut: _Truncate) -> None:
        response, seconds = self._item(cut.item_id), cut.audio_end_ms / 1000
        if not isinstance(response, Response):
            raise InputError("Only an item that the server spoke can be truncated.", "item_id")
        sent = response.transcript.seconds if response.truncated_at is None else response.truncated_at
        if seconds > sent + ROUNDING_SECONDS:
            raise InputError(f"That item has only {int(1000 * sent)} ms of audio.", "audio_end_ms")
        response.truncated_at = seconds
        if response in self._responses.open:
            await self._responses.stop(response)
        await self._send("conversation.item.truncated", **cut.model_dump(), transcript=response.said(seconds))

    async def _create(self, fields: Any) -> None:
        given = fields.get("input") if isinstance(fields, dict) else None
        if not isinstance(given, list | None):
            raise InputError("A response's input is a list of items.", "input")
        text = text_of([self._message(item) for item in given or ()])
        if not text.strip():
            fields, text = extract_script(fields)
        options, takes_items = apply_settings(self._options, fields), not text and given is None
        text = text_of(self._unspoken) if takes_items else text
        self._responses.check_room(len(text), turns=1)
        self._unspoken = [] if takes_items else self._unspoken
        response = Response(options, text, fields)
        if not text.strip():
            response.stop(NOTHING_TO_SAY)
        await self._send("response.created", response=response.describe("in_progress"))
        self._responses.add(response)

    def _message(self, item: Any) -> Message:
        if isinstance(item, dict) and item.get("type") == "item_reference":
            known = self._item(item.get("id"))
            return known if isinstance(known, Message) else Message(known.item_id, "assistant", known.text)
        return Message.of(item)

    async def _cancel(self, event: Event) -> None:
        wanted = event.get("response_id")
        if response := next((each for each in self._responses.open if wanted in (None, each.id)), None):
            await self._responses.stop(response)
        else:
            await self._refuse(ApiError(400, "No such response is in progress.", "response_cancel_not_active"), event)

    async def _send_part(self, response: Response, part: Part) -> None:
        await self._send_all(response.events_of(part))

    async def _finish(self, response: Response) -> None:
        self._items[response.item_id] = response
        if response.problem:
            await self._refuse(response.problem, {})
        await self._send_all(response.last_events())

    async def _refuse(self, problem: ApiError, event: Event) -> None:
        cause = event.get("event_id")
        await self._send("error", error=problem.detail | {"event_id": cause if isinstance(cause, str) else None})

    async def _send_all(self, events: Events) -> None:
        for kind, fields in events:
            await self._send(kind, **fields)

    async def _send(self, kind: str, **fields: Any) -> None:
        await self._socket.send({"type": kind, "event_id": new_id("event"), **fields})

    def _describe(self) -> Event:
        session = {"id": self._id, "object": "realtime.session", "type": "realtime", "model": self._options.model}
        return session | {"output_modalities": ["audio"], "audio": {"output": output_of(self._options)}}
