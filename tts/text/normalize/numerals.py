"""What the rules of all languages know about numerals."""

import functools
from typing import Any

MAX_NUMBER_DIGITS = 18  # digits; a longer one is read digit by digit


@functools.cache
def _engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


def spell(language: str, number: int, form: str) -> str:
    """`form` names one of CLDR's rule sets, such as "ordinal-feminine"."""
    return str(_engine(language).format_number(number, ruleset_names=[f"spellout-{form}"]).text)
