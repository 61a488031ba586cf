"""Serializes one turn's events as the messages of a Realtime response."""

from collections.abc import Iterator
from typing import Any

from tts.web.api.options import SpeechOptions, estimate_usage
from tts.web.api.realtime.fields import item_json, new_id
from tts.web.api.sockets import Json
from tts.web.api.turns import Turn
from tts.web.events import Audio, Cancelled, Done, Error, Event, Started, Timestamps, notice_fields
from tts.web.metrics import is_truncated


class Response(Turn):
    def __init__(self, options: SpeechOptions, text: str, fields: Json) -> None:
        super().__init__(options, text)
        self.id, self.item_id = new_id("resp"), new_id("item")
        self.truncated_at: float | None = None  # These seconds come from the client's `conversation.item.truncate`.
        self._metadata, self._in_conversation = fields.get("metadata"), fields.get("conversation") != "none"
        self._output = {"response_id": self.id, "output_index": 0}
        self._content = self._output | {"item_id": self.item_id, "content_index": 0}
        self._transcript_length = 0  # The transcript deltas have carried this many characters.

    def to_item(self) -> Json:
        is_complete = self._status()[0] == "completed" and self.truncated_at is None
        content = [{"type": "output_audio", "transcript": self.spoken_text(self.truncated_at)}]
        return item_json(self.item_id, "assistant", "completed" if is_complete else "incomplete", content)

    def to_json(self, status: str, **more: Any) -> Json:
        fields = {"id": self.id, "object": "realtime.response", "status": status, "metadata": self._metadata}
        return fields | {"status_details": None, "output": [], "output_modalities": ["audio"]} | more

    def serialize(self, event: Event) -> Iterator[tuple[str, Json]]:
        """Yield the type and the fields of each message that reports `event`."""
        match event:
            case Started():
                item = item_json(self.item_id, "assistant", "in_progress", [])
                yield "response.output_item.added", self._output | {"item": item}
                if self._in_conversation:
                    yield "conversation.item.added", {"item": item}
                yield "response.content_part.added", self._content | {"part": {"type": "audio", "transcript": ""}}
            case Timestamps(_, marks, estimates):
                end = max((word.last for word in (*marks, *estimates)), default=0)
                yield self._transcript_delta(end, event.to_json())
            case Audio(data) if data:
                yield "response.output_audio.delta", self._content | {"delta": event.to_base64()}
            case Done() | Error() | Cancelled():
                yield from self._final_messages()

    def _final_messages(self) -> Iterator[tuple[str, Json]]:
        item, spoken = self.to_item(), self.spoken_text(self.truncated_at)
        if self.started:
            if len(spoken) > self._transcript_length:
                yield self._transcript_delta(len(spoken), {})
            yield "response.output_audio.done", self._content
            yield "response.output_audio_transcript.done", self._content | {"transcript": spoken}
            yield "response.content_part.done", self._content | {"part": {"type": "audio", "transcript": spoken}}
            if self._in_conversation:
                yield "conversation.item.done", {"item": item}
            yield "response.output_item.done", self._output | {"item": item}
        status, details = self._status()
        output, usage = [item] if self.started else [], estimate_usage(self.text, self.transcript.seconds)
        notices = notice_fields(self.context.stats.notices) if self.context else {}
        response = self.to_json(status, status_details=details, output=output, usage=usage, **notices)
        yield "response.done", {"response": response}

    def _status(self) -> tuple[str, Json | None]:
        match self.outcome:
            case Error(error):
                return "failed", {"type": "failed", "error": error.to_json()}
            case Cancelled():
                return "cancelled", {"type": "cancelled", "reason": "client_cancelled"}
            case Done(_, notices) if is_truncated(notices):
                return "incomplete", {"type": "incomplete", "reason": "max_output_tokens"}
        return "completed", None

    def _transcript_delta(self, end: int, timestamps: Json) -> tuple[str, Json]:
        delta = self.text[self._transcript_length : end]
        self._transcript_length = max(self._transcript_length, end)
        return "response.output_audio_transcript.delta", self._content | {"delta": delta} | timestamps
