"""One Wyoming client."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStopped

from tts.errors import InputError
from tts.web.api.options import PCM_RATE, SpeechOptions
from tts.web.api.parts import Part
from tts.web.api.sockets import IdleClock
from tts.web.api.turns import Turn, Turns
from tts.web.api.wyoming.voices import built_in_only, describe, options_for
from tts.web.context import until_first
from tts.web.errors import ApiError, to_api_error
from tts.web.middleware import MAX_MESSAGE_BYTES
from tts.web.service import Service

PCM = (PCM_RATE, 2, 1)  # the rate, the bytes of a sample, and the channels
TOO_LARGE = f"An event may have at most {MAX_MESSAGE_BYTES:,} bytes."
MALFORMED = "That is not a Wyoming event. Send a line of JSON with a type, and any data that its type needs."
TRUNCATED = ApiError(500, "Part of the speech was cut off or silent. Try again.", "speech_truncated")


class _Turn(Turn):
    streamed = started = False


class _Bounded:
    """The library would read an event of any size."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self.refusal: str | None = None

    async def readline(self) -> bytes:
        try:
            line = await self._reader.readline()
        except ValueError:
            self.refusal = TOO_LARGE
            raise
        if re.search(rb" HTTP/1\.[01]\r\n", line[-11:]):
            self.refusal = "This port speaks Wyoming, not HTTP."  # nor may a web page send events as a form's body
        return b"" if self.refusal else line

    async def readexactly(self, size: int) -> bytes:
        if size > MAX_MESSAGE_BYTES:
            self.refusal = TOO_LARGE
            raise ValueError
        return await self._reader.readexactly(size)


class Connection:
    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service, self._reader, self._writer = service, reader, writer
        self._clock = IdleClock(service.settings.idle_seconds)
        self._turns = Turns[_Turn](service, "wyoming", self._send_part, self._finish, built_in_only(service.settings))
        self._stream: _Turn | None = None  # from `synthesize-start` to `synthesize-stop`, even if it has failed

    async def run(self) -> None:
        await until_first(self._listen(), self._turns.keep_speaking())

    async def _listen(self) -> None:
        while True:
            try:
                await self._handle(await self._receive())
            except ConnectionError:
                raise
            except Exception as error:
                await self._refuse(to_api_error(error))

    async def _receive(self) -> Event:
        bounded = _Bounded(self._reader)
        try:
            with _parsing():
                event = await self._clock.wait(async_read_event(cast(Any, bounded)), self._turns.owes_reply)
        except (OSError, EOFError) as error:
            raise ConnectionError from error
        if bounded.refusal:
            await self._refuse(ApiError(400, bounded.refusal, "invalid_value"))
        if bounded.refusal or (event is None and self._reader.at_eof()):
            raise ConnectionError
        if event is None:
            raise InputError(MALFORMED)
        if not self._turns.holds_place:
            self._clock.note_activity()
        return event

    async def _handle(self, event: Event) -> None:
        match event.type:
            case "describe":
                await self._send(describe(self._service))
            case "ping":
                with _parsing():
                    await self._send(Pong(Ping.from_event(event).text))
            case "synthesize" if self._stream:  # the whole text again, for servers that take no stream
                if not self._stream.text:
                    self._write(self._stream, event)
            case "synthesize":
                self._begin(event, streamed=False)
            case "synthesize-start":
                if self._stream:
                    self._stream.end()
                self._stream = self._begin(event, streamed=True)
            case "synthesize-chunk" if self._stream:
                self._write(self._stream, event)
            case "synthesize-stop" if self._stream:
                self._stream.end()
                self._stream = None
            case "synthesize-chunk" | "synthesize-stop":
                raise InputError("No stream is open. Send synthesize-start first.")
            # The protocol asks that other events be passed over.

    def _begin(self, event: Event, streamed: bool) -> _Turn:
        """A request that is refused still takes its turn, so that its client gets the event that it waits for."""
        self._turns.check_room(0, turns=1)
        try:
            with _parsing():
                asked, text = (SynthesizeStart.from_event(event), None) if streamed else _whole(event)
            if asked.text_format not in (None, "text", "ssml"):
                raise InputError("The text_format must be text or ssml.")
            self._turns.check_room(len(text or ""))
            turn = _Turn(options_for(asked.voice), text, self._service.settings.flush_seconds)
        except Exception as error:
            (turn := _Turn(SpeechOptions(), "")).stop(to_api_error(error))
        turn.streamed = streamed
        self._turns.add(turn)
        return turn

    def _write(self, turn: _Turn, event: Event) -> None:
        if turn.problem:
            return
        try:
            with _parsing():
                text = _checked(SynthesizeChunk.from_event(event).text)
            self._turns.check_room(len(text))
        except Exception as error:
            turn.stop(to_api_error(error))
        else:
            if turn.write(text):
                self._clock.note_activity()

    async def _send_part(self, turn: _Turn, part: Part) -> None:
        if not turn.started:
            turn.started = True
            await self._send(AudioStart(*PCM))
        if part.data:
            await self._send(AudioChunk(*PCM, part.data))

    async def _finish(self, turn: _Turn) -> None:
        if turn.problem:
            await self._refuse(turn.problem)
        elif turn.truncated:  # Wyoming has no warnings, and Home Assistant caches whatever ends without an error.
            await self._refuse(TRUNCATED)
        if turn.started or not turn.streamed:
            await self._send(AudioStop())
        if turn.streamed:
            await self._send(SynthesizeStopped())

    async def _refuse(self, problem: ApiError) -> None:
        await self._send(Error(problem.message.encode(errors="replace").decode(), problem.code))

    async def _send(self, event: Eventable) -> None:
        try:
            async with asyncio.timeout(self._clock.seconds):
                await async_write_event(event.event(), self._writer)
        except (OSError, RuntimeError) as error:
            raise ConnectionError from error
        if isinstance(event, AudioChunk):
            self._clock.note_activity()


def _whole(event: Event) -> tuple[Synthesize, str]:
    asked = Synthesize.from_event(event)
    return asked, _checked(asked.text)


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"The text must be a string, not {type(text).__name__}.")
    return text


@contextmanager
def _parsing() -> Iterator[None]:
    """Wrap calls of the `wyoming` library, which raises Python's own exceptions for a malformed event."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, RecursionError, UnicodeError) as error:
        raise InputError(MALFORMED) from error
