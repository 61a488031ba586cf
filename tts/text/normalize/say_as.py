"""Verbalizes text whose markup states how to read it: a LaTeX formula, or an SSML `say-as` element."""

import re

from tts.text.normalize.languages import Language, get_language
from tts.text.normalize.latex import formula_words
from tts.text.normalize.rules import apply_rules
from tts.text.normalize.signs import KEYPAD_SYMBOLS
from tts.text.numerals import MAX_NUMBER_DIGITS, NUMERAL, roman_value


def say_as(code: str, kind: str, text: str, format: str = "") -> str | None:
    """Return the words in the language `code`, or None if `kind` is unknown or does not match the text."""
    language = get_language(code)
    words = _words(language, kind, text, format)
    if words and kind != "latex" and code in KEYPAD_SYMBOLS:
        words = re.sub(r"[*#]", lambda found: f" {KEYPAD_SYMBOLS[code][found[0]]} ", words)
    return apply_rules(language.rules, words) if words and language.signs else words


def _words(language: Language, kind: str, text: str, format: str) -> str | None:
    if kind in ("cardinal", "number") and format == "ordinal":  # Some services follow this draft of the SSML standard.
        kind = "ordinal"
    match kind:
        case "latex":
            return formula_words(text, language)
        case "characters" | "character" | "spell-out" | "letters" | "verbatim":
            return _characters(language, text)
        case "digits" | "number_digit" | "telephone":
            return _digits(language, text)
        case "cardinal" | "number" if text.isalnum() and (number := _whole(text)) is not None:
            return language.cardinal(str(number))
        case "cardinal" | "number" if re.search(r"\d", text):
            return text
        case "ordinal" if (number := _whole(text)) is not None:
            return language.ordinal(number)
        case "fraction" if found := re.fullmatch(r"(?:(\d{1,9})[ +])?(\d{1,9})/([1-9]\d{0,8})", text):
            return f"{found[1]} {found[2]}/{found[3]}" if found[1] else language.fraction(found[2], found[3])
        case "date":
            return _date(language, text, format)
        case "time" | "currency" | "unit" | "address" | "name" | "duration":
            return text
    return None


def _characters(language: Language, text: str) -> str:
    def name(character: str) -> str:
        return language.digits(character) if character.isdecimal() else character.upper()

    return ", ".join(" ".join(map(name, group)) for group in re.findall(r"[^\s.,/_-]+", text))


def _digits(language: Language, text: str) -> str:
    text = re.sub(r"(?<=\d)[ ()./-]+(?=\d)", ", ", text.replace("(", ""))
    return re.sub(r"\d+", lambda found: f" {language.digits(found[0])} ", text).replace(" ,", ",").strip()


def _whole(text: str) -> int | None:
    if re.fullmatch(NUMERAL, text):
        return roman_value(text)
    found = re.fullmatch(r"(\d{1,3}(?:[,. ]\d{3})+|\d+)(?:\.|[a-zèºª]{1,3})?", text)
    return int(re.sub(r"\D", "", found[1])) if found and len(found[1]) <= MAX_NUMBER_DIGITS else None


def _date(language: Language, text: str, format: str) -> str | None:
    order, numbers = list(dict.fromkeys(re.findall("[dmy]", format.lower()))), re.findall(r"\d+", text)
    if compact := re.fullmatch(r"([\d?]{4})(\d\d)(\d\d)", text):
        order, numbers = list("ymd"), [compact[1].replace("?", "0"), compact[2], compact[3]]
    if not order or re.search(r"[^\W\d]", text):
        return text  # The ordinary rules will read it.
    if len(order) != len(numbers) or max(map(len, numbers)) > 4:
        return None
    day, month, year = (int(dict(zip(order, numbers, strict=True)).get(part, 0)) for part in "dmy")
    return language.date(day, month, year) if day <= 31 and month <= 12 else None
