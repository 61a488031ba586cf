"""One set of rules for German, French, Spanish, Italian, Portuguese and Dutch. The words come from the Unicode CLDR."""

from tts.text.normalize.localized import amounts, calendar, numbers, ordinals, web
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import Rule


def rules(speller: Speller) -> tuple[Rule, ...]:
    """From the most particular form to the most general."""
    return (
        *web.rules(speller),
        *calendar.rules(speller),
        *numbers.codes(speller),
        *ordinals.rules(speller),
        *amounts.rules(speller),
        *numbers.rules(speller),
    )
