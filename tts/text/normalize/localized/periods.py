"""Decides whether a period after a number, a month or an abbreviation such as "Nr." ends a sentence."""

import re
from collections.abc import Callable

from tts.text.characters import OPENERS
from tts.text.normalize.localized.speller import Speller
from tts.text.split import period_ends_sentence

_CONTINUATION = r"[\da-z+(]"  # No sentence starts with one of these.
_GERMAN_ORDINAL = r"(?:\d\d?\.[-–]?)?\d{1,3}(?:\.\d{3})?|[IVX]+"
_BEFORE_ORDINAL = (
    r"(?i)|.*\W|am|im|vom|zu[mr]|beim|ins|d(?:e[rmns]|ie|as)|(?:[msdk]?ein|ihr|unser|jed|dies)\w*|und|oder|als|ab"
)


def localized_period_ends_sentence(speller: Speller, previous: str, word: str, following: Callable[[], str]) -> bool:
    """Return True if the period after `word` ends the sentence. With `speller` bound, this is a `PeriodRule`."""
    if speller.language == "de" and re.fullmatch(_GERMAN_ORDINAL, word):
        return not _is_ordinal(speller, previous, following().lstrip(OPENERS).rstrip(".,;:!?"))
    if speller.language == "de" and previous[-1:].isdigit() and word in ("Mio", "Mrd", "Min", "Std"):
        return following().istitle() and not speller.is_noun(following())
    if word.lower() in speller.month_numbers and word.lower() not in map(str.lower, speller.months):
        return not re.match(_CONTINUATION, following())
    if word.lower() in speller.words.before_numbers and re.match(_CONTINUATION, following()):
        return False
    return period_ends_sentence(speller.language, previous, word, following)


def _is_ordinal(speller: Speller, previous: str, after: str) -> bool:
    """Return True if a German number with a period is an ordinal. A capital after it may only be a noun's."""
    if not after[:1].isupper():
        return bool(after)
    if after.lower() in speller.month_numbers or after.startswith(("Jahrh", "Jh")):
        return True
    return bool(re.fullmatch(_BEFORE_ORDINAL, previous)) and (after.isupper() or speller.is_noun(after))
