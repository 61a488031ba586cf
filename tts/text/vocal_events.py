"""Converts the one spelling of vocal events that users write, such as `[laughs]`, to a model's own."""

import re
from collections.abc import Mapping
from enum import Enum


class VocalEvent(Enum):
    """Each value is a pattern for the words that name the event, in English or in Chinese."""

    LAUGH = "laugh(?:s|ing|ter)?|笑"
    SIGH = "sigh(?:s|ing)?|叹气"
    COUGH = "cough(?:s|ing)?|咳嗽"
    CLEAR_THROAT = "clear(?:s|ing)? throat|清嗓子"
    HESITATE = "uh?m"


# Text normalization turns square brackets into parentheses.
_EVENT = "|".join(f"(?P<{event.name}>{event.value})" for event in VocalEvent)
_BRACKETED_EVENT = re.compile(rf"[\[(（【](?:{_EVENT})[\])）】]", re.IGNORECASE)


def is_event(text: str) -> bool:
    return bool(_BRACKETED_EVENT.fullmatch(text))


def respell_events(text: str, spellings: Mapping[VocalEvent, str]) -> str:
    """Replace each event with the model's spelling. One that the model lacks is left, and is read as words."""
    return _BRACKETED_EVENT.sub(lambda found: spellings.get(VocalEvent[str(found.lastgroup)], found[0]), text)
