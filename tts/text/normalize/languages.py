"""Selects the verbalization rules and number words of each language."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from tts.text.normalize import english, localized
from tts.text.normalize.english import dates, spelling
from tts.text.normalize.english.abbreviations import abbreviation_ends_sentence
from tts.text.normalize.localized.periods import localized_period_ends_sentence
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.localized.vocabulary import VOCABULARIES
from tts.text.normalize.rules import Rule
from tts.text.normalize.signs import GREEK, SIGNS, greek_name
from tts.text.split import PeriodRule, period_ends_sentence

# In languages whose numbers the model reads itself, these rules protect mathematical notation from the clean-up.
_PRESERVING_RULES = (
    Rule(r"(?:(?<=\d)|(?<=\b[A-Za-z])) - (?=\d|[A-Za-z]\b)", lambda _: " − ", prefilter=" - "),
    Rule(r"\^([23])(?!\d)", lambda found: "²" if found[1] == "2" else "³"),
)
_GREEK_SYMBOL_RULE = Rule(
    rf"(?<![{GREEK}])[{GREEK}](?![\u0370-\u03ff])", lambda found: greek_name(found[0]), prefilter=f"[{GREEK}]"
)


def _iso_date(day: int, month: int, year: int) -> str:
    return "-".join(str(part) for part in (year, month, day) if part)


@dataclass(frozen=True)
class Language:
    """A language's rules and number words. The defaults leave digits and symbols for the model to read."""

    period_rule: PeriodRule
    rules: tuple[Rule, ...] = (*_PRESERVING_RULES, _GREEK_SYMBOL_RULE)
    signs: Mapping[str, str] = field(default_factory=dict)
    cardinal: Callable[[str], str] = str
    ordinal: Callable[[int], str] = str
    digits: Callable[[str], str] = lambda text: " ".join(re.findall(r"\d", text))
    fraction: Callable[[str, str], str] = "{}/{}".format
    date: Callable[[int, int, int], str] = _iso_date  # Takes a day, a month and a year, each 0 if it is missing.
    # The symbols that reach the model, as the contents of a regex character class.
    kept_symbols: str = r"\p{Sc}%&+=/°@§<>×÷±–«»−^²³~≤≥≠≈√∛∞∑∏∫∈→·ʻ"
    inner_marks: str = ""  # Punctuation that can be part of a word, as in the Finnish "EU:n".


@functools.cache
def get_language(code: str) -> Language:
    """Return the `Language` for an ISO 639-1 code, or for "" if the language is unknown."""
    if code == "en":
        spellers = spelling.cardinal, spelling.ordinal, spelling.digits, spelling.fraction, dates.date
        return Language(abbreviation_ends_sentence, english.RULES, SIGNS[code], *spellers, kept_symbols="")
    if code in VOCABULARIES:
        speller = Speller(code)
        words = speller.cardinal, speller.ordinal, speller.digits, speller.fraction, speller.date
        period_rule = partial(localized_period_ends_sentence, speller)
        return Language(period_rule, localized.rules(speller), speller.signs, *words, kept_symbols=r"\p{Sc}/@–«»")
    if code == "el":  # A single Greek letter is a word here.
        return Language(partial(period_ends_sentence, code), _PRESERVING_RULES, inner_marks=",")
    if code in ("fi", "sv"):
        return Language(partial(period_ends_sentence, code), inner_marks=":")
    return Language(partial(period_ends_sentence, code) if code else abbreviation_ends_sentence)
