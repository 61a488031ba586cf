"""Gives a book's quotations other voices, by writing voice tags into its text."""

import difflib
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from tts.books.attribution import SpeakerFinder, match_names
from tts.books.quotations import Span, Style, find_speech
from tts.documents import Document
from tts.errors import InputError, Notice
from tts.spacing import has_unspaced
from tts.text.languages import language_code
from tts.text.scan.tags import ESCAPES, TAG, known_voice, parse_tag
from tts.voices.catalogue import Catalogue

END_TAG = "[/voice]"
_VOICE_ELEMENT = r"(?s)<voice\s.{0,20000}?</voice>"


@dataclass(frozen=True)
class CastBook:
    document: Document
    counts: Counter[str]  # The quotations of each cast speaker, as the text names them. "" counts the others.
    notices: list[Notice]


@dataclass(frozen=True)
class Casting:
    """The voices for a book's quotations. `make_audiobook` documents the fields."""

    dialogue_voice: str | None = None
    cast: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sides = [*self.cast, *self.cast.values()] if isinstance(self.cast, Mapping) else [None]
        if not all(isinstance(side, str) and re.search(r"\w", side) for side in sides):
            raise InputError("The cast must give a voice's name for each character's name, as in Sonia=anna.", "cast")

    @property
    def voices(self) -> list[str]:
        return list(filter(None, [self.dialogue_voice, *self.cast.values()]))

    @property
    def text_naming_voices(self) -> str:
        """A tag for every voice. From this text, the model's variant can be chosen."""
        return "".join(f"[voice {voice}]" for voice in self.voices)

    def apply(self, document: Document, catalogue: Catalogue, language: str | None) -> CastBook:
        """Tag the quotations. Raise `InputError` for a voice that the model lacks, or a name that the book lacks."""
        if not self.voices:
            return CastBook(document, Counter(), [])
        known = [voice.name for voice in catalogue.voices()]
        tag_of = {voice: _tag_for(voice, known, catalogue) for voice in self.voices}
        language = language or catalogue.model.default_language or language_code(document.language)
        style, finder = Style.of(document.text, language), SpeakerFinder(self.cast, language)
        chapters = [_quotations(chapter.text, style, finder) for chapter in document.chapters]
        speakers = {speaker for quotations in chapters for speaker in quotations.values() if speaker}
        self._check_names(document.text, speakers)
        names, counts, tagged = match_names(speakers, self.cast), Counter[str](), []
        for chapter, quotations in zip(document.chapters, chapters, strict=True):
            named = {span: names.get(speaker or "", "") for span, speaker in quotations.items()}
            voices = {span: self.cast.get(name, self.dialogue_voice) for span, name in named.items()}
            tags = {span: tag_of[voice] for span, voice in voices.items() if voice}
            tagged.append(replace(chapter, text=_with_tags(chapter.text, tags, known)))
            counts.update(speaker if speaker and speaker in names else "" for speaker in quotations.values())
        unused = (f"The text attributes no quotation to {name!r}." for name in self.cast if name not in names.values())
        notices = unused if counts else ["The book has no quotations, so only the narrator speaks."]
        return CastBook(
            replace(document, chapters=tuple(tagged)), counts, [Notice(each, "ignored") for each in notices]
        )

    def _check_names(self, text: str, speakers: Collection[str]) -> None:
        text = text.replace("’", "'")
        for name in self.cast:
            words = r"\.?\s+".join(map(re.escape, re.findall(r"[^\s.]+", name.replace("’", "'"))))
            if not re.search(words if has_unspaced(name) else rf"(?i)(?<!\w){words}(?!\w)", text):
                similar = " or ".join(difflib.get_close_matches(name, sorted(speakers), 2))
                fix = f"Did you mean {similar}?" if similar else "Spell the name as the book does."
                raise InputError(f"The book has no character {name!r:.60}. {fix}", "cast")


def parse_cast(entries: Iterable[str]) -> dict[str, str]:
    """Parse entries such as "Sonia=anna" and "Dounia, Avdotya Romanovna=eve, Luzhin=paul"."""
    cast: dict[str, str] = {}
    for entry in entries:
        names: list[str] = []
        for item in filter(str.strip, re.split("[,;]", entry)):
            name, equals, voice = map(str.strip, item.partition("="))
            names.append(name)
            if equals and any(cast.setdefault(each, voice) != voice for each in names):
                raise InputError(f"The cast gives {' or '.join(names):.60} two voices. Keep one.", "cast")
            names = [] if equals else names
        if names or "=" not in entry:
            raise InputError(f"The cast {entry!r:.200} is not of the form CHARACTER=VOICE, as in Sonia=anna.", "cast")
    return cast


def check_closed_tags(text: str, catalogue: Catalogue) -> None:
    """Raise `InputError` for an unknown voice in a tag that `[/voice]` closes, which cannot be a stage direction."""
    known = [voice.name for voice in catalogue.voices()]
    is_open, unknown = False, None
    for tag in _voice_tags(text):
        if not tag["name"] and unknown:
            raise catalogue.unknown_voice_error(unknown)
        if parse_tag(tag, known):
            is_open, unknown = bool(tag["name"]), None
        elif not is_open:  # Within a quotation that has its voice, it is a stage direction.
            unknown = tag["name"]


def _voice_tags(text: str) -> Iterator[re.Match[str]]:
    tags = (each for each in re.finditer(TAG, text) if not each["amount"])
    return (each for each in tags if text[each.start() - 1 : each.start()] not in ESCAPES)


def _tag_for(voice: str, known: list[str], catalogue: Catalogue) -> str:
    if not (name := known_voice(voice, known)):
        raise catalogue.unknown_voice_error(voice)
    if not re.fullmatch(TAG, tag := f"[voice {name}]"):
        raise InputError(f"A tag cannot name the voice {name!r}. Rename its file, without brackets, colons or `=`.")
    return tag


def _quotations(text: str, style: Style, finder: SpeakerFinder) -> dict[Span, str | None]:
    paragraphs = finder.speakers(text, find_speech(text, style))
    return {
        span: speaker for each, speakers in paragraphs for span, speaker in zip(each.quotations, speakers, strict=True)
    }


def _with_tags(text: str, tags: Mapping[Span, str], voices: Collection[str]) -> str:
    """Enclose each span in its tag, except where the text has already given it a voice.

    A tag that nothing closes has changed the narrator, so that voice returns after each quotation.
    """
    own = [each for each in _voice_tags(text) if parse_tag(each, voices)]
    starts, elements = [each.start() for each in own], [each.span() for each in re.finditer(_VOICE_ELEMENT, text)]
    parts, position = [], 0
    for (start, end), tag in tags.items():
        at = bisect_right(starts, start)
        active, following = own[at - 1] if at and own[at - 1]["name"] else None, own[at] if at < len(own) else None
        is_closed = following and not following["name"]
        is_cast = active and (is_closed or not text[active.end() : start].strip(" *_"))
        has_tag = following and following.start() < end
        if not (is_cast or has_tag or any(first < end and start < last for first, last in elements)):
            start -= text[start - 1 : start] in ESCAPES
            parts += [text[position:start], tag, text[start:end], active[0] if active else END_TAG]
            position = end
    return "".join(parts) + text[position:]
