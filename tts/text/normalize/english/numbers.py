"""Verbalizes English numbers without units: ranges, ordinals, fractions, years and cardinals."""

import re
from functools import partial

from tts.text.normalize.english.context import FUNCTION_WORDS, ends_name, is_labelled
from tts.text.normalize.english.dates import MONTH, WEEKDAY
from tts.text.normalize.english.measures import UNITS
from tts.text.normalize.english.spelling import (
    NUMBER,
    cardinal,
    digits,
    fraction,
    in_pairs,
    mixed,
    ordinal,
    plural,
    with_oh,
)
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.normalize.signs import SIGNS, power_words
from tts.text.patterns import word_map

_SCALES = word_map("k thousand, K thousand, M million, B billion, bn billion, x times, × times")
_YEAR_LEAD = rf"(?:(?i:\b(?:in|by|since|until|year|circa|c\.|during|before|after|from|AD))|{MONTH}(?: \w{{1,4}},?)?) "
_SUM_LEAD = r"[=+×*$-] |(?:^| )-|\b(?:total|sum|score|count|answer|population)(?: (?:is|was|of))?:? "
_PLURALS = ("people", "men", "women", "children", "feet", "staff")
_RANGE_START = (
    rf"(?:\d(?:st|nd|rd|th|s|[kKMB]|[%°]\w?| ?[AaPp]\.?[Mm]\.?| ?(?:kg|km|cm|mg|g))?|\b{MONTH}|\b{WEEKDAY}|noon)"
)


def _subtracts(found: RuleMatch) -> bool:
    """Return True if a hyphen is a minus sign, as in "x - y" and "3x-2 = 7", but not in "x-ray" or "a 3-d film"."""
    term = r"(?:\d*[a-zα-ω]|\d+)(?:\^\d)?"
    if not (found.follows(rf"(?:(?<![\w'-]){term}|\))") and found.precedes(rf"{term}(?![\w'])|\(")):
        return False
    in_equation = found.precedes(r".*[=<>≤≥]") or found.follows(r"[=<>≤≥].*")
    return in_equation or (found[0] == " - " and (found.precedes(r"\d*[b-z]\b") or found.follows(r"\b\d*[b-z]")))


def _dash(found: RuleMatch) -> str | None:
    """Read a dash as "minus" in a subtraction, or as "to" in a range."""
    if found[0] in ("-", " - ") and _subtracts(found):
        return " minus "
    if found.follows(r"\b(?:UTC|GMT)") and found.precedes(r"\d"):
        return " minus "
    if found.follows(r"\d") and found.precedes(r"[\d.]+ ?="):
        return " minus "
    if found[0][0] == " " and found[0][-1] != " ":
        return None  # a minus sign
    if found.follows(r"[A-Za-z]-?\d+|\d-\d+") or found.precedes(r"\d+-\d"):
        return None  # part of a code
    if found.follows(r"\b(\d\d)") and found.before[-2:] == found.after[:2] == "50":
        return None
    if found.follows(rf"\b{MONTH}") and found.precedes(r"\d"):
        return None
    if found.follows(_RANGE_START) and found.precedes(rf"[$£€¥]?\.?\d|{MONTH}|{WEEKDAY}|noon|midnight|present"):
        return " to "
    return None


def _decade(found: RuleMatch) -> str | None:
    if found.follows(r"\b[A-Z]+-"):
        return plural(in_pairs(found[1]))
    if len(found[1]) < 3 and found[1][-1] != "0" and "'" not in found[0]:
        is_plural = found.follows_word("the|two|three|four|all|of|and|rolled|by|in|are|many")
        if not is_plural or ends_name(found):
            return None
    elif is_labelled(found) or found.follows(r"\b[a-z]+[A-Z]\w* "):
        return None
    words = in_pairs(found[1])
    return plural(words.removeprefix("one ") if found[1] in ("100", "1000") else words)


def _fraction(found: RuleMatch) -> str:
    top, bottom = found[2], found[3]
    if found[1] and int(top) < int(bottom):
        return mixed(found[1], top, bottom)
    rating = found.follows(r"(?i:\b(?:scor|rat|got|gave|give|grade|mark)\w*)(?: \w+){0,2}:? ")
    if rating or found.precedes(r" (?:stars|points)") or (top == bottom and top not in ("20", "50")):
        words = f"{cardinal(top)} out of {cardinal(bottom)}"
    elif found[0] in ("50/50", "20/20", "9/11"):
        words = f"{cardinal(top)} {cardinal(bottom)}"
    elif int(top) <= 12 < int(bottom) <= 31 and bottom != "16" and not (found[4] or found.precedes(r" of\b| ?[=+×]")):
        words = f"{cardinal(top)} slash {cardinal(bottom)}"  # It could equally be a date.
    else:
        words = fraction(top, bottom)
    return f"{cardinal(found[1])} {words}" if found[1] else words


def _scaled(found: RuleMatch) -> str | None:
    """Read "5k" and "3x" with their scale, unless they are terms of a formula such as 5x + 3."""
    by_operator = found.precedes(r" ?[-+=^<>≤≥]\s?[\w(]") or found.follows(r"[\w)] ?[+=] ?")
    if found[2] in "xk" and by_operator and not found.precedes(r" ?[-–] ?[\d.]+[xk]\b"):
        return None
    return f"{cardinal(found[1])} {_SCALES[found[2]]}"


def _rating(found: RuleMatch) -> str:
    return f"{cardinal(found[1])} out of {cardinal(found[2])}"


def _year(found: RuleMatch) -> str | None:
    """Read a number such as 1987 as a year, unless it counts something."""
    if found.follows(_YEAR_LEAD) or found.precedes(r" ?(?:AD|BCE?|CE|A\.D|B\.C)\b"):
        return in_pairs(found[0])
    # The unit or noun comes after the end of a range.
    after = re.sub(r"^(?: ?[-–] ?| to | or )[\d,]+", "", found.after)
    if after != found.after and re.match(rf" ?(?!in\b|[A-Z]\b|s\b){any_of(UNITS)}(?!\w)", after):
        return None
    word = re.findall(r"^ ([a-z']+)|$", after)[0]
    is_plural = word in _PLURALS or (re.fullmatch(r"[a-z]+[^su']s", word) and word not in FUNCTION_WORDS)
    counts = is_plural and not found.follows(r"(?i:\b(?:the|his|her|their|our|its|in|from)) (?:\d+ ?[-–] ?)?")
    is_sum = found.follows(_SUM_LEAD) or found.precedes(r" ?[=+×*]")
    return None if counts or is_sum or not 1100 <= int(found[0]) <= 2099 else in_pairs(found[0])


def _scientific(found: RuleMatch) -> str:
    return f"{cardinal(found[1])} times ten to the power of {'minus ' * (found[2] == '-')}{cardinal(found[3])}"


def _cardinal(found: RuleMatch) -> str:
    number = found[0]
    if number.isdecimal():
        in_name = found.follows(r"[A-Za-z]|[A-Z]-") or found.precedes(r"[pi]\b")  # A320, 1080p
        if len(number) > 9 or (in_name and len(number) > 4):
            return digits(number)
        if in_name and number[0] != "0":
            return in_pairs(number)
    return cardinal(number)


RULES = (
    Rule(r"(?<![\w/.])(?:(\d{1,3})[ -])?(\d{1,4})/([1-9]\d{0,3})((?i:ths?|rds?|nds?))?(?![\w/]|\.\d)", _fraction),
    Rule(r"(?<![\w/.])(\d\d?\.\d\d?)/(5|10|20|100)(?:\.0)?(?![\w/]|\.\d)", _rating),
    Rule(r"(?<![\w.])([1-9]\d\d)(?=\([a-z]\))|(?<![\w.$])40[13](?=[kKbB]\b)", lambda found: in_pairs(found[0]) + " "),
    Rule(r" ?[-–] ?|(?<=\d)(?:—|--)(?=\d)", _dash, prefilter="[-–—]"),
    Rule(r"(?<![^\s(\[=:,\"~])[-–](?=[\d\0]|\.\d)", lambda found: "minus " if found.precedes(r"[$£€¥.]?\d") else None),
    Rule(r"(?<![\d.])(\d{1,3}(?:,\d{3})+|\d+)(?i:st|nd|rd|th)\b", lambda found: ordinal(found[1])),
    Rule(r"(?<![\w.,])'?([1-9]\d{0,3})'?s\b", _decade),
    Rule(r"(?<![\w.,])(\d\d?)(ers?)\b", lambda found: cardinal(found[1]).removesuffix("e") + found[2]),
    Rule(r"(?<![\w'])'(\d\d)(?![\w'])", lambda found: with_oh(found[1])),
    Rule(r"\^(-?)(\d+(?:\.\d+)?)", partial(power_words, SIGNS["en"], cardinal)),
    Rule(r"(?<![\w.])(\d+(?:\.\d+)?)[eE]([-+]?)(\d{1,3})\b", _scientific),
    Rule(rf"(?<![\w.])(?![458]K|3M|\d\d?\d?B(?! [a-z]))({NUMBER})(bn|[kKMBx×])(?!\w)", _scaled),
    Rule(r"(?<![\w.])(?<!\d,)[12]\d{3}(?!\w|[.,]\d)", _year),
    Rule(r"(?<![\w.,])\d{1,3}(?: \d{3})+(?<=0)(?![\w.,]\d|\w)", lambda found: cardinal(found[0].replace(" ", ""))),
    Rule(NUMBER, _cardinal),
)
