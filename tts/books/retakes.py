"""Finds the sentence that a user's words refer to, for `--retake`."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from tts.errors import InputError
from tts.spacing import UNSPACED
from tts.text import Sentence
from tts.text.patterns import compiled

MAX_EXAMPLES = 3


@dataclass(frozen=True)
class Passage:
    """The place of some words in a book."""

    number: str  # The chapter's.
    start: int  # The offsets are into the chapter's text.
    end: int
    sentences: tuple[Sentence, ...]  # Usually one. A change of voice splits a sentence.
    is_whole: bool  # The words are all of those sentences.

    def overlaps(self, sentence: Sentence) -> bool:
        return sentence.words[0].start < self.end and self.start < sentence.words[-1].end


def find_passages(phrases: Iterable[str], chapters: Mapping[str, Iterable[Sentence]]) -> list[Passage]:
    """Return the one place of each phrase, ignoring case and punctuation. Raise `InputError` for none or several."""
    found: dict[str, list[Passage]] = {phrase: [] for phrase in phrases}
    for number, sentences in chapters.items():
        index = _ChapterIndex(number, sentences)
        for phrase, passages in found.items():
            passages += index.find(_searchable(phrase))
    return [_only(phrase, passages) for phrase, passages in found.items()]


class _ChapterIndex:
    def __init__(self, number: str, sentences: Iterable[Sentence]) -> None:
        self._number = number
        self._words = [(word, sentence) for sentence in sentences for word in sentence.words]
        forms = [_searchable(word.written) for word, _ in self._words]
        self._text, self._offsets = "".join(forms) + " ", list(accumulate(map(len, forms), initial=0))

    def find(self, phrase: str) -> Iterator[Passage]:
        position = -1
        while phrase and (position := self._text.find(phrase + " ", position + 1)) >= 0:
            first, last = (bisect_right(self._offsets, at) - 1 for at in (position, position + len(phrase) - 1))
            words = self._words[first : last + 1]
            sentences = tuple(dict.fromkeys(sentence for _, sentence in words))
            is_whole = phrase == "".join(_searchable(each.written) for each in sentences)
            yield Passage(self._number, words[0][0].start, words[-1][0].end, sentences, is_whole)


def _searchable(text: str) -> str:
    """Return the words with a space before each. A Chinese or Japanese character counts as a word."""
    plain = compiled(r"['’]").sub("", unicodedata.normalize("NFKC", text).casefold())
    return "".join(f" {word}" for word in compiled(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+").findall(plain))


def _only(phrase: str, passages: list[Passage]) -> Passage:
    """Sentences that read the same share one recording, so they count as one. A whole sentence beats a part of one."""
    passages = [each for each in passages if each.is_whole] or passages
    distinct = list({tuple((each.spoken, each.voice) for each in one.sentences): one for one in passages}.values())
    if not distinct:
        raise InputError(f"No sentence of the selected chapters has the words {phrase!r:.80}. Copy them from the book.")
    if len(distinct) > 1:
        shown = "; ".join(
            f'chapter {each.number}, "{each.sentences[0].written:.60}"' for each in distinct[:MAX_EXAMPLES]
        )
        cause = f"{len(distinct)} sentences have the words {phrase!r:.80}, such as {shown}"
        raise InputError(f"{cause}. Give more words, or select one chapter.")
    return distinct[0]
