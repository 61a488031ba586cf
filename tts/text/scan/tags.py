"""Parses the control tags `[pause 500ms]`, `[voice john]` and `[/voice]`, and enforces their limits and SSML's."""

import re
from collections.abc import Callable, Collection, Iterator

from tts.errors import InputError, Notice
from tts.text.scan.elements import ELEMENT, parse_element
from tts.text.scan.tokens import VoiceChange
from tts.text.types import Pause

MAX_PAUSE_S = 60
MAX_TOTAL_PAUSE_S = 600
LONGEST_TAG = 120
ESCAPES = ("\\", "\u2060")  # Documents escape with the invisible word joiner.

DURATION = (
    r"(?P<amount>\d{1,20}(?:[.,]\d{1,20})?|\.\d{1,20}) ?(?P<unit>ms|milliseconds?|s|secs?|seconds?|mins?|minutes?)"
)
_NAME = r"[^\x00-\x20\[\]:=\ud800-\udfff]"
TAG = (
    rf"(?ai)\[ {{0,9}}(?:pause[ :=]{{1,9}}{DURATION}|voice[ :=]{{1,9}}(?P<name>{_NAME}(?: ?{_NAME}){{0,79}})|/voice)"
    r" {0,9}\]"
)
NEAR_MISS = (
    r"(?i)\[ {0,9}/?(?:(?P<voice>voice)|pause|(?:break|silence|wait|puase|paus)(?=[ :=]+\d))"
    r"(?![^\W\d])[^\[\]\r\n]{0,80}\]"
)

Notify = Callable[[Notice], None]


def parse_duration(duration: re.Match[str]) -> float:
    amount, unit = float(duration["amount"].replace(",", ".")), duration["unit"].lower()
    if unit.startswith("min"):
        return amount * 60
    if unit.startswith("m"):
        return float(duration["amount"].replace(",", "")) / 1000  # In milliseconds, a comma groups thousands.
    return amount


def known_voice(name: str, voices: Collection[str] | None) -> str | None:
    """Return the one of `voices` that matches `name` apart from case and outer spaces, or None."""
    if voices is None:
        return name.strip()
    alike = [voice for voice in voices if voice.strip().casefold() == name.strip().casefold()]
    return next((each for each in (name, name.strip()) if each in alike), alike[0] if len(alike) == 1 else None)


def parse_tag(found: re.Match[str], voices: Collection[str] | None) -> Pause | VoiceChange | None:
    """Convert a match of `TAG` to an event, or return None for a stage direction such as `[voice breaking]`."""
    if not (name := found["name"]):
        return Pause(parse_duration(found)) if found["amount"] else VoiceChange(None)
    name = name.strip("\"'“”") or name
    is_voice = " " not in name if voices is None else known_voice(name, voices)
    return VoiceChange(name) if is_voice else None


def tags_in(text: str, voices: Collection[str] | None) -> Iterator[Pause | VoiceChange]:
    """Yield the control tags without a full scan.

    This includes tags in comments and reasoning, which have no effect.
    """
    for found in re.finditer(TAG, text):
        if text[found.start() - 1 : found.start()] not in ESCAPES and (tag := parse_tag(found, voices)):
            yield tag


def voices_named(text: str, voices: Collection[str] | None = None) -> set[str]:
    """Find the voices that a text asks for. Thread-safe.

    Args:
        text: Text that may have `[voice NAME]` tags and `<voice>` elements.
        voices: The available voices. If it is given, other names are left out.

    Returns:
        The names, spelled as in `voices` if that is given.
    """
    names = {tag.name for tag in tags_in(text, voices) if isinstance(tag, VoiceChange)}
    voice_tags = (found[0] for found in re.finditer(rf"(?=<voice\s){ELEMENT}", text))
    names |= {parse_element(tag).attributes.get("name") for tag in voice_tags if len(tag) < 500}
    return {known for name in names if name and (known := known_voice(name, voices))}


class TagChecker:
    """Validates the voice names and pause lengths of one request."""

    def __init__(self, voices: Collection[str] | None) -> None:
        self._voices = voices
        self._silence = 0.0

    def voice(self, name: str) -> str:
        if (known := known_voice(name, self._voices)) is None:
            names = ", ".join(sorted(self._voices or ()))
            raise InputError(f"A tag names the unknown voice {name!r:.90}. Use one of: {names}.")
        return known

    def pause(self, seconds: float) -> Pause:
        if seconds > MAX_PAUSE_S:
            raise InputError(f"A pause of {seconds:g} s is over the limit of {MAX_PAUSE_S} s. Shorten it.")
        self._silence = round(self._silence + seconds, 6)
        if self._silence > MAX_TOTAL_PAUSE_S:
            raise InputError(f"The pauses add up to over the limit of {MAX_TOTAL_PAUSE_S} s. Shorten or remove some.")
        return Pause(seconds)

    def checked(self, tag: Pause | VoiceChange) -> Pause | VoiceChange:
        return self.pause(tag.seconds) if isinstance(tag, Pause) else VoiceChange(tag.name and self.voice(tag.name))

    def near_miss(self, found: re.Match[str]) -> Notice:
        """Return the notice for text that resembles a control tag but is not a valid one."""
        cause, fix = "is not a tag", "A pause has a length and a unit, as in [pause 2s] or [pause 500ms]."
        if found["voice"]:
            names = f" The voices are: {', '.join(sorted(self._voices))}." if self._voices else ""
            cause = "names no voice" if re.fullmatch(TAG, found[0]) else cause
            fix = f"A voice tag has the form [voice NAME], and lasts until [/voice] or the next one.{names}"
        return Notice(f"{found[0]!r} {cause}, so it is read as text. {fix}", "ignored")
