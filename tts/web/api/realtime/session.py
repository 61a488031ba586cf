"""One Realtime connection, with its settings, conversation items and responses."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, status
from pydantic import BaseModel, Field

from tts.errors import InputError
from tts.web.api.options import SpeechOptions
from tts.web.api.realtime.fields import TextItem, apply_settings, extract_script, join_text, new_id, output_json
from tts.web.api.realtime.response import Response
from tts.web.api.sockets import Json, WebSocketConversation
from tts.web.errors import ApiError, to_api_error
from tts.web.events import Error, Event, FinalEvent, check_length

router = APIRouter()

BLANK_TEXT = 'The text is blank. Give it in a user message, or in instructions after "Say exactly the following:".'
ROUNDING_SECONDS = 0.05  # A client may report this much more audio than we sent.


@router.websocket("/v1/realtime")
async def realtime(websocket: WebSocket, model: str | None = None) -> None:
    with suppress(ConnectionError):
        await _Session(websocket, model).serve()


class _Truncate(BaseModel):
    item_id: str
    audio_end_ms: int = Field(ge=0, le=2**53)
    content_index: int = Field(default=0, ge=0, le=0)


class _Session(WebSocketConversation[Response]):
    """Each response is a turn. The history holds the recent text items and responses, by item id."""

    route = "realtime"

    def __init__(self, socket: WebSocket, model: str | None) -> None:
        super().__init__(socket)
        self._id, self._options = new_id("sess"), SpeechOptions(model=model, response_format="pcm")
        self._unspoken: list[TextItem] = []  # The next response speaks these, unless it has its own text.

    async def serve(self) -> None:
        await self.accept()
        try:
            await self._configure("session.created", self._options)
        except InputError as error:
            await self.reject(to_api_error(error))
            await self.close(status.WS_1008_POLICY_VIOLATION)
        else:
            await self.run()

    async def handle(self, message: Json) -> None:
        self.mark_active()  # Any message counts, because a session holds no slot while it waits for the client.
        match message.get("type"):
            case "session.update":
                await self._configure("session.updated", apply_settings(self._options, message.get("session")))
            case "conversation.item.create":
                await self._add_item(TextItem.parse(message.get("item")))
            case "conversation.item.retrieve":
                item = self._find_item(message.get("item_id"))
                await self._send_json("conversation.item.retrieved", item=item.to_item())
            case "conversation.item.delete":
                await self._delete_item(message.get("item_id"))
            case "conversation.item.truncate":
                await self._truncate_item(_Truncate.model_validate(message))
            case "response.create":
                await self._create_response(message.get("response") or {})
            case "response.cancel":
                await self._cancel_response(message)
            case other:
                raise InputError(f"This server only speaks text, and does not support the event {other!r:.60}.")

    async def reject(self, error: ApiError, message: Json | None = None) -> None:
        cause = (message or {}).get("event_id")
        await self._send_json("error", error=error.to_json() | {"event_id": cause if isinstance(cause, str) else None})

    async def send_event(self, turn: Response, event: Event) -> None:
        if isinstance(event, FinalEvent):
            self.history[turn.item_id] = turn
        if isinstance(event, Error):
            await self.reject(event.error)
        for kind, fields in turn.serialize(event):
            await self._send_json(kind, **fields)

    async def _configure(self, reply_type: str, options: SpeechOptions) -> None:
        self.service.models.name_of(options.model)  # This refuses an unknown model.
        self._options = options
        session = {"id": self._id, "object": "realtime.session", "type": "realtime", "model": options.model}
        output = {"output_modalities": ["audio"], "audio": {"output": output_json(options)}}
        await self._send_json(reply_type, session=session | output)

    async def _add_item(self, item: TextItem) -> None:
        check_length(len(item.text))
        if item.role != "system" and item.text:
            check_length(len(join_text([*self._unspoken, item])))
            self._unspoken.append(item)
        self.history[item.id] = item
        await self._send_json("conversation.item.added", item=item.to_item())
        await self._send_json("conversation.item.done", item=item.to_item())

    def _find_item(self, id: object) -> TextItem | Response:
        open_response = next((each for each in self.turns if each.item_id == id), None)
        if item := open_response or (self.history.get(id) if isinstance(id, str) else None):
            return item
        raise InputError(f"There is no item {id!r:.60}. Only the most recent items are kept.", "item_id")

    async def _delete_item(self, id: Any) -> None:
        if isinstance(item := self._find_item(id), Response) and item in self.turns:
            await self.stop_turns(item)
        self.history.pop(id, None)
        self._unspoken = [each for each in self._unspoken if each.id != id]
        await self._send_json("conversation.item.deleted", item_id=id)

    async def _truncate_item(self, request: _Truncate) -> None:
        response, seconds = self._find_item(request.item_id), request.audio_end_ms / 1000
        if not isinstance(response, Response):
            raise InputError("Only an item that the server spoke can be truncated.", "item_id")
        sent = response.transcript.seconds if response.truncated_at is None else response.truncated_at
        if seconds > sent + ROUNDING_SECONDS:
            raise InputError(f"That item has only {int(1000 * sent)} ms of audio.", "audio_end_ms")
        response.truncated_at = seconds
        if response in self.turns:
            await self.stop_turns(response)
        transcript = response.spoken_text(seconds)
        await self._send_json("conversation.item.truncated", **request.model_dump(), transcript=transcript)

    async def _create_response(self, fields: Any) -> None:
        """Queue a response. Its text comes from its input, or else its instructions, or else the unspoken items."""
        items = fields.get("input") if isinstance(fields, dict) else None
        if not isinstance(items, list | None):
            raise InputError("A response's input must be a list of items.", "input")
        text = join_text([self._parse_input(item) for item in items or ()])
        if not text.strip():
            fields, text = extract_script(fields)
        options, uses_unspoken = apply_settings(self._options, fields), not text and items is None
        text = join_text(self._unspoken) if uses_unspoken else text
        self.check_limits(len(text), new_turns=1)
        if uses_unspoken:
            self._unspoken = []
        response = Response(options, text, fields)
        if not text.strip():
            response.stop(ApiError(400, BLANK_TEXT, "invalid_value"))
        await self._send_json("response.created", response=response.to_json("in_progress"))
        self.add_turn(response)

    def _parse_input(self, item: Any) -> TextItem:
        if isinstance(item, dict) and item.get("type") == "item_reference":
            known = self._find_item(item.get("id"))
            return known if isinstance(known, TextItem) else TextItem(known.item_id, "assistant", known.text)
        return TextItem.parse(item)

    async def _cancel_response(self, message: Json) -> None:
        if response := next((each for each in self.turns if message.get("response_id") in (None, each.id)), None):
            await self.stop_turns(response)
        else:
            await self.reject(ApiError(400, "No such response is in progress.", "response_cancel_not_active"), message)

    async def _send_json(self, kind: str, **fields: Any) -> None:
        await self.send({"type": kind, "event_id": new_id("event"), **fields})
