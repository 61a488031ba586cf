"""The stream of typed events that every protocol serializes.

A stream has this shape, with `Queued` events anywhere before the last event:

    [Started, (Notice*, Timestamps?, Audio)+], Done | Error | Cancelled

`Notice` and `Timestamps` events describe the `Audio` that follows them, so a protocol can send them in one message.
`Notice` is the class in `tts.errors`.
"""

import base64
import tempfile
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect

from tts.audio.captions import Mark, fields_of
from tts.audio.encode import Encoder, save, write
from tts.audio.formats import check_output, output_rate
from tts.audio.pcm import Samples
from tts.errors import InputError, Notice, SpeechCancelledError
from tts.synthesis.request import Request
from tts.synthesis.results import Chunk
from tts.synthesis.text_range import TextRange
from tts.text.pronunciations import parse_pronunciations
from tts.web.context import RequestContext
from tts.web.errors import ApiError, to_api_error
from tts.web.metrics import is_truncated

MAX_CHARACTERS = 100_000
MAX_AUDIO_EVENT_BYTES = 48_000  # WebSocket and SSE clients limit the size of a message.
QUEUE_POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 2.0


@dataclass(frozen=True)
class Queued:
    """No audio is ready. This is sent when the position changes, and as a heartbeat every `HEARTBEAT_SECONDS`."""

    position: int  # This counts from 1. It is 0 if the request is waiting for something other than the engine's queue.


@dataclass(frozen=True)
class Started:
    """The first audio is ready. Until now, a protocol could still answer with an error status."""

    sample_rate: int
    seed: int
    notices: Sequence[Notice]  # These are known so far. They also follow as events.


@dataclass(frozen=True)
class Timestamps:
    """Word times for the next audio. docs/reference/http.md describes the fields."""

    span: tuple[int, int] | None = None  # This is set only at the start of a segment.
    marks: tuple[Mark, ...] = ()
    estimates: tuple[Mark, ...] = ()
    seconds = 0.0  # With this, a `Transcript` accepts the event.

    def to_json(self) -> dict[str, Any]:
        """Return the fields that are not empty."""
        marks, estimates = list(map(fields_of, self.marks)), list(map(fields_of, self.estimates))
        return {
            name: value for name, value in (("span", self.span), ("marks", marks), ("estimates", estimates)) if value
        }


@dataclass(frozen=True)
class Audio:
    """Encoded audio. `data` may be empty, for example if a notice or a timestamp has no audio to accompany."""

    data: bytes
    seconds: float = 0.0
    marks = estimates = ()  # With these, a `Transcript` accepts the event.

    def to_base64(self) -> str:
        return base64.b64encode(self.data).decode()


@dataclass(frozen=True)
class Done:
    """All the audio has been delivered."""

    seconds: float
    notices: Sequence[Notice]  # These are all of the request's notices.


@dataclass(frozen=True)
class Error:
    """The request was refused, or it failed before or after `Started`."""

    error: ApiError


class Cancelled:
    """The client disconnected, or cancelled the request. A cancellation by the server is an `Error`."""


FinalEvent = Done | Error | Cancelled
Event = Queued | Started | Notice | Timestamps | Audio | FinalEvent


@dataclass(frozen=True)
class SpeechTask:
    """What to speak, and how to encode it."""

    fields: Mapping[str, Any]  # These are `model` and the fields of a `Request`. Other keys are ignored.
    format: str = "pcm"
    sample_rate: int | None = None  # None means the format's default, or else the model's rate.
    whole_file: bool = False  # Send nothing until the end, so that segments can be retried and the header has a length.
    path: Path | None = None  # With `whole_file`, save the audio here. The `Audio` event is then empty.
    text_range: TextRange | None = None


async def speech_events(
    context: RequestContext, prepare: Callable[[RequestContext], SpeechTask]
) -> AsyncGenerator[Event, None]:
    """Run one speech request. Wrap the result in `contextlib.aclosing`, so that leaving early frees its resources.

    A chunk is read only when the consumer asks for the next event, so a slow client slows only its own request.

    Args:
        context: A context that has not been entered. It has been exited by the time of the final event.
        prepare: Builds the task. It runs on the worker thread, so it may block, and its errors are the request's.

    Yields:
        The events, in the order given at the top of this module. A failure is an `Error` event, never an exception.
    """
    final: FinalEvent
    try:
        with context:
            batches = context.cleanup.enter_context(closing(_generate_events(context, prepare)))
            while True:
                future, position, sent_at = context.submit(next, batches, None), 0, time.monotonic()
                while not await context.wait(future, QUEUE_POLL_SECONDS):
                    if position != context.queue_position or time.monotonic() > sent_at + HEARTBEAT_SECONDS:
                        position, sent_at = context.queue_position, time.monotonic()
                        yield Queued(position)
                if (batch := future.result()) is None:
                    break
                for event in batch:
                    yield event
        final = Done(context.stats.audio_seconds, context.stats.notices)
    except ClientDisconnect:
        final = Cancelled()
    except Exception as error:
        final = Error(to_api_error(error))
    yield final


def start_speech(
    context: RequestContext, fields: Mapping[str, Any], text_range: TextRange | None = None, retry: bool = False
) -> Iterator[Chunk]:
    """Validate a client's fields, load the model and return the chunks. Call this on the context's worker thread."""
    text = fields.get("text")
    if isinstance(text, str):
        check_length(len(text))
    elif not isinstance(text, Iterator):
        raise InputError("The text is blank or is not a string. Give some words to speak.")
    request = request_of(fields)
    context.stats.model = context.service.models.model_for_request(request, fields.get("model"), context.built_in_only)
    if isinstance(text, str):
        context.stats.characters = len(text)
    context.synthesizer = context.load_model(context.stats.model)
    context.speech = context.cleanup.enter_context(context.synthesizer.start(request, text_range, retry=retry))
    if context.cancelled:  # The cancellation came before there was any speech to cancel.
        raise SpeechCancelledError
    return context.stats.record_chunks(context.speech, request.is_live)


def request_of(fields: Mapping[str, Any]) -> Request:
    """Validate a client's fields, in which the pronunciations may be the text of a list."""
    pronunciations = fields.get("pronunciations")
    if isinstance(pronunciations, str):
        try:
            pronunciations = parse_pronunciations(pronunciations)
        except InputError as error:
            raise InputError(str(error), "pronunciations") from None
    return Request.of({**fields, "pronunciations": pronunciations})


def check_length(characters: int) -> None:
    """Raise `InputError` if a text of this length is too long for one request."""
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"The text has {characters:,} characters, over the limit of {MAX_CHARACTERS:,} a request. "
            "Send it in parts, or use `shiftvoice say --file`."
        )


def notice_fields(notices: Sequence[Notice]) -> dict[str, Any]:
    """Return the `notices` and `truncated` fields of a protocol's last message."""
    return {"notices": notices} | ({"truncated": True} if is_truncated(notices) else {})


def _generate_events(
    context: RequestContext, prepare: Callable[[RequestContext], SpeechTask]
) -> Generator[list[Event], None, None]:
    """Yield each `Audio` together with the events that precede it, so that they cost one thread switch."""
    task = prepare(context)
    check_output(task.format, task.sample_rate)
    chunks = start_speech(context, task.fields, task.text_range, retry=task.whole_file)
    source_rate = context.speech.sample_rate
    rate = output_rate(task.format, source_rate, task.sample_rate)
    if task.whole_file:
        parts = _encode_file(chunks, task, source_rate, rate)
    else:
        parts = _encode_stream(chunks, Encoder(task.format, source_rate, rate))
    notices_sent = 0
    for index, (timestamps, audio) in enumerate(parts):
        notices = context.stats.notices[notices_sent:]
        notices_sent += len(notices)
        started = [] if index else [Started(rate, context.speech.seed, notices)]
        yield [*started, *notices, *([] if timestamps == Timestamps() else [timestamps]), audio]


def _encode_stream(chunks: Iterable[Chunk], encoder: Encoder) -> Iterator[tuple[Timestamps, Audio]]:
    """Encode chunks as they arrive. While the encoder buffers a chunk's samples, its timestamps are held back too."""
    pending, seconds, span = Timestamps(), 0.0, None
    for chunk in chunks:
        replaced = {mark.first for mark in (*chunk.marks, *chunk.estimates)}
        estimates = (*(mark for mark in pending.estimates if mark.first not in replaced), *chunk.estimates)
        new_span, span = None if chunk.span == span else chunk.span, chunk.span
        pending = Timestamps(new_span or pending.span, pending.marks + chunk.marks, estimates)
        seconds += chunk.seconds
        if (data := encoder.encode(chunk.samples)) or not seconds:  # An empty chunk has notices, so it is sent at once.
            yield from _split_audio(pending, data, seconds)
            pending, seconds = Timestamps(), 0.0
    if (data := encoder.finish()) or pending != Timestamps():
        yield from _split_audio(pending, data, seconds)


def _split_audio(timestamps: Timestamps, data: bytes, seconds: float) -> Iterator[tuple[Timestamps, Audio]]:
    for start in range(0, len(data) or 1, MAX_AUDIO_EVENT_BYTES):
        part = data[start : start + MAX_AUDIO_EVENT_BYTES]
        yield Timestamps() if start else timestamps, Audio(part, seconds * len(part) / len(data) if data else seconds)


def _encode_file(
    chunks: Iterable[Chunk], task: SpeechTask, source_rate: int, rate: int
) -> Iterator[tuple[Timestamps, Audio]]:
    """Encode all the chunks into a file. Then yield all the marks, and the file's bytes unless the task has a path."""
    marks: list[Mark] = []

    def samples() -> Iterator[Samples]:
        for chunk in chunks:
            marks.extend(chunk.marks)
            yield chunk.samples

    with tempfile.TemporaryFile() as file:
        if task.path:
            save(samples(), task.path, source_rate, task.format, rate)
        else:
            write(samples(), file, source_rate, task.format, rate)
        yield Timestamps(marks=tuple(marks)), Audio(b"")
        file.seek(0)
        while data := file.read(MAX_AUDIO_EVENT_BYTES):
            yield Timestamps(), Audio(data)
