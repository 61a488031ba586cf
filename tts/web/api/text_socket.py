"""`/v1/audio/speech/stream`: text in as it is written, audio out as it is made. One utterance a connection."""

from contextlib import suppress
from queue import SimpleQueue

from fastapi import APIRouter, WebSocket

from tts.errors import InputError
from tts.web.api.options import SpeechOptions
from tts.web.api.sockets import FAILED, POLICY, TRY_LATER, Event, EventSocket
from tts.web.problems import problem_of
from tts.web.ticket import Ticket, check_length, until_first

router = APIRouter()


@router.websocket("/v1/audio/speech/stream")
async def stream_text(websocket: WebSocket) -> None:
    await websocket.accept()
    socket = EventSocket(websocket)
    with suppress(ConnectionError):
        try:
            await _Utterance(socket).run()
            await socket.close()
        except ConnectionError:
            raise
        except Exception as error:
            problem = problem_of(error)
            await socket.send({"type": "error", "error": problem.detail})
            await socket.close(TRY_LATER if problem.headers else FAILED if problem.status >= 500 else POLICY)


class _Utterance:
    def __init__(self, socket: EventSocket) -> None:
        self._socket = socket
        self._pieces: SimpleQueue[str | None] = SimpleQueue()
        self._characters, self._has_words, self._ended = 0, False, False

    async def run(self) -> None:
        options, event = SpeechOptions(), await self._socket.receive()
        if event.get("type") == "start":
            options, event = SpeechOptions.model_validate(event).checked(), await self._socket.receive()
        self._take(event)
        while not (self._has_words or self._ended):  # until then, the socket takes no place in the queue
            self._take(await self._socket.receive())
        try:
            with Ticket(self._socket.service, "text_socket") as ticket:
                await until_first(self._speak(ticket, options), self._listen(ticket))
        finally:
            self._pieces.put(None)

    async def _speak(self, ticket: Ticket, options: SpeechOptions) -> None:
        format = options.response_format or "pcm"
        async for data in ticket.each(options.audio(ticket, iter(self._pieces.get, None), format)):
            await self._socket.send(data)
        facts = {"sample_rate": options.rate_for(format), "seed": ticket.speech.seed, "notices": ticket.notices}
        await self._socket.send({"type": "done", **facts})

    async def _listen(self, ticket: Ticket) -> None:
        while True:
            self._take(await self._socket.receive(owes_reply=lambda: self._ended or ticket.place_in_line > 0))

    def _take(self, event: Event) -> None:
        match event:
            case {"type": "text", "text": str(text)} if not self._ended:
                self._characters += len(text)
                check_length(self._characters)
                if text:
                    self._pieces.put(text)
                if any(map(str.isalnum, text)):
                    self._has_words = True
                    self._socket.note_activity()
            case {"type": "end"} if not self._ended:
                self._ended = True
                self._pieces.put(None)
            case _:
                raise InputError('Send an optional "start", then {"type": "text", "text": ...} events, then one "end".')
