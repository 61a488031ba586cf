"""`POST /v1/audio/speech`, which is compatible with OpenAI's speech route."""

import logging
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from tts.audio.formats import FORMATS
from tts.web.api.options import SpeechOptions, estimate_usage
from tts.web.context import RequestContext
from tts.web.errors import ErrorBody
from tts.web.events import MAX_CHARACTERS, Audio, Done, Error, Event, SpeechTask, Started, Timestamps, notice_fields
from tts.web.streaming import EVENT_STREAM, SpeechResponse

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
    """Speak a text. The audio is streamed as it is generated, and is mp3 by default.

    FLAC is sent once it is complete.
    """
    return _OpenAiResponse(RequestContext.for_http(request, "http"), body)


class _OpenAiResponse(SpeechResponse):
    """Serializes the events as a plain audio stream, or as server-sent events."""

    def __init__(self, context: RequestContext, body: SpeechRequest) -> None:
        super().__init__(context)
        self._request, self._format, self._sse = body, body.response_format or "mp3", body.stream_format == "sse"
        self._timestamps: dict[str, Any] = {}  # These go out with the next audio.

    def prepare(self, context: RequestContext) -> SpeechTask:
        # libsndfile cannot read a FLAC file unless its header has the exact length, which is known only at the end.
        whole_file = self._format == "flac" and not self._sse
        return self._request.to_task(context, self._request.input, self._format, whole_file)

    async def send_event(self, event: Event) -> None:
        match event:
            case Started(sample_rate, seed, notices):
                notice = {"x-notice": " ".join(notices)} if notices else {}
                media_type = EVENT_STREAM if self._sse else FORMATS[self._format].media_type
                await self.send_headers(media_type, {"x-sample-rate": sample_rate, "x-seed": seed, **notice})
            case Timestamps() if self._sse:
                self._timestamps = event.to_json()
            case Audio(data) if data and not self._sse:
                await self.write(data)
            case Audio(data) if self._sse and (data or self._timestamps):
                await self.write_sse({"type": "speech.audio.delta", "audio": event.to_base64(), **self._timestamps})
                self._timestamps = {}
            case Done(seconds, notices) if self._sse:
                usage = estimate_usage(self._request.input, seconds)
                await self.write_sse({"type": "speech.audio.done", "usage": usage, **notice_fields(notices)}, end=True)
            case Done():
                await self.write(b"", end=True)
            case Error(error) if not self.headers_sent:
                await self.send_instead(error.to_response())
            case Error(error):  # The body is left unfinished, so that no client mistakes it for complete.
                log.warning("A stream ended early with the error %s.", error.code)
                if self._sse:
                    await self.write_sse({"type": "speech.audio.error", "error": error.to_json()})
