"""Collects the rules that verbalize English numbers, abbreviations and symbols."""

from tts.text.normalize.english import (
    abbreviations,
    capitals,
    codes,
    commands,
    dates,
    decimal_commas,
    measures,
    money,
    numbers,
    roman,
    symbols,
    times,
    web,
)

# An earlier rule wins, so the most specific forms come first.
RULES = (
    *web.RULES,
    *commands.RULES,
    *codes.RULES,
    *dates.RULES,
    *times.RULES,
    *decimal_commas.RULES,
    *money.RULES,
    *measures.RULES,
    *abbreviations.RULES,
    *roman.RULES,
    *numbers.RULES,
    *symbols.RULES,
    *capitals.RULES,
)
