"""`POST /v1/audio/speech`."""

import base64
import logging
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.types import Receive, Scope, Send

from tts.audio.formats import FORMATS
from tts.web.api.options import SpeechOptions, usage_of
from tts.web.context import MAX_CHARACTERS, RequestContext, until_first
from tts.web.errors import ErrorBody, to_api_error
from tts.web.middleware import is_limited_to_built_in_voices
from tts.web.service import Service
from tts.web.streaming import EVENT_STREAM, Stream, hang_up

log = logging.getLogger(__name__)
router = APIRouter()


class SpeechRequest(SpeechOptions):
    input: str = Field(description=f"At most {MAX_CHARACTERS:,} characters.", examples=["Hello there."])
    stream_format: Literal["audio", "sse"] | None = None


@router.post(
    "/v1/audio/speech",
    response_class=Response,
    responses={
        200: {"content": {kind: {} for kind in (*(format.media_type for format in FORMATS.values()), EVENT_STREAM)}},
        "default": {"model": ErrorBody, "description": "An error, which comes before any audio"},
    },
)
async def create_speech(body: SpeechRequest, request: Request) -> Response:
    """Speak a text. The audio is streamed as it is made, as mp3 unless another format is named.

    FLAC is sent once it is complete.
    """
    return SpeechResponse(request.app.state.service, body)


class SpeechResponse(Response):
    """Listens for a hang-up from the start, and sends no headers until there is audio."""

    def __init__(self, service: Service, body: SpeechRequest) -> None:
        super().__init__()
        self._service, self._request = service, body
        self._format = body.response_format or "mp3"
        self._as_events = body.stream_format == "sse"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stream = Stream(send, self._service.settings.idle_seconds)
        try:
            with RequestContext(self._service, "http", is_limited_to_built_in_voices(scope)) as ticket:
                await until_first(self._speak(ticket, stream), hang_up(receive))
        except Exception as error:
            if not stream.started:
                await to_api_error(error).response()(scope, receive, send)
            elif not isinstance(error, TimeoutError):
                # Returning with the body unfinished breaks the connection, so no client takes it for complete.
                detail = to_api_error(error).detail
                log.warning("A stream ended early: %s", type(error).__name__)
                if self._as_events:
                    await stream.write_event({"type": "speech.audio.error", "error": detail})

    async def _speak(self, ticket: RequestContext, stream: Stream) -> None:
        # libsndfile cannot read a FLAC file unless its header has the exact length, which is known only at the end.
        as_file = self._format == "flac" and not self._as_events
        async for part in ticket.each(self._request.audio(ticket, self._request.input, self._format, as_file)):
            if not stream.started:
                media_type = EVENT_STREAM if self._as_events else FORMATS[self._format].media_type
                await stream.start(media_type, self._own_headers(ticket))
            if self._as_events:
                audio = base64.b64encode(part.data).decode()
                await stream.write_event({"type": "speech.audio.delta", "audio": audio, **part.times})
            else:
                await stream.write(part.data)
        if self._as_events:
            usage = usage_of(self._request.input, ticket.seconds)
            await stream.write_event({"type": "speech.audio.done", "usage": usage, **ticket.report})
        await stream.end()

    def _own_headers(self, ticket: RequestContext) -> dict[str, object]:
        notice = {"x-notice": " ".join(ticket.notices)} if ticket.notices else {}
        return {"x-sample-rate": self._request.rate_for(self._format), "x-seed": ticket.speech.seed, **notice}
