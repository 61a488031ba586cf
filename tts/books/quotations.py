"""Finds the direct speech in a book: in quotation marks of any common style, or after a dash that opens a paragraph.

Only the outermost level counts. A quotation never crosses a paragraph, so a long speech is one quotation for each.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from tts.books.speech_verbs import ENGLISH_VERB, FRENCH_VERB
from tts.spacing import has_unspaced
from tts.text.characters import has_speech
from tts.text.patterns import compiled
from tts.text.scan.elements import ELEMENT
from tts.text.scan.tags import TAG

# The marks that can close each opening mark. German opens with „ or », and Swedish with ” or ».
CLOSING_MARKS = {"“": '”"', '"': '"”', "„": '“”"', "”": "”", "«": "»", "»": "«»", "「": "」", "『": "』"}
SINGLE_CLOSING_MARKS = {"‘": "’'", "'": "'’"}
MAX_UNMARKED_PARAGRAPHS = 12  # A quotation that does not repeat its opening mark can continue for this many.
MAX_MENTION_WORDS = 5  # Within a sentence, a quotation this short is a title or a term, and not speech.
MIN_DASH_SHARE = 0.05  # A book marks its dialogue with dashes if this share of its paragraphs start with one.
INNER_DASH_LANGUAGES = ("ru", "uk", "be", "en", "fr")  # Here a dash between two words is usually part of the speech.

_MASK = "\0"
_DASH_OPENING = r"(?:[—―–]|\u2060?(?:--(?!-)|-(?= )))[ \xa0]*"
_PARAGRAPH = rf"(?m)^[^\S\n]*+\S.*+(?:\n(?![^\S\n]*{_DASH_OPENING}|\u3000)[^\S\n]*+\S.*+)*+"
_NOT_PROSE = rf"(?m)^```(?s:.*?)^```|^#.*|`[^`\n]+`|\]\([^()\n]*\)|(?<![\\\u2060]){ELEMENT}|<!--(?s:.{{0,2000}}?)-->"
_AT_WORD_START = rf"(?<![^\s(\[—–:*_>{_MASK}-])"
_TRAILING_MARKS = r"(?:[*_]*[.,;:!?…，。]+)?"
_FRENCH_TAG = (
    rf"(?<=[,!?…])\s(?:(?:lui|leur|me|se|en)\s|[sm]['’])?(?:{FRENCH_VERB}(?=\s)|\w+(?:it|a-t|ai)-(?:il|elle|je|on)\b)"
    r"(?:\b(?:M|Mme|Mlle)\.|[^,.;:!?»—])*[,.;:]?"
)

Span = tuple[int, int]


@dataclass(frozen=True)
class Paragraph:
    """A paragraph that has speech. The offsets are into its chapter's text."""

    start: int
    end: int
    quotations: tuple[Span, ...]
    continues: bool  # Its first quotation continues the previous paragraph's last.


@dataclass(frozen=True)
class Style:
    """How a book marks speech, where that cannot be told from one paragraph."""

    language: str
    uses_single_marks: bool  # Otherwise they are apostrophes or inner quotations.
    uses_dashes: bool

    @classmethod
    def of(cls, text: str, language: str) -> Self:
        single, double = (len(re.findall(rf"{_AT_WORD_START}[{marks}][^\W\d_a-z]", text)) for marks in ("‘'", '“"„«»'))
        is_english = language in ("en", "")  # There, a hyphen or an en dash opens an item of a list.
        dashes = len(re.findall(r"(?m)^[^\S\n]*" + ("[—―]" if is_english else _DASH_OPENING), text))
        uses_dashes = dashes > MIN_DASH_SHARE * text.count("\n\n") and (not is_english or dashes > single + double)
        return cls(language, single > double, uses_dashes)


def find_speech(text: str, style: Style) -> Iterator[Paragraph]:
    """Yield the paragraphs of a chapter that have direct speech."""
    for markup in (_NOT_PROSE, TAG):
        text = re.sub(markup, lambda found: re.sub(".", _MASK, found[0]), text)
    spans = [found.span() for found in re.finditer(_PARAGRAPH, text)]
    scanner = _Scanner(style)
    paragraphs = [text[start:end] for start, end in spans]
    for index, (start, end) in enumerate(spans):
        following = paragraphs[index + 1 : index + 1 + MAX_UNMARKED_PARAGRAPHS]
        quotations, continues = scanner.scan(paragraphs[index], following)
        if quotations:
            yield Paragraph(start, end, tuple((start + first, start + last) for first, last in quotations), continues)


class _Scanner:
    """Scans the paragraphs of a chapter in order."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self._closing = CLOSING_MARKS | (SINGLE_CLOSING_MARKS if style.uses_single_marks else {})
        marks = "".join(mark for mark in self._closing if mark not in "“„«「『")
        # An apostrophe can start a word too, as in 'em.
        self._opening = re.compile(
            rf"[“„«「『]|{_AT_WORD_START}(?!'(?:em|tis|twas|\d\ds?)\b)[{marks}](?=[^\s.,;:!?]|\.\.)"
        )
        self._open_mark = ""  # That of a quotation which the previous paragraph did not close.
        self._repeats_mark = False  # The next paragraph continues it with a mark of its own.

    def scan(self, text: str, following: Sequence[str]) -> tuple[list[Span], bool]:
        """Return the paragraph's quotations, and whether the first continues an earlier one."""
        start, mark = _start_of_words(text), self._open_mark
        self._open_mark = ""
        if dash := re.compile(_DASH_OPENING).match(text, start) if self._style.uses_dashes else None:
            return self._without_tags(text, list(_between_dashes(text, dash.end(), self._style.language))), False
        spans: list[Span] = []
        continues, position = bool(mark), start + bool(mark and self._repeats_mark)
        while mark or (found := self._opening.search(text, position)):
            if not mark:
                assert found
                mark, start, position = found[0], found.start(), found.end()
            end = self._end(text, position, mark)
            if end is None:
                self._carry_over(mark, following)
            position = len(text.rstrip()) if end is None else compiled(_TRAILING_MARKS).match(text, end).end()
            if not _is_mention(text, start, end or position):
                spans.append((start, position))
            mark = ""
        return self._without_tags(text, spans), continues

    def _end(self, text: str, position: int, mark: str) -> int | None:
        """Return the position after the mark that closes the quotation, or None if this paragraph has none."""
        closing, depth, possible_end = self._closing[mark], 0, None
        for found in re.compile(f"[{mark}{closing}]").finditer(text, position):
            before, after = text[found.start() - 1], text[found.end() : found.end() + 1]
            if found[0] not in closing or (found[0] == mark and self._opening.match(text, found.start())):
                if possible_end:
                    return possible_end
                if before in "—–-" and not after.isalnum() and found[0] in closing:  # "Wait—" he said.
                    return found.end()
                depth += mark in "«「『"  # These can be nested. A repeat of another mark starts a line of verse.
            elif mark in SINGLE_CLOSING_MARKS and (after.isalnum() or before.isspace()):
                continue
            elif mark in SINGLE_CLOSING_MARKS and before.isalnum():  # As in "the boys' hats", unless nothing follows.
                possible_end = found.end()
            elif (depth := depth - 1) < 0:
                return found.end()
        return possible_end if possible_end and len(text[position:possible_end].split()) <= MAX_MENTION_WORDS else None

    def _carry_over(self, mark: str, following: Sequence[str]) -> None:
        """Decide whether a quotation that its paragraph does not close goes on. The mark may only be missing."""
        for index, text in enumerate(following):
            start = _start_of_words(text)
            if index == 0 and text[start : start + 1] in (mark, "»" if mark == "«" else mark):
                self._open_mark, self._repeats_mark = mark, True
                return
            end, opening = self._end(text, start, mark), self._opening.search(text)
            if end and not (opening and opening.start() < end - 1):
                self._open_mark, self._repeats_mark = mark, False
            if end or opening or _MASK in text[:start] + text[-1]:
                return

    def _without_tags(self, text: str, spans: list[Span]) -> list[Span]:
        """Remove the narrator's words from within French speech, as in « Viens, dit-il, il est tard. »."""
        parts = []
        for start, end in spans:
            for tag in re.compile(_FRENCH_TAG).finditer(text, start, end) if self._style.language == "fr" else ():
                parts.append((start, tag.start()))
                start = tag.end() + text.startswith((" ", "\n"), tag.end())
            parts.append((start, end))
        return [(start, end) for start, end in parts if has_speech(text[start:end])]


def _start_of_words(paragraph: str) -> int:
    """Return the position after the indentation and any markup."""
    return len(paragraph) - len(paragraph.lstrip(f" \t\xa0\u3000>*_{_MASK}"))


def _between_dashes(text: str, start: int, language: str) -> Iterator[Span]:
    """Yield the speech of a paragraph that starts with a dash. Further dashes enclose the narrator's words."""
    is_speech = True
    for dash in re.compile(r"(?<=\s)[—―–-]\s|\s?(?:[—―]|--)[.,;:]*\s?").finditer(text, start):
        before, after = text[: dash.start()].rstrip()[-1:], text[dash.end() : dash.end() + 1]
        is_attached = text[dash.start()].isspace() and not dash[0][-1].isspace()  # Spanish: Ven —dijo—.
        if is_speech and (
            is_attached or (after.islower() and (before in ",.!?…" or language not in INNER_DASH_LANGUAGES))
        ):
            yield start, len(text[: dash.start()].rstrip())
            is_speech = False
        elif not is_speech:
            start, is_speech = dash.end(), True
    if is_speech:
        yield start, len(text.rstrip())


def _is_mention(text: str, start: int, end: int) -> bool:
    """Return True for a few words that are part of the narrator's sentence, as in: the so-called "Palace"."""
    before, quoted = text[max(0, start - 30) : start].rstrip("*_"), text[start:end]
    if has_unspaced(quoted):
        return has_unspaced(before[-1:]) and not re.search("[，。！？…、,.!?]", quoted) and text[end : end + 1] != "と"
    is_in_sentence = re.search(r"[^\W\d]\s+$", before) and not re.search(rf"\b{ENGLISH_VERB}\s+$", before)
    return bool(is_in_sentence) and len(quoted.split()) <= MAX_MENTION_WORDS and not re.search("[!?]", quoted)
