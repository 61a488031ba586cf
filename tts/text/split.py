"""Groups tokens into clauses, and detects the ends of sentences with as little lookahead as possible."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tts.spacing import SCRIPT_MARKS, WIDE_MARKS
from tts.text.characters import CLOSERS, EMOJI, OPENERS, last_mark
from tts.text.patterns import compiled, word_set
from tts.text.scan.tokens import Break, Control, Event, Lookahead, Token, VoiceChange
from tts.text.types import Ending

# A long clause is split after the next lower-case word, which is unlikely to be a part of a number or a name.
LONG_CLAUSE_CHARS = 400
MAX_CLAUSE_CHARS = 600
MAX_ABBREVIATION_CHARS = 4

# Returns True if the period after a word ends the sentence. Its arguments are the previous word, the word without its
# period, and a function that returns the next word.
PeriodRule = Callable[[str, str, Callable[[], str]], bool]

_CJK_SENTENCE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー][.!?]+$"
_GREEK_QUESTION = r"\p{Greek}{2};\W*$"  # Greek ends a question with a semicolon.
_INITIALS = r"[^\W\d]|(?:[^\W\d]{1,2}\.)+[^\W\d]{1,2}"  # "J", "z.B" or "t.ex"
_QUOTING = ("と", "って", "라고", "하고")  # After a quotation, these particles continue the sentence.
_SPEECH_VERBS = word_set("said says asked asks cried shouted yelled whispered replied called exclaimed demanded")


@dataclass(frozen=True)
class Clause:
    """The tokens that are verbalized together, and the kind of boundary after them."""

    tokens: tuple[Token, ...]
    ending: Ending

    @property
    def text(self) -> str:
        return " ".join(token.text for token in self.tokens)


def clauses(events: Iterator[Event], period_rule: PeriodRule) -> Iterator[Clause | Control]:
    """Group the tokens into clauses, and pass the control events through in order."""
    ahead = Lookahead(events)
    tokens: list[Token] = []
    length = 0
    previous = ""
    for event in ahead:
        ending: Ending | None
        if isinstance(event, Token):
            tokens.append(event)
            length += len(event.text) + 1
            ends = _has_own_full_stop(event) or ends_sentence(previous, event.text, ahead, period_rule)
            ending = "sentence" if ends else _cut_after(event.text, length)
            previous = "" if ends else event.text
        elif isinstance(event, Break):
            ending, previous = event.ending, ""
        else:
            ending, previous = "sentence" if isinstance(event, VoiceChange) else "word", ""
        if ending and tokens:
            yield Clause(tuple(tokens), ending)
            tokens, length = [], 0
        if not isinstance(event, Token):
            yield event
    if tokens:
        yield Clause(tuple(tokens), "sentence")


def _has_own_full_stop(token: Token) -> bool:
    """Return True for a full stop such as the danda, which unlike a period never ends an abbreviation."""
    return SCRIPT_MARKS.get(token.written.rstrip(CLOSERS)[-1:]) == "."


def _cut_after(text: str, length: int) -> Ending | None:
    if last_mark(text) in (",", ";", ":", "—"):
        return "clause"
    if length > MAX_CLAUSE_CHARS or (length > LONG_CLAUSE_CHARS and text.isalpha() and text.islower()):
        return "word"
    return None


def ends_sentence(previous: str, text: str, ahead: Lookahead, period_rule: PeriodRule) -> bool:
    """Return True if the token `text` ends a sentence. The next token is pulled only if the answer depends on it."""
    mark = last_mark(text)
    if mark == ";" and not text.isascii() and compiled(_GREEK_QUESTION).search(text):
        return True
    if not mark or mark not in ".!?…":
        return False

    def following() -> str:
        token = ahead.token()
        return token.text if token else ""

    word = text.lstrip(OPENERS).rstrip(CLOSERS + EMOJI)
    closed = text.rstrip(EMOJI)[-1] in CLOSERS
    if word[-1:] in WIDE_MARKS or (not word.isascii() and compiled(_CJK_SENTENCE).search(word)):
        return not (closed and following().startswith(_QUOTING))  # These scripts have no abbreviations with periods.
    if re.fullmatch(r"[b-z]!|\d+!", word) and re.match(r"[a-z=×*/+]", following()):  # a factorial
        return False
    # A citation mark was removed before the period.
    if word == "." and previous[-1:].isalnum() and following()[:1].isupper():
        return True
    if word.endswith(("..", "…")) or word == ".":  # "Well... I suppose" and ". . ." continue the sentence.
        return compiled(r"(?!I\b)\p{Lu}").match(following().lstrip(OPENERS)) is not None
    if closed and following().lstrip(OPENERS)[:1].islower():  # "Stop!" she said.
        return False
    if closed and mark != "." and following().isalpha() and (verb := ahead.token(1)):  # "Why?" Tom asked.
        return verb.text.rstrip(".,;") not in _SPEECH_VERBS
    return mark != "." or period_rule(previous, word[:-1], following)


def period_ends_sentence(language: str, _previous: str, word: str, following: Callable[[], str]) -> bool:
    """Apply sentencex's abbreviation list. With `language` bound, this function is a `PeriodRule`."""
    import sentencex

    if re.fullmatch(_INITIALS, word) or len(list(sentencex.segment(language, f"{word}. Xyz"))) == 1:
        return False
    # Many languages write an ordinal as "5.", and have abbreviations that the list lacks.
    may_be_short_form = word[-1:].isdigit() or (len(word) <= MAX_ABBREVIATION_CHARS and word.islower())
    if not may_be_short_form:
        return True
    letter = following()[:1]
    return letter.title() == letter  # `islower` would not do, because Georgian starts sentences with small letters.
