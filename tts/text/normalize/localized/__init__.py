"""Builds the rules for German, French, Spanish, Italian, Portuguese and Dutch, with words from the Unicode CLDR."""

from tts.text.normalize.addresses import address_reader, address_rules
from tts.text.normalize.localized import amounts, calendar, numbers, ordinals
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import Rule


def rules(speller: Speller) -> tuple[Rule, ...]:
    """Return the rules for one language. An earlier rule wins, so the most specific forms come first."""
    signs = {sign: words for sign, words in speller.signs.items() if not sign.isalpha()}
    address_words = {**signs, **speller.words.address_marks, ".": speller.words.point, "www": "W W W"}
    address_words["\\"] = address_words["/"]
    return (
        *address_rules(address_reader(speller.cardinal, speller.digits, address_words), speller.words.word_endings),
        *calendar.rules(speller),
        *numbers.codes(speller),
        *ordinals.rules(speller),
        *amounts.rules(speller),
        *numbers.rules(speller),
    )
