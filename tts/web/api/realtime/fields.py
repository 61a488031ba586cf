"""Finds the text and our options in the fields of a client's events."""

import re
import secrets
from dataclasses import dataclass
from typing import Any, Self

from tts.errors import InputError
from tts.web.api.options import PCM_RATE, SpeechOptions
from tts.web.api.sockets import LONGEST_ID, Event

FORMATS = {"audio/pcm": "pcm", "audio/pcmu": "mulaw", "audio/pcma": "alaw"}
# How OpenAI's guide has a fixed line spoken. Clients vary the words before the colon.
SCRIPT = re.compile(r"(?i)\b(?:say|read|repeat) exactly\b[^:]{0,200}:")
# Pipecat first tells OpenAI's model not to answer. A model that follows instructions should get only the rest.
PREAMBLE = re.compile(r"(?s)\AYou are a text-to-speech engine\..*?(?:Delivery instructions:|\Z)")


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


@dataclass(frozen=True)
class Message:
    """An item from the client."""

    id: str
    role: str
    text: str

    @classmethod
    def of(cls, item: Any) -> Self:
        try:
            text, id, role = "\n\n".join(part["text"] for part in item["content"]), item.get("id"), item.get("role")
        except (TypeError, KeyError) as error:
            raise InputError("Give the text to speak at input[].content[].text.") from error
        if id is not None and not (isinstance(id, str) and len(id) <= LONGEST_ID):
            raise InputError(f"An item's id is a string of up to {LONGEST_ID} characters.", "item.id")
        role = "system" if role in ("system", "developer") else role if role == "assistant" else "user"
        return cls(id or new_id("item"), role, text)

    def item(self) -> Event:
        content = [{"type": "output_text" if self.role == "assistant" else "input_text", "text": self.text}]
        return item_of(self.id, self.role, "completed", content)


def item_of(id: str, role: str, status: str, content: list[Event]) -> Event:
    return {"id": id, "object": "realtime.item", "type": "message", "role": role, "status": status, "content": content}


def text_of(messages: list[Message]) -> str:
    """A system message is about the speech, and no part of it."""
    return "\n\n".join(message.text for message in messages if message.role != "system")


def extract_script(fields: Any) -> tuple[Any, str]:
    """A response's fields, and the line that its instructions gave, if they did."""
    instructions = fields.get("instructions") if isinstance(fields, dict) else None
    if isinstance(instructions, str) and (found := SCRIPT.search(instructions)):
        return fields | {"instructions": instructions[: found.start()]}, instructions[found.end() :].strip()
    return fields, ""


def apply_settings(options: SpeechOptions, fields: Any) -> SpeechOptions:
    """With a session's or a response's settings. Our extras ride beside `audio`."""
    try:
        output = (fields.get("audio") or {}).get("output") or {}
        changes = {**fields, **output}
        if format := output.get("format"):
            changes |= {"response_format": FORMATS[format.get("type", "audio/pcm")], "sample_rate": format.get("rate")}
    except (AttributeError, TypeError, KeyError) as error:
        raise InputError(f"Settings go under audio.output, and its format's type is {' or '.join(FORMATS)}.") from error
    if isinstance(instructions := changes.get("instructions"), str):
        changes["instructions"] = PREAMBLE.sub("", instructions).strip()
    return SpeechOptions.model_validate(options.model_dump() | changes).checked()


def output_of(options: SpeechOptions) -> Event:
    kind = next((kind for kind, ours in FORMATS.items() if ours == options.response_format), "audio/pcm")
    format = {"type": kind} | ({"rate": options.sample_rate or PCM_RATE} if kind == "audio/pcm" else {})
    return options.model_dump(include={"voice"}) | {"format": format, "speed": options.speed or 1.0}
