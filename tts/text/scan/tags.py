"""The control tags `[pause 500ms]` and `[voice john]`, and their limits."""

import re
from collections.abc import Collection, Iterator

from tts.errors import InputError
from tts.text.scan.tokens import VoiceChange
from tts.text.script import Pause

LONGEST_PAUSE = 60
MOST_SILENCE = 600
LONGEST_TAG = 120
ESCAPES = ("\\", "\u2060")  # documents use the word joiner, which cannot be seen

TAG = (
    r"(?ai)\[ {0,3}(?:pause[ :=]{1,3}(?P<amount>\d{1,20}(?:[.,]\d{1,20})?|\.\d{1,20}) ?"
    r"(?P<unit>ms|milliseconds?|s|secs?|seconds?|mins?|minutes?)"
    r"|voice[ :=]{1,3}(?P<name>[^\x00-\x20\[\]:=\ud800-\udfff]{1,80})) {0,3}\]"
)


def tag_of(found: re.Match[str]) -> Pause | VoiceChange:
    if found["name"]:
        return VoiceChange(found["name"])
    amount, unit = float(found["amount"].replace(",", ".")), found["unit"].lower()
    if unit.startswith("min"):
        return Pause(amount * 60)
    if unit.startswith("m"):
        return Pause(float(found["amount"].replace(",", "")) / 1000)  # here a comma groups thousands
    return Pause(amount)


def tags_in(text: str) -> Iterator[Pause | VoiceChange]:
    for found in re.finditer(TAG, text):
        if text[found.start() - 1 : found.start()] not in ESCAPES:
            yield tag_of(found)


def voices_named(text: str) -> set[str]:
    """The names in the voice tags of `text`."""
    return {tag.name for tag in tags_in(text) if isinstance(tag, VoiceChange)}


class TagChecker:
    """Holds the tags of one request to the limits."""

    def __init__(self, voices: Collection[str] | None) -> None:
        self._voices = voices
        self._silence = 0.0

    def check(self, tag: Pause | VoiceChange) -> None:
        if isinstance(tag, VoiceChange):
            if self._voices is not None and tag.name not in self._voices:
                known = ", ".join(sorted(self._voices))
                raise InputError(f"A tag names the unknown voice {tag.name!r}. Use one of: {known}.")
            return
        if tag.seconds > LONGEST_PAUSE:
            raise InputError(f"A pause of {tag.seconds:g} s is over the limit of {LONGEST_PAUSE} s. Shorten it.")
        self._silence = round(self._silence + tag.seconds, 6)
        if self._silence > MOST_SILENCE:
            raise InputError(f"The pauses add up to over the limit of {MOST_SILENCE} s. Shorten or remove some.")
