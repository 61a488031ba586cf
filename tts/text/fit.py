"""Cuts a sentence into parts that fit a model's cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from tts.text.script import Ending, Sentence, Word

CLAUSE_MARKS = tuple(",;:—–")
LEAD_INS = frozenset({"and", "but", "or", "because", "which", "while", "when", "although", "that", "so"})


def fit(sentence: Sentence, size: Callable[[str], int], limit: int) -> Iterator[Sentence]:
    """Parts of `sentence`, in order, each with `size(part.spoken) <= limit`.

    Cuts fall at a clause where there is one, else between words, else inside a word.
    """
    longest = 8 * limit  # characters; `size` is never asked about more, which keeps the work linear
    words = [piece for word in sentence.words for piece in _chop(word, longest)][::-1]  # a stack

    def fits(part: list[Word]) -> bool:
        spoken = Sentence(tuple(part)).spoken
        return len(spoken) <= longest and size(spoken) <= limit

    while words:
        ahead = words[: -limit - 1 : -1]
        count = _longest_prefix(len(ahead), lambda n, ahead=ahead: fits(ahead[:n]))  # type: ignore[misc]
        if count == 0:
            word = words.pop()
            length = max(1, _longest_prefix(len(word.spoken), lambda n, word=word: size(word.spoken[:n]) <= limit))  # type: ignore[misc]
            words += _chop(word, min(length, max(1, len(word.spoken) - 1)))[::-1] if len(word.spoken) > 1 else []
            continue
        count, ending = (count, sentence.ending) if count == len(words) else _best_cut(ahead, count, len(words))
        yield replace(sentence, words=tuple(ahead[:count]), ending=ending)
        del words[-count:]


def _longest_prefix(most: int, fits: Callable[[int], bool]) -> int:
    if fits(most):
        return most
    good, bad = 0, most
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if fits(middle) else (good, middle)
    return good


def _best_cut(words: list[Word], most: int, left: int) -> tuple[int, Ending]:
    counts = range(most, most // 3, -1)
    for count in counts:
        if words[count - 1].spoken.rstrip("\"'”’)").endswith(CLAUSE_MARKS):
            return count, "clause"
    for count in counts:
        if count < len(words) and words[count].spoken.lower() in LEAD_INS:
            return count, "word"
    return min(most, (left + 1) // 2), "word"  # two halves sound better than a long part and a stub


def _chop(word: Word, length: int) -> list[Word]:
    """Pieces of at most `length` characters. The first keeps the written form."""
    if len(word.spoken) <= length:
        return [word]
    pieces = []
    start = 0
    while start < len(word.spoken):
        end = start + length
        if end < len(word.spoken) and (space := word.spoken.rfind(" ", start + 1, end + 1)) > 0:
            end = space
        pieces.append(word.spoken[start:end].strip())
        start = end
    return [replace(word, spoken=pieces[0]), *(Word("", piece, word.end, word.end) for piece in pieces[1:])]
