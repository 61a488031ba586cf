"""Splits a sentence into parts that are within a model's input limit."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from tts.errors import InputError
from tts.spacing import CLAUSE_MARKS, has_unspaced
from tts.text.characters import is_combining
from tts.text.types import Ending, Sentence, Word

CONJUNCTIONS = frozenset({"and", "but", "or", "because", "which", "while", "when", "although", "that", "so"})
MAX_CHARS_PER_UNIT = 8  # `size` is never called on a longer text, which keeps the total work linear.


class _SizeChecker:
    """Checks texts against the limit, and keeps an estimate of how many characters fit in `char_budget`."""

    def __init__(self, size: Callable[[str], int], limit: int) -> None:
        self._size = size
        self._limit = limit
        self._max_chars = self.char_budget = MAX_CHARS_PER_UNIT * limit

    def fits(self, text: str) -> bool:
        """Return True if `text` fits. Otherwise `char_budget` ends up below `len(text)`, so retries terminate."""
        if len(text) > self._max_chars:
            return False
        size = max(1, self._size(text))
        estimate = len(text) * self._limit // size
        if size > self._limit:
            self.char_budget = estimate * 19 // 20  # Aim low, so that the next attempt usually fits.
            return False
        self.char_budget = min(self._max_chars, max(self.char_budget, estimate * 19 // 20))
        return True


def fit(sentence: Sentence, size: Callable[[str], int], limit: int) -> Iterator[Sentence]:
    """Split a sentence at clauses if possible, else between words, else inside a word.

    Args:
        sentence: The sentence to split.
        size: Returns the size of a spoken text in the model's units, such as tokens.
        limit: The largest size that the model accepts.

    Yields:
        The parts in order, each with `size(part.spoken) <= limit`. The first piece of a split word keeps the word's
            written form and source offsets.

    Raises:
        InputError: Not even one character fits.
    """
    checker = _SizeChecker(size, limit)
    words = deque(sentence.words)
    while words:
        taken, ending = _next_part(words, checker.char_budget)
        part = replace(sentence, words=taken, ending=ending or sentence.ending)
        if checker.fits(part.pronounced):
            yield part
            for _ in taken:
                words.popleft()
        elif len(taken) == 1:
            *pieces, words[0] = _split_word(replace(words[0], phonemes=()), checker)
            yield from (replace(sentence, words=(piece,), ending="word") for piece in pieces)


def _next_part(words: deque[Word], char_budget: int) -> tuple[tuple[Word, ...], Ending | None]:
    """Return at least one leading word, and the boundary after them, which is None at the end of the sentence."""
    ahead: list[Word] = []
    length = -1
    max_words = 1
    for word in words:
        ahead.append(word)
        length += len(word.pronounced) + 1
        if length <= char_budget:
            max_words = len(ahead)
        elif length > 2 * char_budget:
            break
    if max_words == len(words):
        return tuple(ahead), None
    count, ending = _best_cut(ahead, max_words)
    return tuple(ahead[:count]), ending


def _best_cut(ahead: list[Word], max_words: int) -> tuple[int, Ending]:
    """Return how many words to take, up to `max_words`, and the kind of boundary after them."""
    counts = range(max_words, max_words // 3, -1)
    for count in counts:
        if ahead[count - 1].spoken.rstrip("\"'”’)").endswith(CLAUSE_MARKS):
            return count, "clause"
    for count in counts:
        if count < len(ahead) and ahead[count].spoken.lower() in CONJUNCTIONS:
            return count, "word"
    # Two halves sound better than a long part and a very short one.
    return min(max_words, (len(ahead) + 1) // 2), "word"


def _split_word(word: Word, checker: _SizeChecker) -> list[Word]:
    """Split a word into pieces that each fit, at spaces if its spoken form has any."""
    spoken = word.spoken
    pieces: list[str] = []
    start = 0
    while start < len(spoken) or not pieces:
        end = start + max(1, checker.char_budget)
        if end < len(spoken) and (space := spoken.rfind(" ", start + 1, end + 1)) > 0:
            end = space
        while start + 1 < end < len(spoken) and is_combining(spoken[end]):
            end -= 1
        piece = spoken[start:end]
        if checker.fits(piece):
            pieces.append(piece)
            start = end + spoken.startswith(" ", end)
        elif len(piece) <= 1:
            raise InputError("The model's cache has no room for even one character. Use a shorter voice clip.")
    if has_unspaced(word.written):
        return _divide_word(word, pieces)
    return [replace(word, spoken=pieces[0]), *(Word("", piece, word.end, word.end) for piece in pieces[1:])]


def _divide_word(word: Word, pieces: list[str]) -> list[Word]:
    """Divide a word's written form and source range among its pieces, in proportion to their lengths.

    In Chinese and Japanese a "word" is a whole clause, so each piece needs its own caption.
    """
    ends = list(accumulate(map(len, pieces), initial=0))
    cuts = pairwise(end * len(word.written) // ends[-1] for end in ends)
    spans = pairwise(word.start + end * (word.end - word.start) // ends[-1] for end in ends)
    return [Word(word.written[slice(*cut)], piece, *at) for piece, cut, at in zip(pieces, cuts, spans, strict=True)]
