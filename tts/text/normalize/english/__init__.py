"""English words for numbers, abbreviations and symbols."""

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

# From the most particular form to the most general.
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
