"""One Wyoming connection. Wyoming calls its messages events, and this module keeps `Event` for our own."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error as WyomingError
from wyoming.event import Event as Message
from wyoming.event import Eventable, async_read_event, async_write_event
from wyoming.info import Attribution, Info, TtsProgram, TtsVoice, TtsVoiceSpeaker
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStopped, SynthesizeVoice

from tts.errors import InputError
from tts.models.base import Model
from tts.models.registry import LISTED
from tts.settings import Settings
from tts.text import LANGUAGES
from tts.version import __version__
from tts.voices.manifests import Voice
from tts.web.api.options import PCM_RATE, SpeechOptions
from tts.web.api.turns import Conversation, Turn
from tts.web.errors import ApiError, to_api_error
from tts.web.events import Audio, Done, Error, Event, FinalEvent, Started
from tts.web.metrics import is_truncated
from tts.web.middleware import MAX_MESSAGE_BYTES
from tts.web.service import Service

PCM_FORMAT = (PCM_RATE, 2, 1)  # These are the sample rate, the bytes per sample and the number of channels.
TOO_LARGE = f"An event may have at most {MAX_MESSAGE_BYTES:,} bytes."
MALFORMED = "That is not a Wyoming event. Send a line of JSON with a type, and any data that its type needs."
TRUNCATED = ApiError(500, "Part of the speech was cut off or silent. Try again.", "speech_truncated")


def is_built_in_only(settings: Settings) -> bool:
    """Return True if saved voices must be hidden. Wyoming has no authentication, so it would bypass the API key."""
    return bool(settings.api_key) and not settings.wyoming_saved_voices


def describe(service: Service) -> Info:
    """List the voices of the default model, of its variants for other languages, and of Piper and users' own models.

    Wyoming has no concept of a model, so another model's voice is named `model/voice`. A Piper voice or a user's model
    is one entry, with its voices as speakers.
    """
    models, default, voices = service.models, service.default.model, []
    variants = (default.variant_for(code) for code in LANGUAGES if code not in default.capabilities.languages)
    variant_names = {Path(variant).name for variant in variants if variant}
    for name in models.names:
        catalogue = models.catalogue(name, is_built_in_only(service.settings))
        prefix, model = "" if name == models.default_name else f"{name}/", catalogue.model
        if not prefix or name in variant_names:
            voices += [_tts_voice(prefix + each.name, each.label, each, model) for each in catalogue.voices()]
        elif name not in LISTED:
            first, *others = speakers = catalogue.voices()
            voices.append(voice := _tts_voice(prefix + first.name, models.label_of(name), first, model))
            voice.speakers = [TtsVoiceSpeaker(each.name) for each in speakers] if others else None
    about = "Streaming text-to-speech"
    return Info(tts=[TtsProgram("shiftvoice", Attribution("Shiftvoice", ""), True, about, __version__, voices, True)])


def _tts_voice(name: str, description: str, voice: Voice, model: Model) -> TtsVoice:
    attribution = Attribution(voice.credit, voice.source or model.licence_url)
    return TtsVoice(name, attribution, True, description, None, list(model.capabilities.languages))


def options_for(voice: SynthesizeVoice | None) -> SpeechOptions:
    """Convert a voice that `describe` listed to speech options."""
    name, language = (voice.name, voice.language) if voice else (None, None)
    model, _, name = name.rpartition("/") if isinstance(name, str) else (None, "", name)
    name = voice.speaker if model and voice and voice.speaker else name
    return SpeechOptions(model=model or None, voice=name, language=language, response_format="pcm").validated()


class _Turn(Turn):
    streamed = False  # This is True if the turn began with `synthesize-start`.


class _LimitedReader:
    """Limits the size of a message, which the `wyoming` library does not do.

    The library swallows `ValueError`, so the reason for a refusal is kept in `fatal_error`.
    """

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self.fatal_error: str | None = None

    async def readline(self) -> bytes:
        try:
            line = await self._reader.readline()
        except ValueError:
            self.fatal_error = TOO_LARGE
            raise
        # This also stops a web page from sending Wyoming events as the body of a form.
        if re.search(rb" HTTP/1\.[01]\r\n", line[-11:]):
            self.fatal_error = "This port speaks Wyoming, not HTTP."
        return b"" if self.fatal_error else line

    async def readexactly(self, size: int) -> bytes:
        if size > MAX_MESSAGE_BYTES:
            self.fatal_error = TOO_LARGE
            raise ValueError
        return await self._reader.readexactly(size)


class WyomingConversation(Conversation[_Turn, Message]):
    route = "wyoming"

    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        super().__init__(service, is_built_in_only(service.settings))
        self._reader, self._writer = reader, writer
        self._stream: _Turn | None = None  # This is set from `synthesize-start` to `-stop`, even if the turn fails.

    async def receive(self) -> Message:
        reader = _LimitedReader(self._reader)
        try:
            with _parsing():
                message = await async_read_event(cast(Any, reader))
        except (OSError, EOFError) as error:
            raise ConnectionError from error
        if reader.fatal_error:
            await self.reject(ApiError(400, reader.fatal_error, "invalid_value"))
        if reader.fatal_error or (message is None and self._reader.at_eof()):
            raise ConnectionError
        if message is None:
            raise InputError(MALFORMED)
        return message

    async def handle(self, message: Message) -> None:
        if not self.holds_slot:
            self.mark_active()
        match message.type:  # The protocol requires that unknown types are ignored.
            case "describe":
                await self._send(await asyncio.to_thread(describe, self.service))
            case "ping":
                with _parsing():
                    await self._send(Pong(Ping.from_event(message).text))
            case "synthesize" if self._stream:  # Clients repeat the whole text, for servers that cannot stream.
                if not self._stream.text:
                    self._continue_turn(self._stream, message)
            case "synthesize":
                self._begin_turn(message, streamed=False)
            case "synthesize-start":
                if self._stream:
                    self._stream.end_text()
                self._stream = self._begin_turn(message, streamed=True)
            case "synthesize-chunk" if self._stream:
                self._continue_turn(self._stream, message)
            case "synthesize-stop" if self._stream:
                self._stream.end_text()
                self._stream = None
            case "synthesize-chunk" | "synthesize-stop":
                raise InputError("No stream is open. Send synthesize-start first.")

    async def reject(self, error: ApiError, message: Message | None = None) -> None:
        await self._send(WyomingError(error.message.encode(errors="replace").decode(), error.code))

    async def send_event(self, turn: _Turn, event: Event) -> None:
        match event:
            case Started():
                await self._send(AudioStart(*PCM_FORMAT))
            case Audio(data) if data:
                await self._send(AudioChunk(*PCM_FORMAT, data))
                self.mark_active()
            case Error(error):
                await self.reject(error)
            case Done(_, notices) if is_truncated(notices):
                # Wyoming has no warnings, and Home Assistant caches any speech that ends without an error.
                await self.reject(TRUNCATED)
        if isinstance(event, FinalEvent):
            if turn.started or not turn.streamed:
                await self._send(AudioStop())
            if turn.streamed:
                await self._send(SynthesizeStopped())

    def _begin_turn(self, message: Message, streamed: bool) -> _Turn:
        """Queue a turn. An invalid request is queued as a failed turn, because its client waits for the last event."""
        self.check_limits(0, new_turns=1)
        try:
            with _parsing():
                request = SynthesizeStart.from_event(message) if streamed else Synthesize.from_event(message)
            text = None if streamed else _text_of(message)
            if request.text_format not in (None, "text", "ssml"):
                raise InputError("The text_format must be text or ssml.")
            self.check_limits(len(text or ""))
            turn = _Turn(options_for(request.voice), text, self.service.settings.flush_seconds)
        except Exception as error:
            (turn := _Turn(SpeechOptions(), "")).stop(to_api_error(error))
        turn.streamed = streamed
        self.add_turn(turn)
        return turn

    def _continue_turn(self, turn: _Turn, message: Message) -> None:
        try:
            if not turn.outcome:
                self.add_text(turn, _text_of(message))
        except Exception as error:
            turn.stop(to_api_error(error))

    async def _send(self, message: Eventable) -> None:
        try:
            async with asyncio.timeout(self.idle_seconds):
                await async_write_event(message.event(), self._writer)
        except (OSError, RuntimeError) as error:
            raise ConnectionError from error


def _text_of(message: Message) -> str:
    with _parsing():
        text: object = SynthesizeChunk.from_event(message).text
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
