"""Applies a pronunciation list to tokens."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tts.errors import InputError
from tts.spacing import UNSPACED, gap
from tts.text.characters import strip_invisible
from tts.text.scan.tags import Notify
from tts.text.scan.tokens import Event, Lookahead, Token
from tts.text.spoken_forms import Pronouncer, SpokenForm, unusable_ipa_notice

# Without these limits, a small request could expand to hundreds of times its size.
MAX_RESPELLED_CHARS = 2000
FREE_GROWTH_CHARS = 20_000
MAX_GROWTH_FACTOR = 5  # Times the text read so far, in addition to `FREE_GROWTH_CHARS`.

# Entries match whole atoms, so "cat" is found in "cat's" but not in "catalogue". Each Chinese character is an atom.
_ATOM = rf"[^\W_{UNSPACED}]+|."
_TOO_MUCH = (
    f"The pronunciations make the text over {MAX_GROWTH_FACTOR} times as long, or one word over "
    f"{MAX_RESPELLED_CHARS:,} characters. Shorten their spoken sides, or write those in the text."
)

Entry = tuple[str, str]  # The written and the spoken side.


class _Entries:
    """A pronunciation list with prefix lookup by binary search, so that its size hardly affects the cost."""

    def __init__(
        self, entries: Iterable[Entry], normalize: Callable[[str], str], pronouncer: Pronouncer, notify: Notify
    ) -> None:
        self._normalize, self._pronouncer, self._notify = normalize, pronouncer, notify
        self._exact = {self._normalized(entry[0]): entry for entry in entries}
        # An entry in capitals matches only capitals, or "US" would catch "us". Among entries that differ only in case,
        # the first wins.
        self._loose = {each.lower(): entry for each, entry in reversed(self._exact.items()) if not each.isupper()}
        self._sorted = sorted(map(str.lower, self._exact))

    def any_starts_with(self, text: str) -> bool:
        at = bisect_left(self._sorted, lower := text.lower())
        return at < len(self._sorted) and self._sorted[at].startswith(lower)

    def spoken(self, text: str) -> SpokenForm | None:
        if not (entry := self._exact.get(text) or self._loose.get(text.lower())):
            return None
        written, spoken = entry
        if spoken == written and text[1:] == written[1:]:  # An unedited hard word keeps its capital in a sentence.
            return SpokenForm(text)
        if not (form := self._pronouncer.of_entry(text, spoken)):
            self._notify(unusable_ipa_notice(written))
            return SpokenForm(text)
        return SpokenForm(self._normalized(form.text), form.phonemes)

    def _normalized(self, side: str) -> str:
        return self._normalize(strip_invisible(" ".join(side.split())))


def respell(
    events: Iterator[Event],
    entries: Iterable[Entry],
    normalize: Callable[[str], str],
    pronouncer: Pronouncer,
    notify: Notify,
) -> Iterator[Event]:
    """Yield the events with the longest matching entry applied at each position.

    `normalize` must be the character normalization that the tokens went through, so that the entries can match them.
    """
    known = _Entries(entries, normalize, pronouncer, notify)
    ahead = Lookahead(events)
    growth_budget = FREE_GROWTH_CHARS
    for event in ahead:
        if isinstance(event, Token):
            before = len(event.text) + 1
            event = _respell_token(event, known, ahead)
            growth_budget += MAX_GROWTH_FACTOR * before - len(event.text) - 1
            if growth_budget < 0:
                raise InputError(_TOO_MUCH)
        yield event


def _respell_token(token: Token, known: _Entries, ahead: Lookahead) -> Token:
    """Return the respelled token, and consume from `ahead` any further tokens that a phrase covers."""
    done = ""
    rest, phonemes = token.text, token.phonemes
    for _ in range(len(rest)):  # The bound keeps overlapping phrases from chaining into one huge token.
        if not rest:
            break
        if found := _longest_entry(rest, known, ahead):
            (spoken, given), covered, rest = found
            phonemes += given
            done += gap(done, spoken) + spoken if done[-1:].isalnum() else spoken
            done += gap(done, rest) if rest[:1].isalnum() else ""
            if len(done) > MAX_RESPELLED_CHARS:
                raise InputError(_TOO_MUCH)
            for last in covered:
                next(ahead)
                token = Token(f"{token.written} {last.written}", "", token.start, last.end, last.spaced)
        else:
            atom = next(re.finditer(_ATOM, rest))[0]
            done, rest = done + atom, rest[len(atom) :]
    return replace(token, text=done + rest, phonemes=phonemes)


def _longest_entry(text: str, known: _Entries, ahead: Lookahead) -> tuple[SpokenForm, list[Token], str] | None:
    """Return the longest match's spoken form, the further tokens it covers, and the rest of the last token."""
    best = None
    covered: list[Token] = []
    matched = ""
    while True:
        for atom in re.finditer(_ATOM, text):
            matched += atom[0]
            if not known.any_starts_with(matched):
                return best
            if (spoken := known.spoken(matched)) is not None:
                best = spoken, covered.copy(), text[atom.end() :]
        if not known.any_starts_with(matched + " ") or (following := ahead.token(len(covered))) is None:
            return best
        covered.append(following)
        text = " " + following.text
