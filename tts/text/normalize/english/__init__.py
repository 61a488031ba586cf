"""Collects the rules that verbalize English numbers, abbreviations and symbols."""

from tts.text.normalize.english import abbreviations, codes, dates, measures, money, numbers, roman, symbols, times

# An earlier rule wins, so the most specific forms come first.
RULES = (
    *codes.RULES,
    *dates.RULES,
    *times.RULES,
    *money.RULES,
    *measures.RULES,
    *abbreviations.RULES,
    *roman.RULES,
    *numbers.RULES,
    *symbols.RULES,
    abbreviations.CAPITALS_RULE,
)
