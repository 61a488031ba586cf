"""Lists the words of a book that a model is likely to mispronounce, and speaks such a list."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from tts.books.selection import ChapterChoice, select_chapters
from tts.books.sources import catalogue_for, open_book
from tts.documents import Document
from tts.documents.blocks import Block
from tts.errors import InputError
from tts.files import atomic_write, check_is_new
from tts.models.base import Model
from tts.synthesis.request import Request
from tts.synthesis.results import Audio
from tts.synthesis.synthesizer import Synthesizer
from tts.text import Sentence, TextOptions, read
from tts.text.patterns import compiled, word_set
from tts.text.pronunciations import MAX_WRITTEN_CHARS
from tts.text.respellings import respelling_of

MAX_WORDS = 2000  # A pronunciation list holds 5,000 entries, and the user needs room for more.
MIN_LETTERS = 3
# A name that the dictionary has is listed only if it occurs this often, or is this share of a short text's words.
MIN_NAME_COUNT, MIN_NAME_SHARE = 5, 1e-4
MAX_ARTICLE_SHARE = 0.1  # German capitalizes every noun, but a name seldom follows an article.
HEADER = """\
# The unusual words of {title}, most frequent first.
# To correct one, replace its right side with a respelling such as shi-VAWN, or with IPA such as /ʃɪˈvɔːn/.
# Capitals mark the stressed syllable. Write a word of one syllable in lower case.
# {explanation}
"""

_WORD = r"(?<![\p{L}\p{M}\d])\p{L}[\p{L}\p{M}]*(?:'\p{L}+)*"
_CONTRACTION = r"(?i)(?:'s|'d|'ll|'ve|'re|'m|n't)+$|^(?:[cdjlmnst]|qu|\w*ll)'(?=\w)"
_COMMON_NAMES = word_set(
    "monday tuesday wednesday thursday friday saturday sunday january february march april may june july august "
    "september october november december mister missus miss madam god christ christmas english french german"
)
_GERMAN_ARTICLE = r"(?i)d(?:e[rmns]|ie|as)|(?:[dkms]?ein|ihr|unser|dies|jen|jed)(?:e[rmns]?)?|[ai]m|zu[mr]|vom|[ai]ns"
_ENDINGS = word_set("s es d ed r er st est ing ly ness less ful ish ment able ably ity")
_PREFIXES = word_set("un re dis mis over under out")
_AMERICAN_SPELLINGS = (("our", "or"), ("is(?=e|ing|ation)", "iz"), ("re$", "er"), ("ll", "l"), ("ence", "ense"))


@dataclass(frozen=True)
class HardWord:
    """A name, or a word that is not in the dictionary. Immutable.

    Attributes:
        word: Its most frequent spelling in the book.
        count: How often it occurs.
        ipa: How the model says it, or "" if the model reads letters, so that only listening can tell.
        respelling: The same with capitals for stress, or "" if the language is not English.
    """

    word: str
    count: int
    ipa: str = ""
    respelling: str = ""


def find_hard_words(
    source: str | os.PathLike[str] | Document,
    output: str | os.PathLike[str] | None = None,
    *,
    chapters: ChapterChoice = None,
    keep: str | Collection[str] = (),
    language: str | None = None,
    pronunciations: Mapping[str, str] | os.PathLike[str] | None = None,
    model: str | None = None,
) -> list[HardWord]:
    """Find a book's unusual words, and optionally write them as a pronunciation list to edit. Thread-safe.

    Args:
        source: A document, or its path.
        output: The path of a new text file for the list.
        chapters, keep, language: As for `tts.make_audiobook`.
        pronunciations: The entries that you already have. Their words are left out.
        model: The model that will read the book, as for `tts.load`. It is not loaded.

    Returns:
        Up to 2,000 words, the most frequent first.

    Raises:
        InputError: The document or an option is invalid, or the output exists.
    """
    document = open_book(source, keep)
    catalogue, request = catalogue_for(document, model, text="", language=language, pronunciations=pronunciations)
    texts = (chapter.text for chapter in select_chapters(document, chapters).values())
    words = hard_words_in(texts, catalogue.model, request)
    if output is not None:
        write_list(words, document.title, Path(output))
    return words


def hard_words_in(texts: Iterable[str], model: Model, request: Request) -> list[HardWord]:
    language = request.language or model.default_language or "en"
    usage = _Usage(_sentences(texts, TextOptions(language, scripts=model.capabilities.scripts)))
    listed = {written.lower() for written in cast(Mapping[str, str], request.pronunciations)}
    counts = {key: forms.total() for key, forms in usage.forms.items() if key not in listed}
    hard = [key for key in sorted(counts, key=lambda key: -counts[key]) if usage.is_hard(key, language)]
    return [_described(usage.spelling(key), counts[key], model, language) for key in hard[:MAX_WORDS]]


def write_list(words: Collection[HardWord], title: str, path: Path) -> None:
    """Write entries that change nothing until they are edited. An existing file may have edits, so it is refused."""
    check_is_new(path)
    explanation = "Each comment gives the word's count. This model reads letters, so use --speak-words to hear them."
    if any(word.ipa for word in words):
        explanation = "Each comment gives the word's count, and how the model says it if you leave it unchanged."
    lines = [HEADER.format(title=title, explanation=explanation)]
    for word in words:
        comment = "  ".join(filter(None, [str(word.count), word.respelling, word.ipa and f"/{word.ipa}/"]))
        lines.append(f"{f'{word.word} = {word.word}':<40} # {comment}")
    with atomic_write(path, overwrite=False) as file:
        file.write("\n".join([*lines, ""]).encode())


def speak_words(
    pronunciations: Mapping[str, str] | os.PathLike[str], synthesizer: Synthesizer, **options: Any
) -> Audio:
    """Speak each entry of a pronunciation list twice, as it would be said in a book. Thread-safe.

    Args:
        pronunciations: A mapping from written to spoken forms, or the path of a list.
        synthesizer: The synthesizer to use.
        **options: Any other arguments of `Synthesizer.speak`.

    Returns:
        The audio, whose `marks` give the time of each entry.

    Raises:
        InputError: The list is empty or invalid, or an option is.
    """
    request = words_request(Request("", pronunciations=pronunciations, **options))
    with synthesizer.for_request(request).start(request, retry=True) as speech:
        return Audio.of(speech, speech.seed)


def words_request(request: Request) -> Request:
    """Return the request with a paragraph for each entry. It is said twice, as a model may clip its first sound."""
    if not (entries := cast(Mapping[str, str], request.pronunciations)):
        raise InputError("The pronunciation list has no words to speak.", "pronunciations")
    return replace(request, text="\n\n".join(Block(f"{written}, {written}.").markdown for written in entries))


def _sentences(texts: Iterable[str], options: TextOptions) -> Iterator[Sentence]:
    return (item for text in texts for item in read(text, options) if isinstance(item, Sentence))


class _Usage:
    """How a book uses each word. The keys are in lower case."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self.forms: dict[str, Counter[str]] = defaultdict(Counter)
        self._as_name: Counter[str] = Counter()  # Capitalized after another word.
        self._after_article: Counter[str] = Counter()
        for sentence in sentences:
            text, recent = sentence.spoken, ["", ""]
            for found in compiled(_WORD).finditer(text):
                word = re.sub(_CONTRACTION, "", found[0])
                if MIN_LETTERS <= len(word) <= MAX_WRITTEN_CHARS and not found[0].endswith("n't"):
                    self.forms[key := word.lower()][word] += 1
                    is_inside = compiled(r"\p{Ll},? $").search(text, max(0, found.start() - 3), found.start())
                    self._as_name[key] += bool(is_inside and word[0].isupper() and not word.isupper())
                    self._after_article[key] += any(re.fullmatch(_GERMAN_ARTICLE, each) for each in recent)
                recent = [recent[1], word]
        self._min_name_count = min(MIN_NAME_COUNT, MIN_NAME_SHARE * sum(map(Counter.total, self.forms.values())))

    def spelling(self, key: str) -> str:
        """Prefer a form that is not in capitals, because an entry in capitals matches only capitals."""
        return max(self.forms[key], key=lambda form: (not form.isupper(), self.forms[key][form]))

    def is_hard(self, key: str, language: str) -> bool:
        count = self.forms[key].total()
        is_name = self._as_name[key] > 0 and key not in self.forms[key]
        if language == "en":
            is_frequent_name = is_name and count >= self._min_name_count
            return key not in _COMMON_NAMES and (is_frequent_name or not _is_english(key))
        return is_name and (language != "de" or (count > 1 and self._after_article[key] <= MAX_ARTICLE_SHARE * count))


def _is_english(word: str, depth: int = 2) -> bool:
    """Return whether the dictionary has the word, its American spelling, or the word that it is derived from."""
    from tts.models.phonemes.names import look_up

    if any(look_up(form) for form in {word, *(re.sub(*change, word) for change in _AMERICAN_SPELLINGS)}):
        return True
    stems = [word.removesuffix(ending) for ending in _ENDINGS] + [word.removeprefix(prefix) for prefix in _PREFIXES]
    stems = [stem for stem in stems if MIN_LETTERS < len(stem) < len(word)]
    forms = {
        form for stem in stems for form in (stem, stem + "e", re.sub("i$", "y", stem), re.sub(r"(.)\1$", r"\1", stem))
    }
    return depth > 0 and any(_is_english(form, depth - 1) for form in forms)


def _described(word: str, count: int, model: Model, language: str) -> HardWord:
    if not model.takes_ipa():
        return HardWord(word, count)
    # mini corrects a name only where it cannot be an ordinary word, so the word must not start the sentence.
    context = "to " * (language == "en")
    ipa = model.phonemes_of(model.tokenize(context + word)).strip()
    ipa = unicodedata.normalize("NFC", ipa.partition(" ")[2] if context else ipa)
    return HardWord(word, count, ipa, " ".join(map(respelling_of, ipa.split())) if language == "en" else "")
