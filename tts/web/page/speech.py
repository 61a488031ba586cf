"""Serializes the speech of a text range as server-sent events, which `static/prefetcher.js` reads."""

from typing import Any

from tts.audio.pcm import silence
from tts.errors import BusyError, Notice
from tts.synthesis.postprocess import NATURAL_PAUSE
from tts.synthesis.text_range import TextRange
from tts.web.context import RequestContext
from tts.web.errors import to_api_error
from tts.web.events import Audio, Done, Error, Event, FinalEvent, Queued, SpeechTask, Started, Timestamps
from tts.web.page.choices import for_visitor, page_status
from tts.web.streaming import EVENT_STREAM, SpeechResponse


class PageSpeechResponse(SpeechResponse):
    """The page stops the speech by closing the connection, so a late Stop cannot cancel another request."""

    def __init__(self, context: RequestContext, fields: dict[str, Any], text_range: TextRange) -> None:
        super().__init__(context)
        self._fields, self._range = fields, text_range

    def prepare(self, context: RequestContext) -> SpeechTask:
        return SpeechTask(self._fields, text_range=self._range)

    async def send_event(self, event: Event) -> None:
        if not self.headers_sent:
            await self.send_headers(EVENT_STREAM)
        await self.write_sse(
            {"type": type(event).__name__.lower(), **self._serialize(event)}, isinstance(event, FinalEvent)
        )

    def _serialize(self, event: Event) -> dict[str, Any]:
        context = self.context
        match event:
            case Queued(position):
                return {"position": position}
            case Started(sample_rate, seed, notices):
                status = page_status(context.synthesizer, any(notice.kind == "cpu" for notice in notices))
                return {"rate": sample_rate, "seed": str(seed), "status": status}  # A seed can exceed 2**53.
            case Notice():
                return {"notice": event}
            case Timestamps(span, marks, estimates):
                # The times are not rounded, because the player seeks to a word's exact sample.
                fields = {"marks": list(map(vars, marks)), "estimates": list(map(vars, estimates))}
                end_and_index = self._range.sentences.pop(span[0], None) if span else None
                return fields | ({"sentence": (span[0], *end_and_index)} if span and end_and_index else {})
            case Audio():
                return {"pcm": event.to_base64(), "pace": context.speech.pace, "elapsed": context.stats.elapsed}
            case Done():
                # The pause after the last sentence belongs between this range and the next, so the page appends it.
                last = self._range.pause_due_after
                pause = NATURAL_PAUSE[last.ending] / ((self._fields.get("speed") or 1) * last.speed) if last else 0
                samples = len(silence(pause, context.speech.sample_rate))
                return {"nextStart": self._range.next_start, "nextIndex": self._range.index, "silence": samples}
            case Error(error):
                if context.service.limiter.draining:  # The page retries after a 503.
                    error = to_api_error(BusyError("The server is restarting.", draining=True))
                return {"error": error.to_json() | {"message": for_visitor(error.message)}, "status": error.status}
        return {}
