"""`/v1/audio/speech/stream`: a WebSocket that receives text as it is written, and sends audio as it is generated.

A client that gives its turns ids can have many. Otherwise it has a single turn, after which the socket closes.
"""

from collections import deque
from typing import Annotated, Any

from fastapi import APIRouter, WebSocket, status
from pydantic import BaseModel, Field, StrictBool

from tts.errors import InputError
from tts.settings import FlushSeconds
from tts.web.api.options import SpeechOptions
from tts.web.api.sockets import MAX_ID_CHARACTERS, Json, WebSocketConversation
from tts.web.api.turns import Turn
from tts.web.errors import ApiError
from tts.web.events import Audio, Cancelled, Done, Error, Event, FinalEvent, Started, Timestamps, notice_fields

router = APIRouter()

USAGE = 'Send an optional "start", then {"type": "text", "text": ...} events and any "flush", then "end" or "cancel".'
MAX_PENDING_NOTICES = 32

TurnId = str | int | None


@router.websocket("/v1/audio/speech/stream")
async def stream_text(websocket: WebSocket) -> None:
    conversation = _TextConversation(websocket)
    await conversation.accept()
    await conversation.run()


class _Options(SpeechOptions):
    """These defaults are for a single-turn socket. With turn ids, `_begin_turn` enables both options."""

    marks: StrictBool = False
    flush_seconds: FlushSeconds | None = None


class _Cancel(BaseModel):
    played: Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)] | None = None


# Each type of message may have these fields, in addition to `type` and `turn`.
_FIELDS = {"start": list(_Options.model_fields), "text": ["text"], "cancel": list(_Cancel.model_fields)}


class _Turn(Turn):
    def __init__(self, id: TurnId, options: _Options) -> None:
        super().__init__(options, None, options.flush_seconds)
        self.id, self.wants_marks = id, options.marks
        self.played_seconds: float | None = None  # The client reports this when it cancels.


class _TextConversation(WebSocketConversation[_Turn]):
    route = "text_socket"

    def __init__(self, socket: WebSocket) -> None:
        super().__init__(socket)
        self._defaults: Json = {}  # These options come from a `start` message that named no turn.
        self._multi_turn = False
        # Each notice is sent at the end of its turn, or at the end of any turn if its id is None.
        self._notices: deque[tuple[TurnId, str]] = deque(maxlen=MAX_PENDING_NOTICES)

    async def handle(self, message: Json) -> None:
        self._multi_turn = self._multi_turn or (message.get("turn") is not None and not self.turns)
        kind, id = message.get("type"), self._turn_id(message)
        if self._multi_turn and not self.holds_slot:
            self.mark_active()
        if self._multi_turn and id is None and message.get("turn") is not None:
            rule = f"a whole number, or a string of up to {MAX_ID_CHARACTERS} characters"
            raise InputError(f"A turn's id must be {rule}.", "turn")
        self._note_unknown_fields(message, id)
        turn = self._open_turn(id)
        if kind == "cancel":
            await self._cancel(id, _Cancel.model_validate(message).played)
        elif kind == "start" and id is None and not turn:
            options = _Options.model_validate(self._defaults | message).validated()
            self._defaults = options.model_dump(exclude_unset=True)
        elif self._multi_turn and id is None:
            if kind != "ping":
                raise InputError(f'Name a "turn", as the earlier messages did. {USAGE}', "turn")
        elif id in self.history:
            # Messages for a cancelled or failed turn may already have been in flight, so they are dropped silently.
            if isinstance(self.history[id].outcome, Done):
                raise InputError(f"The turn {id!r} is over. Give the next one a new id.", "turn")
        elif kind == "start" and not turn:
            self._begin_turn(id, message)
        else:
            self._continue_turn(turn or self._begin_turn(id, {}), message)

    async def reject(self, error: ApiError, message: Json | None = None) -> None:
        """Report a bad message, and fail the turn that it names, which would otherwise be spoken with text missing."""
        id = self._turn_id(message or {})
        if turn := self._open_turn(id):
            await self.stop_turns(turn, error=error)
        elif self._multi_turn and (id is None or id in self.history or error.param == "turn"):
            await self.send({"type": "error", "error": error.to_json()})
        else:
            (turn := _Turn(id, _Options())).stop(error)
            await self.send_event(turn, Error(error))

    async def send_event(self, turn: _Turn, event: Event) -> None:
        if isinstance(event, FinalEvent):
            self.history[turn.id] = turn
        close_code = status.WS_1000_NORMAL_CLOSURE
        match event:
            case Started(sample_rate, seed) if self._multi_turn:
                await self._send_json("started", turn, sample_rate=sample_rate, seed=seed)
            case Timestamps() if turn.wants_marks:
                await self._send_json("marks", turn, **event.to_json())
            case Audio(data) if data:
                await self.send(data)
            case Done(_, notices) if turn.started:
                fields = notice_fields(notices) | {"notices": [*self._take_notices(turn), *notices]}
                await self._send_json(
                    "done", turn, sample_rate=turn.started.sample_rate, seed=turn.started.seed, **fields
                )
            case Cancelled():
                await self._send_cancelled(turn, turn.played_seconds)
            case Error(error):
                await self._send_json("error", turn, error=error.to_json())
                close_code = _close_code(error)
        if isinstance(event, FinalEvent) and not self._multi_turn:
            await self.close(close_code)
            raise ConnectionError

    def _turn_id(self, message: Json) -> TurnId:
        """Return the message's turn id, or None if it has no valid one or the socket has a single turn."""
        id = message.get("turn")
        return id if self._multi_turn and type(id) in (str, int) and len(str(id)) <= MAX_ID_CHARACTERS else None

    def _open_turn(self, id: TurnId) -> _Turn | None:
        return next((turn for turn in self.turns if turn.id == id), None)

    def _begin_turn(self, id: TurnId, fields: Json) -> _Turn:
        implied = {"marks": True, "flush_seconds": self.service.settings.flush_seconds} if self._multi_turn else {}
        self.check_limits(0, new_turns=1)
        self.add_turn(turn := _Turn(id, _Options.model_validate(implied | self._defaults | fields).validated()))
        return turn

    def _continue_turn(self, turn: _Turn, message: Json) -> None:
        match message:
            case {"type": "text", "text": str(text)} if not turn.text_complete:
                self.add_text(turn, text)
            case {"type": "flush"} if not turn.text_complete:
                turn.flush()
            case {"type": "end"} if not turn.text_complete:
                turn.end_text()
            case _:
                raise InputError(USAGE)

    async def _cancel(self, id: TurnId, played_seconds: float | None) -> None:
        if turns := [turn for turn in self.turns if id in (None, turn.id)]:
            turns[0].played_seconds = played_seconds
            await self.stop_turns(*turns)
        elif id in self.history:
            await self._send_cancelled(self.history[id], played_seconds)
        else:
            raise InputError("No such turn is open or recently finished. Name the turn that is being played.", "turn")

    def _note_unknown_fields(self, message: Json, id: TurnId) -> None:
        kind = str(message.get("type"))
        known = ["type", "turn", *_FIELDS.get(kind, ())]
        if unknown := ", ".join(repr(name) for name in message if name not in known):
            notice = f"Ignored unknown fields in a {kind!r:.20} message: {unknown:.200}. It takes: {', '.join(known)}."
            if (id, notice) not in self._notices:
                self._notices.append((id, notice))

    def _take_notices(self, turn: _Turn) -> list[str]:
        taken = [entry for entry in self._notices if entry[0] in (None, turn.id)]
        for entry in taken:
            self._notices.remove(entry)
        return [notice for _, notice in taken]

    async def _send_cancelled(self, turn: _Turn, played_seconds: float | None) -> None:
        fields: Json = {"text": turn.spoken_text(played_seconds), "seconds": round(turn.transcript.seconds, 3)}
        if notices := self._take_notices(turn):
            fields["notices"] = notices
        await self._send_json("cancelled", turn, **fields)

    async def _send_json(self, kind: str, turn: _Turn, **fields: Any) -> None:
        await self.send({"type": kind, **({"turn": turn.id} if self._multi_turn else {}), **fields})


def _close_code(error: ApiError) -> int:
    if error.code in ("server_busy", "shutting_down"):
        return status.WS_1013_TRY_AGAIN_LATER
    return status.WS_1011_INTERNAL_ERROR if error.status >= 500 else status.WS_1008_POLICY_VIOLATION
