"""`/v1/audio/speech/stream`: text in as it is written, audio out as it is made.

A client that names its turns has a conversation. One that does not has one turn, and the socket closes after it.
"""

from collections import deque
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, WebSocket
from pydantic import BaseModel, Field, StrictBool

from tts.errors import InputError
from tts.settings import FlushSeconds
from tts.web.api.options import SpeechOptions
from tts.web.api.parts import Part
from tts.web.api.sockets import FAILED, LONGEST_ID, NORMAL, POLICY, TRY_LATER, Event, EventSocket
from tts.web.api.turns import Turn, Turns, finished_turns
from tts.web.context import until_first
from tts.web.errors import ApiError, to_api_error

router = APIRouter()

USAGE = 'Send an optional "start", then {"type": "text", "text": ...} events and any "flush", then "end" or "cancel".'
MAX_PENDING_NOTICES = 32


@router.websocket("/v1/audio/speech/stream")
async def stream_text(websocket: WebSocket) -> None:
    with suppress(ConnectionError):
        await _Conversation(await EventSocket.accept(websocket)).run()


class _Options(SpeechOptions):
    """These two are on by default only where turns are named."""

    marks: StrictBool = False
    flush_seconds: FlushSeconds | None = None


class _Cancel(BaseModel):
    played: Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)] | None = None


# The fields that a message may have beside `type` and `turn`.
_FIELDS = {"start": list(_Options.model_fields), "text": ["text"], "cancel": list(_Cancel.model_fields)}


class _Turn(Turn):
    def __init__(self, id: str | int | None, options: _Options) -> None:
        super().__init__(options, None, options.flush_seconds)
        self.id, self.marks = id, options.marks
        self.played: float | None = None
        self.started = False


class _Conversation:
    def __init__(self, socket: EventSocket) -> None:
        self._socket = socket
        self._turns = Turns[_Turn](socket.service, "text_socket", self._send_part, self._finish, socket.built_in_only)
        self._finished = finished_turns()
        self._shared: dict[str, Any] = {}  # the options of a `start` that named no turn
        self._named = False
        # Each notice waits for the end of its turn, or of any turn if its id is None.
        self._notices: deque[tuple[str | int | None, str]] = deque(maxlen=MAX_PENDING_NOTICES)

    async def run(self) -> None:
        await until_first(self._listen(), self._turns.keep_speaking())

    async def _listen(self) -> None:
        while True:
            id = None
            try:
                event = await self._socket.receive(self._turns.owes_reply)
                id = self._id_of(event)
                self._note_unknown_fields(event, id)
                await self._handle(event, id)
            except ConnectionError:
                raise
            except Exception as error:
                await self._refuse(to_api_error(error), id)

    def _id_of(self, event: Event) -> str | int | None:
        id = event.get("turn")
        self._named = self._named or (id is not None and not self._turns.open)
        if not self._named:
            return None
        if not self._turns.holds_place:
            self._socket.note_activity()
        if id is not None and (type(id) not in (str, int) or len(str(id)) > LONGEST_ID):
            raise InputError(f"A turn's id is a whole number, or a string of up to {LONGEST_ID} characters.", "turn")
        return id

    def _note_unknown_fields(self, event: Event, id: str | int | None) -> None:
        kind = str(event.get("type"))
        known = ["type", "turn", *_FIELDS.get(kind, ())]
        if unknown := ", ".join(repr(name) for name in event if name not in known):
            notice = f"Ignored unknown fields in a {kind!r:.20} message: {unknown:.200}. It takes: {', '.join(known)}."
            if (id, notice) not in self._notices:
                self._notices.append((id, notice))

    def _take_notices(self, turn: _Turn) -> list[str]:
        taken = [entry for entry in self._notices if entry[0] in (None, turn.id)]
        for entry in taken:
            self._notices.remove(entry)
        return [notice for _, notice in taken]

    async def _handle(self, event: Event, id: str | int | None) -> None:
        kind, turn = event.get("type"), self._open(id)
        if kind == "cancel":
            await self._cancel(id, _Cancel.model_validate(event).played)
        elif kind == "start" and id is None and not turn:
            self._shared = self._options(event).model_dump(exclude_unset=True)
        elif self._named and id is None:
            if kind != "ping":
                raise InputError(f'Name a "turn", as the earlier messages did. {USAGE}', "turn")
        elif id in self._finished:
            # What was on its way when the turn was stopped is no fault of the client's.
            if not (self._finished[id].cancelled or self._finished[id].problem):
                raise InputError(f"The turn {id!r} is over. Give the next one a new id.", "turn")
        elif kind == "start" and not turn:
            self._begin(id, event)
        else:
            self._write(turn or self._begin(id, {}), event)

    def _write(self, turn: _Turn, event: Event) -> None:
        match event:
            case {"type": "text", "text": str(text)} if not turn.ended:
                self._turns.check_room(len(text))
                if turn.write(text):
                    self._socket.note_activity()
            case {"type": "flush"} if not turn.ended:
                turn.flush()
            case {"type": "end"} if not turn.ended:
                turn.end()
            case _:
                raise InputError(USAGE)

    def _begin(self, id: str | int | None, fields: Event) -> _Turn:
        usual = {"marks": True, "flush_seconds": self._socket.service.settings.flush_seconds} if self._named else {}
        self._turns.check_room(0, turns=1)
        self._turns.add(turn := _Turn(id, self._options(usual | self._shared | fields)))
        return turn

    def _options(self, fields: Event) -> _Options:
        return _Options.model_validate(self._shared | fields).checked()

    def _open(self, id: str | int | None) -> _Turn | None:
        return next((turn for turn in self._turns.open if turn.id == id), None)

    async def _cancel(self, id: str | int | None, played: float | None) -> None:
        if turns := [turn for turn in self._turns.open if id in (None, turn.id)]:
            turns[0].played = played
            await self._turns.stop(*turns)
        elif id in self._finished:
            await self._send_cancelled(self._finished[id], played)
        else:
            raise InputError("No such turn is open, or was lately. Name the turn that is being played.", "turn")

    async def _refuse(self, problem: ApiError, id: str | int | None) -> None:
        """A bad message ends the turn that it names, which would otherwise be spoken with a hole in it."""
        if turn := self._open(id):
            await self._turns.stop(turn, problem=problem)
        elif self._named and (id is None or id in self._finished or problem.param == "turn"):
            await self._socket.send({"type": "error", "error": problem.detail})
        else:
            (turn := _Turn(id, _Options())).stop(problem)
            await self._finish(turn)

    async def _send_part(self, turn: _Turn, part: Part) -> None:
        if self._named and not turn.started:
            turn.started = True
            await self._send("started", turn, **_facts(turn))
        if turn.marks and (times := part.times):
            await self._send("marks", turn, **times)
        if part.data:
            await self._socket.send(part.data)

    async def _finish(self, turn: _Turn) -> None:
        self._finished[turn.id] = turn
        if problem := turn.problem:
            await self._send("error", turn, error=problem.detail)
        elif turn.cancelled:
            await self._send_cancelled(turn, turn.played)
        elif turn.ticket:
            notices = [*self._take_notices(turn), *turn.ticket.notices]
            await self._send("done", turn, **_facts(turn), **turn.ticket.report | {"notices": notices})
        if not self._named:
            await self._socket.close(_closing_code(problem) if problem else NORMAL)
            raise ConnectionError

    async def _send_cancelled(self, turn: _Turn, played: float | None) -> None:
        fields: Event = {"text": turn.said(played), "seconds": round(turn.transcript.seconds, 3)}
        if notices := self._take_notices(turn):
            fields["notices"] = notices
        await self._send("cancelled", turn, **fields)

    async def _send(self, kind: str, turn: _Turn, **fields: Any) -> None:
        await self._socket.send({"type": kind, **({"turn": turn.id} if self._named else {}), **fields})


def _closing_code(problem: ApiError) -> int:
    return TRY_LATER if problem.headers else FAILED if problem.status >= 500 else POLICY


def _facts(turn: _Turn) -> dict[str, Any]:
    assert turn.ticket is not None
    return {"sample_rate": turn.options.rate_for(turn.format), "seed": turn.ticket.speech.seed}
