"""One set of rules for German, French, Spanish, Italian, Portuguese and Dutch. The words come from the Unicode CLDR."""

import re
from collections.abc import Callable

from tts.text.characters import OPENERS
from tts.text.normalize.localized import amounts, calendar, numbers, ordinals
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import Rule
from tts.text.split.boundaries import PointRule, point_ends_in


def rules(speller: Speller) -> tuple[Rule, ...]:
    """From the most particular form to the most general."""
    return (
        *calendar.rules(speller),
        *numbers.codes(speller),
        *ordinals.rules(speller),
        *amounts.rules(speller),
        *numbers.rules(speller),
    )


def point_rule(speller: Speller) -> PointRule:
    months = calendar.month_numbers(speller)
    short_months = set(months) - {name.lower() for name in speller.months("wide")}

    def point_ends(previous: str, word: str, following: Callable[[], str]) -> bool:
        if speller.language == "de" and re.fullmatch(r"(?:\d\d?\.[-–]?)?\d{1,3}|[IVX]+", word):  # maybe an ordinal
            after = following().lstrip(OPENERS)
            if not after[:1].isupper():
                return not after
            name = after.rstrip(".,;:!?")
            is_label = re.fullmatch(speller.words.labels, previous, re.IGNORECASE) and name.lower() not in months
            return (
                bool(is_label)
                or (name.isalpha() and not speller.is_noun(name) and not name.isupper())
                or (word.isalpha() and previous.istitle())
            )
        if word.lower() in short_months or word.lower() in speller.words.before_numbers:
            after = following()
            if re.match(r"[\da-z+(]", after) or word.lower() in short_months:
                return not re.match(r"[\da-z+(]", after)
        return point_ends_in(speller.language, previous, word, following)

    return point_ends
