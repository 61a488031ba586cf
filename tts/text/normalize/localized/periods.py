"""Decides whether a period after a number, a month or an abbreviation such as "Nr." ends a sentence."""

import re
from collections.abc import Callable

from tts.text.characters import OPENERS
from tts.text.normalize.localized.calendar import month_numbers
from tts.text.normalize.localized.speller import Speller
from tts.text.split import period_ends_sentence

_GERMAN_ORDINAL = r"(?:\d\d?\.[-–]?)?\d{1,3}(?:\.\d{3})?|[IVX]+"
_BEFORE_ORDINAL = (
    r"(?i)|.*\W|am|im|vom|zu[mr]|beim|ins|d(?:e[rmns]|ie|as)|(?:[msdk]?ein|ihr|unser|jed|dies)\w*|und|oder|als|ab"
)


class LocalizedPeriodRule:
    """The `PeriodRule` of a localized language."""

    def __init__(self, speller: Speller) -> None:
        self._speller, self._months = speller, set(month_numbers(speller))
        self._short_months = self._months - {name.lower() for name in speller.months("wide")}

    def __call__(self, previous: str, word: str, following: Callable[[], str]) -> bool:
        speller = self._speller
        if speller.language == "de" and re.fullmatch(_GERMAN_ORDINAL, word):
            return not self._is_ordinal(previous, following().lstrip(OPENERS).rstrip(".,;:!?"))
        if speller.language == "de" and previous[-1:].isdigit() and word in ("Mio", "Mrd", "Min", "Std"):
            return following().istitle() and not speller.is_noun(following())
        if word.lower() in self._short_months or word.lower() in speller.words.before_numbers:
            continues = re.match(r"[\da-z+(]", following())
            if continues or word.lower() in self._short_months:
                return not continues
        return period_ends_sentence(speller.language, previous, word, following)

    def _is_ordinal(self, previous: str, after: str) -> bool:
        """Return True if a German number with a period is an ordinal. A capital after it may only be a noun's."""
        if not after[:1].isupper():
            return bool(after)
        if after.lower() in self._months or after.startswith(("Jahrh", "Jh")):
            return True
        return bool(re.fullmatch(_BEFORE_ORDINAL, previous)) and (after.isupper() or self._speller.is_noun(after))
