"""Interprets SSML. An element needs `<speak>` around it only if it could be mistaken for HTML or plain text."""

import html
import html.entities
import re

from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.errors import InputError, Notice
from tts.text.ipa import parse_ipa
from tts.text.patterns import word_set
from tts.text.scan.elements import ELEMENT, Element, parse_element
from tts.text.scan.scanner import MAX_MARKUP_CHARS, ScanContext, Scanner
from tts.text.scan.source import SourceBuffer
from tts.text.scan.tags import DURATION, ESCAPES, parse_duration
from tts.text.scan.tokens import Break, SpeedChange, VoiceChange
from tts.text.spoken_forms import Pronouncer, unusable_ipa_notice

MAX_HIDDEN_CHARS = 200_000  # A `<script>` or `<!--` that is not closed within this distance hides nothing.

BREAK_STRENGTHS_S = {"none": 0.0, "x-weak": 0.1, "weak": 0.25, "medium": 0.5, "strong": 0.8, "x-strong": 1.2}
RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1.0, "default": 1.0, "fast": 1.25, "x-fast": 1.75}

_NAMES = word_set("speak break say-as voice prosody emphasis phoneme lang")
_SUPPORTED_ATTRIBUTES = {
    "break": {"time", "strength"},
    "prosody": {"rate"},
    "voice": {"name"},
    "sub": {"alias"},
    "phoneme": {"alphabet", "ph"},
    "say-as": {"interpret-as", "format"},
}


class SsmlScanner(Scanner):
    """Adds SSML. This is the scanner that is used when normalization is off."""

    special = Scanner.special + "<&"

    def __init__(self, source: SourceBuffer, context: ScanContext) -> None:
        super().__init__(source, context)
        self._in_speak = False
        self._speeds = [1.0]  # The speed outside any <prosody>, and then the speed inside each open one.
        self._outer_voices: list[str | None] = []
        self._in_sub = False

    def _special(self, character: str) -> None:
        is_syntax = self._source.peek(-1) not in ESCAPES and (
            (character == "<" and self._element()) or (character == "&" and self._in_speak and self._entity())
        )
        if not is_syntax:
            super()._special(character)

    def _entity(self) -> bool:
        entity = self._source.match(r"&(?:#[0-9]+|#[xX][0-9A-Fa-f]+|[0-9A-Za-z]+);", 34)
        if not entity or (entity[0][1] != "#" and entity[0][1:] not in html.entities.html5):
            return False
        text = html.unescape(entity[0])
        if text.isspace():
            self._end_word(spaced=True)
            self._source.position += len(entity[0])
        else:
            self._add(text, len(entity[0]))
        return True

    def _element(self) -> bool:
        """Handle the markup that starts with `<`, and return False if it is ordinary text."""
        source = self._source
        if (self._in_speak or self._options.normalize) and source.take("<!--", 4):
            source.skip_past("-->", MAX_HIDDEN_CHARS)
            self._mark_boundary()
            return True
        if not (tag := source.match(ELEMENT, MAX_MARKUP_CHARS)):
            return bool(source.take(r"<(?:!DOCTYPE|!doctype|\?xml)[^<>]*>", MAX_MARKUP_CHARS))
        if not self._is_ssml(element := parse_element(tag[0])):
            return self._other_element(element, len(tag[0]))
        source.position += len(tag[0])
        self._mark_boundary()
        if element.opens:
            self._open(element)
        if element.closes:
            self._close(element.name)
        return True

    def _other_element(self, element: Element, length: int) -> bool:
        """Handle an element that is not SSML, and return False to read it as text."""
        return False

    def _is_ssml(self, element: Element) -> bool:
        if self._in_speak or "alias" in element.attributes or (element.name == "sub" and self._in_sub):
            return True
        is_mention = element.name != "speak" and not (element.closes or element.attributes)
        if element.name in _NAMES:
            return not is_mention or element.name in ("break", "emphasis")
        return self._options.normalize and not element.role and element.opens and element.closes  # such as <sigh/>

    def _open(self, element: Element) -> None:
        name, attributes = element.name, element.attributes
        match name:
            case "speak":
                self._in_speak = True
                language = attributes.get("xml:lang", "").partition("-")[0].lower()
                if language not in ("", self._options.language):
                    self._ignore(f"xml:lang={language!r:.20}", "Give the language as an option of the request")
            case "p":
                self._end_paragraph()
            case "s":
                self._end_sentence()
            case "break":
                self._control(self._tags.pause(_seconds(attributes)))
            case "voice":
                self._outer_voices.append(self._voice)
                if "name" in attributes:
                    self._control(VoiceChange(self._tags.voice(attributes["name"])))
            case "prosody":
                self._speeds.append(self._speeds[-1])
                if "rate" in attributes:
                    self._speeds[-1] = _speed(attributes["rate"], self._speeds[-1])
                    self._control(SpeedChange(self._speeds[-1]))
            case "sub" | "say-as":
                self._in_sub = name == "sub"
                self._replace(element)
            case "phoneme":
                self._pronounce(element)
            case _:
                self._ignore(f"<{name}>")
        if name in _SUPPORTED_ATTRIBUTES:
            for attribute in sorted(attributes.keys() - _SUPPORTED_ATTRIBUTES[name]):
                self._ignore(f"<{name} {attribute}>")

    def _close(self, name: str) -> None:
        match name:
            case "speak":
                self._in_speak = False
                self._end_sentence()
            case "p":
                self._end_paragraph()
            # Before </p>, the paragraph's longer pause applies instead.
            case "s" if not self._source.match(r"\s*</p>", MAX_MARKUP_CHARS):
                self._end_sentence()
            case "sub":
                self._in_sub = False
            case "voice" if self._outer_voices and (voice := self._outer_voices.pop()) != self._voice:
                self._control(VoiceChange(voice), after_marks=True)
            case "prosody" if len(self._speeds) > 1 and self._speeds.pop() != self._speeds[-1]:
                self._control(SpeedChange(self._speeds[-1]), after_marks=True)

    def _end_sentence(self) -> None:
        self._control(Break("sentence"), after_marks=True)

    def _replace(self, element: Element) -> None:
        """Set the spoken form of a `sub` or `say-as` element. Its written content stays in the captions."""
        name, attributes = element.name, element.attributes
        written, length = self._content(element)
        kind = attributes.get("interpret-as", "").lower()
        if name == "sub":
            spoken = attributes.get("alias")
        else:
            spoken = self._context.say_as(kind, written, attributes.get("format", ""))
        if written and spoken:
            self._add(written, length, " ".join(spoken.split()))
        else:
            self._ignore(
                "<sub>" if name == "sub" else f"<say-as interpret-as={kind!r:.40}>", "It does not fit its text"
            )

    def _pronounce(self, element: Element) -> None:
        """Speak a `phoneme` element's IPA in place of its content."""
        written, length = self._content(element)
        if (alphabet := element.attributes.get("alphabet", "ipa").lower()) != "ipa":
            self._ignore(f"<phoneme alphabet={alphabet!r:.20}>", "Only IPA is supported")
            return
        words = parse_ipa(element.attributes.get("ph", "").strip("/[] "), f"The <phoneme> for {written!r:.40}")
        pronouncer = Pronouncer(self._options.language, self._options.takes_ipa)
        if not written:
            self._ignore("<phoneme>", "It must contain the word, and no other markup")
        elif not pronouncer.can_use_ipa:
            self._context.notify(unusable_ipa_notice(written))
        else:
            form = pronouncer.of_ipa(words, written)
            self._add(written, length, form.text)
            self._phonemes += form.phonemes

    def _content(self, element: Element) -> tuple[str, int]:
        """Return the text up to the element's end tag, and its length in the source. Nested markup gives no text."""
        found = None if element.closes else self._source.match(rf"(?i)([^<]*)</{element.name}\s*>", MAX_MARKUP_CHARS)
        return (" ".join(html.unescape(found[1]).split()), len(found[1])) if found else ("", 0)

    def _ignore(self, markup: str, reason: str = "It is not supported") -> None:
        text = f"The SSML {markup:.80} has no effect, and its words are read as usual. {reason}."
        self._context.notify(Notice(text, "ignored"))


def _seconds(attributes: dict[str, str]) -> float:
    if "time" in attributes:
        if duration := re.fullmatch(f"(?ai){DURATION}", attributes["time"].strip()):
            return parse_duration(duration)
        if attributes["time"].strip() == "0":
            return 0.0
        raise InputError(f"A <break> has the time {attributes['time']!r:.40}. Give it a unit, as in 500ms or 2s.")
    strength = attributes.get("strength", "medium").strip().lower()
    if strength not in BREAK_STRENGTHS_S:
        raise InputError(f"A <break> has the strength {strength!r:.40}. Use one of: {', '.join(BREAK_STRENGTHS_S)}.")
    return BREAK_STRENGTHS_S[strength]


def _speed(rate: str, outer: float) -> float:
    """Parse a prosody rate. A signed rate is relative to `outer`, and any other multiplies the request's speed."""
    speed = RATES.get(rate := rate.strip().lower(), 0.0)
    if found := re.fullmatch(r"([-+]?)(\d*\.?\d+) ?(%|x?)", rate):
        amount = float(found[1] + found[2]) / (100 if found[3] == "%" else 1)
        speed = outer * (1 + amount) if found[1] else amount
    if not MIN_SPEED <= speed <= MAX_SPEED:
        raise InputError(
            f"A <prosody> has the rate {rate!r:.40}. "
            f"Use {MIN_SPEED:.0%} to {MAX_SPEED:.0%}, a change such as -20%, or one of: {', '.join(RATES)}."
        )
    return speed
