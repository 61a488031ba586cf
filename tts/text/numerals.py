"""Parses Roman numerals, and spells out integers with the rule-based number formats of the Unicode CLDR."""

import functools
from typing import Any

NUMERAL = r"(?=[IVXLCDM])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})(?<=[IVXLCDM])"

_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}

MAX_NUMBER_DIGITS = 18  # A longer number is read digit by digit.


def roman_value(numeral: str) -> int:
    values = [_VALUES[letter] for letter in numeral]
    return sum(-value if value < after else value for value, after in zip(values, [*values[1:], 0], strict=True))


@functools.cache
def _engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


def spell(language: str, number: int, form: str) -> str:
    """Return the words for `number` under the CLDR rule set `form`, such as "ordinal-feminine"."""
    return str(_engine(language).format_number(number, ruleset_names=[f"spellout-{form}"]).text)
