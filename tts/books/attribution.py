"""Finds who speaks a quotation, from a speech tag beside it such as "said Sonia". It never guesses from a pronoun."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from tts.books.quotations import Paragraph
from tts.books.speech_verbs import ENGLISH_VERB, ENGLISH_VERB_OF_SPEAKING
from tts.spacing import has_unspaced
from tts.text.normalize.rules import any_of
from tts.text.patterns import compiled, word_set

_WOMENS_TITLES = word_set("mrs miss ms madame mme mademoiselle mlle lady frau fräulein señora doña signora mevrouw")
_TITLE = r"(?:Mrs?|Ms|Dr|St|M|Mme|Mlle|Sr|Sra|\p{Lu})\."
_WORD = rf"(?:{_TITLE}|\p{{Lu}}[\p{{L}}\p{{M}}]*(?:['’-]\p{{Lu}}[\p{{L}}\p{{M}}]*)*)"
_NOT_A_NAME = r"(?!(?:And|But|Then|Here|So|When|While|At|The|He|She|They|We|It|You)\b)"
_PARTICLE = r"(?:de|du|la|van|von|der|di|da)"
_ADVERB = r"(?:(?:\w+ly|then|now|only|still|again|at\s+once|had|was)\s+){0,2}"
# In other languages, any word between a quotation and a name is taken for a verb, except these.
_NOT_A_VERB = r"(?!(?:und|aber|denn|als|von|mit|für|mais|avec|pour|par|pero|con|para|por|per|maar|van|met|для|при)\b)"
# "Mary said nothing" is no tag, and "Mary said:" is the tag of the next quotation.
_NOT_A_TAG = r"(?!\s+(?:nothing|no|not|that|this|of|over|at\s+the)\b|[\w\s]*[,:]\s*$)"
_EPITHET = r"(?:the|old|young|poor|little|der|die|alte|junge|madame|monsieur|mademoiselle|el|la|señora?|don|doña)"
_PRONOUN_TAG = rf"\s*(?:s?he|they)\s+(?!added|continued|went|repeated){ENGLISH_VERB}\b"
_CLITIC = r"(?:(?:le|les|me|se|lui|leur|gli|mi|si)\s+|[sm]['’])?"
_CHINESE_VERB = r"[^，。！？：“”「」对向跟问和]{0,6}?[说說道问問喊答]"

Speakers = list[str | None]


class SpeakerFinder:
    """Reads speech tags. `names` are found even where they are not capitalized, as with "the old woman"."""

    def __init__(self, names: Collection[str], language: str) -> None:
        described = [name for name in names if not name[0].isupper()]
        own = "(?i:" + any_of(described).replace(re.escape(" "), r"\s+") + ")|" if described else ""
        name = rf"(?:{_EPITHET}\s+){{0,2}}{_NOT_A_NAME}{_WORD}(?:\s+(?:{_PARTICLE}\s+)*{_WORD})*+"
        who = rf"(?P<name>{own}{name})(?![\w-]|['’]\w)"
        if language in ("en", ""):
            after = [
                rf"^[\s,—–-]*(?:{ENGLISH_VERB})\s+{who}(?!\s+(?:was|had|would|is|must)\b)",
                rf"^[\s,—–-]*{who}\s+{_ADVERB}{ENGLISH_VERB_OF_SPEAKING}\b{_NOT_A_TAG}",
            ]
            # After a comma the sentence goes on, so any verb will do.
            after_comma = [rf"^\s*{who}\s+\p{{Ll}}", rf"^\s*\p{{Ll}}+ed\s+{who}"]
            start = r"(?:^|[.!?;,]\s+|\b(?:and|but|then|when|Then|But|And)\s+)\s*"
            before = [rf"{start}{who}\s+{_ADVERB}{ENGLISH_VERB}(?:\s+(?:\w+ly|to\s+\w+|at\s+last))?\s*[,:][\s—-]*$"]
        else:
            after, after_comma = [rf"^[\s,—―–-]*{_CLITIC}{_NOT_A_VERB}\p{{Ll}}{{3,}}\s+{who}"], []
            before = [rf"(?:^|[.!?]\s+)\s*{who}\s+\p{{Ll}}{{3,}}\s*:\s*$"]
        if unspaced := [name for name in names if has_unspaced(name)]:
            after.append(rf"^(?P<name>{any_of(unspaced)}){_CHINESE_VERB}[^：]*?[，。]")
            before.append(rf"(?:^|[。！？，])\s*(?P<name>{any_of(unspaced)}){_CHINESE_VERB}道?[：，]$")
        self._after, self._after_comma, self._before = after, after_comma, before

    def speakers(self, text: str, paragraphs: Iterable[Paragraph]) -> Iterator[tuple[Paragraph, Speakers]]:
        """Yield each paragraph with the speaker of each quotation, as the text names them, or None."""
        last = None
        for paragraph in paragraphs:
            speakers = self._in_paragraph(text, paragraph, last if paragraph.continues else None)
            last = speakers[-1]
            yield paragraph, speakers

    def _in_paragraph(self, text: str, paragraph: Paragraph, continued: str | None) -> Speakers:
        quotations = paragraph.quotations
        edges = [paragraph.start, *(edge for span in quotations for edge in span), paragraph.end]
        gaps = [re.sub("[*_]", "", text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        speakers: Speakers = []
        for (start, end), (before, after) in zip(quotations, pairwise(gaps), strict=True):
            last_mark = text[start:end].rstrip("\"'”’*_ ")[-1:]
            patterns = [] if last_mark == "." and not after.lstrip(" —–-")[:1].islower() else self._after
            patterns = patterns + self._after_comma * (last_mark == ",")
            speakers.append(_first_name(self._before, before[-200:]) or _first_name(patterns, after[:200]))
        speakers[0] = speakers[0] or continued
        for index in range(1, len(speakers)):
            if not speakers[index] and _is_same_speech(gaps[index], gaps[index + 1]):
                speakers[index] = speakers[index - 1]
        # Likewise, a later tag names the speaker of: "Yes," she began. "I will," said Sonia.
        for index in reversed(range(1, len(speakers))):
            if not speakers[index - 1] and re.fullmatch(rf"\s*s?he\s+{ENGLISH_VERB}\b[^.!?,]*[.,]\s*", gaps[index]):
                speakers[index - 1] = speakers[index]
        return speakers


def _is_same_speech(between: str, after: str) -> bool:
    """Return True if only one speech tag separates two quotations, and the second has no tag that may be a reply's."""
    has_next_sentence = compiled(rf"(?<!{_TITLE})(?<=[.!?])[\s—―–-]+\p{{L}}").search(between)
    has_other_subject = compiled(r"\b(?:but|and|while|when|which)\s+(?:\p{Lu}|the\b)").search(between)
    has_second_tag = len(compiled(rf"\b{ENGLISH_VERB}\b").findall(between)) > 1
    return not (has_next_sentence or has_other_subject or has_second_tag or compiled(_PRONOUN_TAG).match(after))


def _first_name(patterns: list[str], narration: str) -> str | None:
    found = next(filter(None, (compiled(pattern).search(narration) for pattern in patterns)), None)
    return " ".join(found["name"].split()) if found else None


def words_of(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s.]+", name.casefold().replace("’", "'")))


def match_names(speakers: Collection[str], names: Collection[str]) -> dict[str, str]:
    """Return, for each of a book's speakers that one of `names` refers to, the longest such name.

    "Bingley" is also "Mr. Bingley" and "Charles Bingley". It is not "Miss Bingley", unless she is the only one.
    """
    matches: dict[str, str] = {}
    for name in sorted(names, key=lambda name: len(words_of(name))):
        own = words_of(name)
        alike = [speaker for speaker in speakers if f" {' '.join(own)} " in f" {' '.join(words_of(speaker))} "]
        untitled = [speaker for speaker in alike if _WOMENS_TITLES.isdisjoint(set(words_of(speaker)) - set(own))]
        is_one_person = len({words_of(speaker)[0] for speaker in alike}) == 1
        matches |= dict.fromkeys(untitled or (alike if is_one_person else ()), name)
    return matches
