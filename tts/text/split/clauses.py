"""Groups tokens into clauses: the stretches that are put into words together."""

from collections.abc import Iterator
from dataclasses import dataclass

from tts.text.characters import last_mark
from tts.text.scan.tokens import Break, Control, Event, Lookahead, Token, VoiceChange
from tts.text.split.boundaries import PeriodRule, ends_sentence
from tts.text.types import Ending

# A long clause is split after the next lower-case word, which is unlikely to be a part of a number or a name.
LONG_CLAUSE_CHARS = 400
MAX_CLAUSE_CHARS = 600


@dataclass(frozen=True)
class Clause:
    """The tokens that are verbalized together, and the kind of boundary after them."""

    tokens: tuple[Token, ...]
    ending: Ending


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
            ends = ends_sentence(previous, event.text, ahead, period_rule)
            ending = "sentence" if ends else _cut_after(event.text, length)
            previous = "" if ends else event.text
        else:
            ending = (
                event.ending if isinstance(event, Break) else "sentence" if isinstance(event, VoiceChange) else "word"
            )
            previous = ""
        if ending and tokens:
            yield Clause(tuple(tokens), ending)
            tokens, length = [], 0
        if not isinstance(event, Token):
            yield event
    if tokens:
        yield Clause(tuple(tokens), "sentence")


def _cut_after(text: str, length: int) -> Ending | None:
    if last_mark(text) in (",", ";", ":", "—"):
        return "clause"
    if length > MAX_CLAUSE_CHARS or (length > LONG_CLAUSE_CHARS and text.isalpha() and text.islower()):
        return "word"
    return None
