"""One response, and the events that tell of it."""

import base64
from collections.abc import Iterator
from typing import Any

from tts.web.api.options import SpeechOptions, usage_of
from tts.web.api.parts import Part
from tts.web.api.realtime.fields import item_of, new_id
from tts.web.api.sockets import Event
from tts.web.api.turns import Turn

Events = Iterator[tuple[str, Event]]  # each a type and its fields


class Response(Turn):
    def __init__(self, options: SpeechOptions, text: str, fields: Event) -> None:
        super().__init__(options, text)
        self.id, self.item_id = new_id("resp"), new_id("item")
        self.truncated_at: float | None = None  # Seconds, from the client's `conversation.item.truncate`.
        self._metadata, self._in_conversation = fields.get("metadata"), fields.get("conversation") != "none"
        self._output = {"response_id": self.id, "output_index": 0}
        self._content = self._output | {"item_id": self.item_id, "content_index": 0}
        self._started = False
        self._written = 0  # characters that transcript deltas have carried

    def item(self) -> Event:
        is_whole = not (self.cancelled or self.problem or self.truncated or self.truncated_at is not None)
        content = [{"type": "output_audio", "transcript": self.said(self.truncated_at)}]
        return item_of(self.item_id, "assistant", "completed" if is_whole else "incomplete", content)

    def describe(self, status: str, **more: Any) -> Event:
        facts = {"id": self.id, "object": "realtime.response", "status": status, "metadata": self._metadata}
        return facts | {"status_details": None, "output": [], "output_modalities": ["audio"]} | more

    def events_of(self, part: Part) -> Events:
        if not self._started:
            self._started, item = True, item_of(self.item_id, "assistant", "in_progress", [])
            yield "response.output_item.added", self._output | {"item": item}
            if self._in_conversation:
                yield "conversation.item.added", {"item": item}
            yield "response.content_part.added", self._content | {"part": {"type": "audio", "transcript": ""}}
        if times := part.times:
            yield self._transcript_delta(max((word.last for word in (*part.marks, *part.estimates)), default=0), times)
        if part.data:
            yield "response.output_audio.delta", self._content | {"delta": base64.b64encode(part.data).decode()}

    def last_events(self) -> Events:
        item, said = self.item(), self.said(self.truncated_at)
        if self._started:
            if len(said) > self._written:
                yield self._transcript_delta(len(said), {})
            yield "response.output_audio.done", self._content
            yield "response.output_audio_transcript.done", self._content | {"transcript": said}
            yield "response.content_part.done", self._content | {"part": {"type": "audio", "transcript": said}}
            if self._in_conversation:
                yield "conversation.item.done", {"item": item}
            yield "response.output_item.done", self._output | {"item": item}
        status, details = "completed", None
        if self.problem:
            status, details = "failed", {"type": "failed", "error": self.problem.detail}
        elif self.cancelled:
            status, details = "cancelled", {"type": "cancelled", "reason": "client_cancelled"}
        elif self.truncated:
            status, details = "incomplete", {"type": "incomplete", "reason": "max_output_tokens"}
        output, usage = [item] if self._started else [], usage_of(self.text, self.transcript.seconds)
        response = self.describe(status, status_details=details, output=output, usage=usage)
        yield "response.done", {"response": response | (self.ticket.report if self.ticket else {})}

    def _transcript_delta(self, until: int, times: Event) -> tuple[str, Event]:
        delta, self._written = self.text[self._written : until], max(self._written, until)
        return "response.output_audio_transcript.delta", self._content | {"delta": delta} | times
