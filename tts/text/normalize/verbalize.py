"""Converts a clause to spoken words, each with the source offsets of the tokens that it came from."""

from collections import deque
from collections.abc import Iterator

from tts.text.characters import CLOSERS, EMOJI, has_speech, keep_speakable, last_mark, lost_symbols
from tts.text.normalize.languages import get_language
from tts.text.normalize.rules import Edit, find_edits
from tts.text.omissions import OmissionCounter
from tts.text.options import TextOptions
from tts.text.scan.tokens import Token
from tts.text.split import Clause
from tts.text.types import MID_SENTENCE, Word

_MARKS = frozenset(".!?,;:")


def verbalize_clause(clause: Clause, before: str, options: TextOptions, omissions: OmissionCounter) -> list[Word]:
    """Return the words of a clause. `before` is the text just before it.

    The result does not depend on any text after the clause, so a stream never has to wait for more.
    """
    tokens = clause.tokens
    if not options.normalize:
        as_written = [Word(token.written, token.text, token.start, token.end) for token in tokens]
        return as_written if any(has_speech(token.text) for token in tokens) else []
    language = get_language(options.language)
    edits = find_edits(language.rules, clause.text, before)
    last_word_end = max((token.end for token in tokens if has_speech(token.text)), default=0)
    words = []
    for group, text in _apply(clause, edits):
        spoken = keep_speakable(text, language.kept_symbols, options.scripts, language.inner_marks)
        omissions.add_symbols(lost_symbols(text, spoken))
        if text.endswith(EMOJI) and group[-1].end < last_word_end and last_mark(spoken) not in _MARKS:
            spoken += ","
        words.append(Word(" ".join(token.written for token in group), spoken, group[0].start, group[-1].end))
    words = _attach_marks(words)
    # Expanding an abbreviation removes its period, which may also have ended the sentence.
    lost_period = clause.ending not in MID_SENTENCE and last_mark(tokens[-1].text) == "."
    if words and (lost_period or clause.ending in ("heading", "item")) and last_mark(words[-1].spoken) not in _MARKS:
        last = words[-1]
        body = last.spoken.rstrip(CLOSERS) if lost_period else last.spoken
        words[-1] = Word(last.written, f"{body}.{last.spoken[len(body) :]}", last.start, last.end)
    return words


def _apply(clause: Clause, edits: list[Edit]) -> Iterator[tuple[list[Token], str]]:
    """Yield each token with its edited text. Tokens that one edit spans are yielded as one group."""
    text, pending = clause.text, deque(edits)
    group: list[Token] = []
    edited = ""
    position, end = 0, -1
    for token in clause.tokens:
        group.append(token)
        end += len(token.text) + 1
        while pending and pending[0].start < end:
            edit = pending.popleft()
            edited = _join(_join(edited, text[position : edit.start]), edit.spoken)
            position = edit.end
        if position <= end:
            yield group, _join(edited, text[position:end])
            group, edited, position = [], "", end + 1


def _join(left: str, right: str) -> str:
    return f"{left} {right}" if left[-1:].isalnum() and right[:1].isalnum() and right[0] not in "²³" else left + right


def _attach_marks(words: list[Word]) -> list[Word]:
    """Attach tokens that have no sound of their own, such as a dash or an emoji, to a neighbouring word."""
    joined: list[Word] = []
    leading: list[Word] = []
    for word in words:
        if has_speech(word.spoken):
            if leading:
                written = " ".join(part.written for part in (*leading, word)).strip()
                opening = leading[-1].spoken if not set(leading[-1].spoken) & _MARKS else ""
                word = Word(written, _join(opening, word.spoken), leading[0].start, word.end)
                leading = []
            joined.append(word)
        elif not joined:
            leading.append(word)
        else:
            last = joined[-1]
            spoken = _with_mark(last.spoken, word.spoken)
            joined[-1] = Word(f"{last.written} {word.written}".strip(), spoken, last.start, max(last.end, word.end))
    return joined


def _with_mark(spoken: str, mark: str) -> str:
    if mark[:1] in _MARKS:
        return spoken if mark == "," and last_mark(spoken) in _MARKS else spoken.removesuffix(",") + mark
    return spoken + mark if mark[:1] in CLOSERS else f"{spoken} {mark}"
