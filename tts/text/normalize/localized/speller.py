"""Spells out numbers, units, currencies and months with the words of the Unicode CLDR."""

import functools
import re
from decimal import Decimal

from tts.text.normalize.localized.vocabulary import VOCABULARIES
from tts.text.normalize.signs import SIGNS
from tts.text.numerals import MAX_NUMBER_DIGITS, spell

_GROUPED = r"[1-9]\d{0,2}(?:(?:\.\d{3})+|(?: \d{3})+|(?:'\d{3})+)(?!\d)"
_ENGLISH = r"[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,}|,000)(?!\d)"
NUMBER = rf"(?<!\d)(?<!\d[.,])(?:{_ENGLISH}|{_GROUPED}(?:[.,]\d+)?|\d+(?:[.,]\d+)?)(?![.,]?\d)"


def split_number(number: str) -> tuple[str, str, str]:
    """Split a match of `NUMBER` into its integer digits, its decimal mark and its decimals."""
    found = re.fullmatch(rf"({_GROUPED}|[\d,]+(?=\.)|\d+(?:,\d{{3}}){{2,}}|[1-9]\d*,000|\d+)(?:([.,])(\d+))?", number)
    whole, mark, decimals = found.groups("") if found else (number, "", "")
    return re.sub(r"\D", "", whole), mark, decimals


class Speller:
    """Spells out numbers and units in one language. Thread-safe."""

    def __init__(self, language: str) -> None:
        from babel.dates import get_month_names

        self.language, self.words, self.signs = language, VOCABULARIES[language], SIGNS[language]
        self.months = list(get_month_names("wide", locale=language).values())
        names = [*get_month_names("abbreviated", locale=language).items(), *enumerate(self.months, 1)]
        # The keys are names and abbreviations, in lower case and without a period.
        self.month_numbers = {name.lower().rstrip("."): number for number, name in names}

    def digits(self, text: str) -> str:
        return " ".join(self.whole(int(digit)) for digit in re.findall(r"\d", text))

    def whole(self, number: int, form: str = "numbering") -> str:
        if self.language == "nl" and number == 1:
            return "één"  # Without its accents, it is the article.
        if self.language == "nl" and 1100 <= number < 2000:
            return self.year(number)
        return spell(self.language, number, form)

    def year(self, number: int) -> str:
        if not 1100 <= number < 2000 or self.language not in ("de", "nl"):
            return self.whole(number)
        hundreds, rest = divmod(number, 100)
        return self.whole(hundreds) + self.whole(100).removeprefix("ein") + (self.whole(rest) if rest else "")

    def cardinal(self, text: str, noun: str = "", dative: bool = False) -> str:
        """Return the words for a match of `NUMBER`, inflected to agree with the `noun` that it counts."""
        whole, mark, decimals = split_number(text)
        if len(whole) > MAX_NUMBER_DIGITS or re.match(r"0\d", whole):
            words = self.digits(whole)
        else:
            words = self.whole(int(whole), "numbering" if mark else self._form(int(whole), noun, dative))
        if not mark:
            return words
        as_number = self.language != "de" and len(decimals) <= 2 and decimals[0] != "0"
        decimals = self.whole(int(decimals)) if as_number else self.digits(decimals)
        return f"{words} {self.words.comma if mark == ',' else self.words.point} {decimals}"

    def ordinal(self, number: int, ending: str = "") -> str:
        """Return an ordinal. `ending` selects the CLDR rule set: a gender, or in German the last letter."""
        if self.language not in ("de", "nl"):
            ending = ending or "masculine"
        return spell(self.language, number, f"ordinal-{ending}".rstrip("-"))

    def fraction(self, top: str, bottom: str) -> str:
        if not 0 < int(top) < int(bottom) <= 10:
            return f"{self.cardinal(top)} {self.signs['/']} {self.cardinal(bottom)}"
        part = self.ordinal(int(bottom))
        if int(bottom) <= 4:
            part = self.words.parts[int(bottom) - 2]
        elif self.language == "de":
            part = f"{part.title()}l"
        elif self.language != "nl":
            part += f"|{part[:-1]}i" if self.language == "it" else f"|{part}s"
        count = self.whole(int(top), "cardinal" if self.language == "nl" else "cardinal-masculine")
        return f"{count.replace('één', 'een')} {self.inflect(part, top)}"

    def date(self, day: int, month: int, year: int = 0, ending: str = "r") -> str:
        """Return the words for a date, leaving out any part that is 0. `ending` inflects a German day."""
        if self.language == "de":
            said = self.ordinal(day, ending)
        else:
            said = self.ordinal(1) if day == 1 and self.language != "nl" else self.whole(day)
        parts = (day and said, month and self.months[month - 1], year and self.year(year))
        return self.words.date.join(part for part in parts if part)

    def counted(self, number: str, name: str, dative: bool = False) -> str:
        """Return the words for a number, followed by the name of its unit."""
        whole, mark, _ = split_number(number)
        words = self.cardinal(number, name, dative)
        if self.language == "it" and words == "una" and name[0] in "aeiou":
            return f"un'{name}"
        return f"{words} {self.of(name) if whole.endswith('000000') and not mark else name}"

    def of(self, name: str) -> str:
        """Return `name` in the form that follows a word for millions, such as "d'euros"."""
        return f"d'{name}" if self.language == "fr" and name[0] in "aeiouh" else f"{self.words.of} {name}".strip()

    def inflect(self, forms: str, number: str) -> str:
        """Choose the singular or the plural from forms such as "hour|hours"."""
        return forms.split("|")[0 if self._is_one(number) else -1]

    def unit(self, unit: str, number: str) -> str:
        return _unit_name(self.language, unit, self._is_one(number))

    def currency(self, code: str, number: str) -> str:
        from babel.numbers import get_currency_name

        if code == "$":  # The text does not say which country's dollar it means.
            return self.inflect(self.words.dollar, number)
        name = get_currency_name(code, 1 if self._is_one(number) else 2, self.language)
        if self.language == "pt":
            name = name.lower().split()[0] if code == "BRL" else name.lower()
        return name

    def is_feminine(self, noun: str) -> bool:
        return re.fullmatch(self.words.feminine, noun.split()[0], re.IGNORECASE) is not None

    def is_noun(self, word: str) -> bool:
        return (len(word) > 2 or word in ("an", "Ei")) and not re.fullmatch(self.words.non_nouns, word, re.IGNORECASE)

    def _form(self, number: int, noun: str, dative: bool) -> str:
        """Return the CLDR rule set that makes `number` agree with `noun`."""
        if not self.is_noun(noun) or (self.language in ("de", "it") and number != 1):
            return "numbering"
        if self.language == "de" and dative:
            return "cardinal-r" if self.is_feminine(noun) else "cardinal-m"
        if self.is_feminine(noun):
            return "cardinal-feminine"
        return "numbering" if self.language == "it" and re.match("z|gn|ps|s[^aeiou]", noun) else "cardinal-masculine"

    def _is_one(self, number: str) -> bool:
        whole, _, decimals = split_number(number)
        if len(whole) > MAX_NUMBER_DIGITS:
            return False
        return Decimal(f"{whole}.{decimals}") < 2 if self.language == "fr" else whole == "1" and not decimals


@functools.cache
def _unit_name(language: str, unit: str, is_one: bool) -> str:
    from babel.units import format_unit

    if unit == "degree":  # CLDR's Dutch word for a plain degree applies only to angles.
        return _unit_name(language, "temperature-celsius", is_one).split()[0]
    return " ".join(format_unit(1 if is_one else 2, unit, "long", locale=language).split()[1:])
