"""Spells out numbers in English words."""

import re

from tts.text.numerals import MAX_NUMBER_DIGITS, spell
from tts.text.patterns import word_map, word_set

# A single space may also separate two numbers, as in "2 500 mg pills".
_SPACED = (
    r"[1-9]\d{0,2}(?: 0\d\d(?: \d{3})*|(?: \d{3}){2,}| \d{3}(?= (?:km|kg|m|people)\b(?! [a-z]+s\b)))(?! ?\d)|"
    r"(?<=[$£€])[1-9]\d{0,2} \d{3}(?!\d)"
)
_GROUPED = rf"\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d{{1,2}}(?:,\d\d)+,\d{{3}}(?!\d)|{_SPACED}"
# A number that is not the tail of another, with or without thousands separators.
NUMBER = rf"(?<!\d)(?:(?:{_GROUPED}|\d+)(?:\.\d+)?|(?<![\w.\0])\.\d+)"

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_QUALIFIER = r" (?:per|of|Celsius|Fahrenheit|north|south|east|west)\b"  # It follows the noun, as in "miles per hour".
_UNCHANGING = tuple(word_set("hertz percent horsepower mille kelvin stone yen won dong baht tenge yuan naira"))
_PLURAL_ENDINGS = word_map("foot feet, inch inches, half halves, penny pence, real reais, six sixes, ty ties")


def digits(text: str) -> str:
    return " ".join(_DIGITS[int(digit)] for digit in re.findall(r"\d", text))


def cardinal(text: str | int) -> str:
    """Return the words for a whole or decimal number that matches `NUMBER`."""
    whole, _, decimals = re.sub("[, ]", "", str(text)).partition(".")
    if len(whole) > MAX_NUMBER_DIGITS or re.match(r"0\d", whole):
        words = digits(whole)
    else:
        words = spell("en", int(whole), "numbering") if whole else ""
    return f"{words} point {digits(decimals)}".strip() if decimals else words


def ordinal(text: str | int) -> str:
    whole = str(text).replace(",", "")
    return digits(whole) if len(whole) > MAX_NUMBER_DIGITS else spell("en", int(whole), "ordinal")


def in_pairs(text: str) -> str:
    """Read up to four digits in pairs, as for years and rooms: "nineteen oh five", "two twenty-one"."""
    high, low = divmod(int(text), 100)
    if not high or (high % 10 == 0 and low < 10):
        return cardinal(int(text))
    return f"{cardinal(high)} {with_oh(f'{low:02}') if low else 'hundred'}"


def with_oh(text: str) -> str:
    """Read a year or the minutes of a time, with a leading zero as "oh": "05" is "oh five"."""
    return f"oh {cardinal(text[1])}" if len(text) == 2 and text[0] == "0" else in_pairs(text)


def counted(number: str, unit: str) -> str:
    """Return the words for a number, followed by `unit` in the singular or the plural."""
    return f"{cardinal(number)} {unit if number == '1' else plural(unit)}"


def fraction(top: str, bottom: str) -> str:
    if not (int(top) < int(bottom) and (int(bottom) <= 20 or int(bottom) in (32, 64, 100, 1000) or top == "1")):
        return f"{cardinal(top)} over {cardinal(bottom)}"
    part = {2: "half", 4: "quarter"}.get(int(bottom)) or ordinal(bottom).removeprefix("one ")
    return f"{cardinal(top)} {part if top == '1' else plural(part)}"


def mixed(whole: str, top: str, bottom: str) -> str:
    """Return the words for a mixed number, such as "two and a half"."""
    return f"{cardinal(whole)} and {re.sub(r'^one (?!over|e)', 'a ', fraction(top, bottom))}"


def plural(words: str) -> str:
    """Return the plural of a unit, a currency or a number word."""
    if qualifier := re.search(_QUALIFIER, words):
        return plural(words[: qualifier.start()]) + words[qualifier.start() :]
    if words.endswith(_UNCHANGING):
        return words
    for ending, plural_ending in _PLURAL_ENDINGS.items():
        if words.endswith(ending):
            return words.removesuffix(ending) + plural_ending
    return words + "s"
