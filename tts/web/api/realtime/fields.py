"""Converts between the fields of Realtime messages and our text and options."""

import re
import secrets
from dataclasses import dataclass
from typing import Any, Self

from tts.errors import InputError
from tts.web.api.options import PCM_RATE, SpeechOptions
from tts.web.api.sockets import MAX_ID_CHARACTERS, Json

FORMATS = {"audio/pcm": "pcm", "audio/pcmu": "mulaw", "audio/pcma": "alaw"}
# OpenAI's guide uses this phrase to have a fixed script spoken. Clients vary the words before the colon.
SCRIPT_PREFIX = re.compile(r"(?i)\b(?:say|read|repeat) exactly\b[^:]{0,200}:")
# Pipecat first tells OpenAI's model not to answer. A model that follows instructions should get only the rest.
PIPECAT_PREAMBLE = re.compile(r"(?s)\AYou are a text-to-speech engine\..*?(?:Delivery instructions:|\Z)")


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


@dataclass(frozen=True)
class TextItem:
    """A conversation item that the client created."""

    id: str
    role: str
    text: str

    @classmethod
    def parse(cls, item: Any) -> Self:
        try:
            text, id, role = "\n\n".join(part["text"] for part in item["content"]), item.get("id"), item.get("role")
        except (TypeError, KeyError) as error:
            raise InputError("Give the text to speak at input[].content[].text.") from error
        if id is not None and not (isinstance(id, str) and len(id) <= MAX_ID_CHARACTERS):
            raise InputError(f"An item's id must be a string of up to {MAX_ID_CHARACTERS} characters.", "item.id")
        role = "system" if role in ("system", "developer") else role if role == "assistant" else "user"
        return cls(id or new_id("item"), role, text)

    def to_item(self) -> Json:
        content = [{"type": "output_text" if self.role == "assistant" else "input_text", "text": self.text}]
        return item_json(self.id, self.role, "completed", content)


def item_json(id: str, role: str, status: str, content: list[Json]) -> Json:
    return {"id": id, "object": "realtime.item", "type": "message", "role": role, "status": status, "content": content}


def join_text(items: list[TextItem]) -> str:
    """Return the text to speak. System messages are never spoken."""
    return "\n\n".join(item.text for item in items if item.role != "system")


def extract_script(fields: Any) -> tuple[Any, str]:
    """Split off the text after "Say exactly:" in a response's instructions. Return the other fields, and that text."""
    instructions = fields.get("instructions") if isinstance(fields, dict) else None
    if isinstance(instructions, str) and (found := SCRIPT_PREFIX.search(instructions)):
        return fields | {"instructions": instructions[: found.start()]}, instructions[found.end() :].strip()
    return fields, ""


def apply_settings(options: SpeechOptions, fields: Any) -> SpeechOptions:
    """Return `options` updated with a session's or a response's settings. Our extra options are next to `audio`."""
    try:
        output = (fields.get("audio") or {}).get("output") or {}
        changes = {**fields, **output}
        if format := output.get("format"):
            changes |= {"response_format": FORMATS[format.get("type", "audio/pcm")], "sample_rate": format.get("rate")}
    except (AttributeError, TypeError, KeyError) as error:
        raise InputError(f"Settings go under audio.output, and its format's type is {' or '.join(FORMATS)}.") from error
    if isinstance(instructions := changes.get("instructions"), str):
        changes["instructions"] = PIPECAT_PREAMBLE.sub("", instructions).strip()
    return SpeechOptions.model_validate(options.model_dump() | changes).validated()


def output_json(options: SpeechOptions) -> Json:
    """Return a session's `audio.output` object."""
    kind = next((kind for kind, ours in FORMATS.items() if ours == options.response_format), "audio/pcm")
    format = {"type": kind} | ({"rate": options.sample_rate or PCM_RATE} if kind == "audio/pcm" else {})
    return options.model_dump(include={"voice"}) | {"format": format, "speed": options.speed or 1.0}
