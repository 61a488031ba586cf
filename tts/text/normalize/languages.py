"""Selects the verbalization rules and number words of each language."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from tts.text.normalize import english, localized
from tts.text.normalize.english import dates, spelling
from tts.text.normalize.english.abbreviations import abbreviation_ends_sentence
from tts.text.normalize.localized.points import Points
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.localized.vocabulary import VOCABULARIES
from tts.text.normalize.rules import Rule
from tts.text.normalize.signs import GREEK, SIGNS, greek_name
from tts.text.split.boundaries import PointRule, point_ends_in

# In languages whose numbers the model reads itself, these rules protect mathematical notation from the clean-up.
_KEEPING = (
    Rule(r"(?:(?<=\d)|(?<=\b[A-Za-z])) - (?=\d|[A-Za-z]\b)", lambda _: " − ", needs=" - "),
    Rule(r"\^([23])(?!\d)", lambda found: "²" if found[1] == "2" else "³"),
    Rule(rf"(?<![{GREEK}])[{GREEK}](?![\u0370-\u03ff])", lambda found: greek_name(found[0]), needs=f"[{GREEK}]"),
)


def _iso_date(day: int, month: int, year: int) -> str:
    return "-".join(str(part) for part in (year, month, day) if part)


@dataclass(frozen=True)
class Language:
    """A language's rules and number words. The defaults leave digits and symbols for the model to read."""

    point_ends: PointRule
    rules: tuple[Rule, ...] = _KEEPING
    signs: Mapping[str, str] = field(default_factory=dict)
    cardinal: Callable[[str], str] = str
    ordinal: Callable[[int], str] = str
    digits: Callable[[str], str] = lambda text: " ".join(re.findall(r"\d", text))
    fraction: Callable[[str, str], str] = "{}/{}".format
    date: Callable[[int, int, int], str] = _iso_date  # Takes a day, a month and a year, each 0 if it is missing.
    # The symbols that reach the model, as the contents of a regex character class.
    kept: str = r"\p{Sc}%&+=/°@§<>×÷±–«»−^²³~≤≥≠≈√∛∞∑∏∫∈→"


@functools.cache
def language_of(code: str) -> Language:
    """Return the `Language` for an ISO 639-1 code, or for "" if the language is unknown."""
    if code == "en":
        spellers = spelling.cardinal, spelling.ordinal, spelling.digits, spelling.fraction, dates.date
        return Language(abbreviation_ends_sentence, english.RULES, SIGNS[code], *spellers, kept="")
    if code in VOCABULARIES:
        own = Speller(code)
        words = own.cardinal, own.ordinal, own.digits, own.fraction, own.date
        return Language(Points(own), localized.rules(own), own.signs, *words, kept=r"\p{Sc}/@–«»")
    return Language(partial(point_ends_in, code) if code else abbreviation_ends_sentence)
