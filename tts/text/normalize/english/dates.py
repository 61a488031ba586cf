"""Verbalizes English dates, months and days of the week."""

import re

from tts.text.normalize.english.context import FUNCTION_WORDS, next_word
from tts.text.normalize.english.spelling import in_pairs, ordinal, with_oh
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.patterns import word_map

MONTHS = word_map(
    "Jan January, Feb February, Mar March, Apr April, May May, Jun June, Jul July, Aug August, Sep September, "
    "Oct October, Nov November, Dec December"
)
_MONTH_NAMES = list(MONTHS.values())
WEEKDAYS = word_map(
    "Mon Monday, Tue Tuesday, Tues Tuesday, Wed Wednesday, Thu Thursday, Thur Thursday, Thurs Thursday, Fri Friday, "
    "Sat Saturday, Sun Sunday"
)
MONTH = rf"(?i:{any_of(MONTHS.values())}\b|{any_of([*MONTHS, 'Sept'])}\b\.?)"
_MONTH_WORD = rf"(?i:{any_of([*MONTHS.values(), *MONTHS, 'Sept'])})"
WEEKDAY = rf"(?:{any_of(WEEKDAYS.values())}\b|{any_of(WEEKDAYS)}\b\.?)"

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_NTH = r"(?:st|nd|rd|th)?"
DATE_LEAD = (
    r"(?i:\b(?:on|due|until|till|since|dated|before|after|from|starting|starts|expires|\w*day,?)) |(?i:\w+day) \("
)
_WEAK_DATE_LEAD = rf"(?i:\b(?:by|for|to|through|thru|of|is|and|ends?|date:?)) |{WEEKDAY},? |\d/\d\d? ?[-–] ?"


def _month(written: str) -> str:
    return MONTHS[written[:3].title()]


def _is_word(found: RuleMatch, month: str) -> bool:
    """Return True if a lower-case "may" or "march" is an ordinary word, because no date surrounds it."""
    if month.rstrip(".") not in ("may", "march", "mar"):
        return False
    is_dated = found.precedes(r",? \d{4}\b| at \d") or bool(re.search(r"\d(?:st|nd|rd|th)", found[0]))
    is_led = found.follows(rf"{DATE_LEAD}|(?i:\b(?:by|for|is)) ") and not found.precedes(r" (?:be|have|not|\w+s)\b")
    return not (is_dated or is_led)


def _date(month: int, day: int, year: str = "", day_first: bool = False) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    name = _MONTH_NAMES[month - 1]
    date = f"the {ordinal(day)} of {name}" if day_first else f"{name} {ordinal(day)}"
    return f"{date}, {with_oh(year)}" if year else date


def date(day: int, month: int, year: int) -> str:
    """Return the words for a date, leaving out any part that is 0."""
    words = f"{_MONTH_NAMES[month - 1] if month else 'the' * bool(day)} {ordinal(day) if day else ''}".strip()
    return f"{words}{',' * bool(day)} {in_pairs(str(year))}".strip() if year else words


def _with_one_article(found: RuleMatch, date: str | None) -> str | None:
    """Remove the date's own "the" if the text already has one before it."""
    return date.removeprefix("the ") if date and found.follows_word("the") else date


def _iso(found: RuleMatch) -> str | None:
    date = _date(int(found[3]), int(found[4]), found[1])
    return f"{date} at " if date and found[5] else date


def _numeric(found: RuleMatch) -> str | None:
    """Read a numeric date with the month first, as in the United States, unless its values or periods rule that out."""
    first, second = int(found[1]), int(found[3])
    if first > 12 or (found[2] == "." and second <= 12):
        return _with_one_article(found, _date(second, first, found[4], day_first=True))
    return _date(first, second, found[4])


def _short_numeric(found: RuleMatch) -> str | None:
    """Read a form such as 10/17 as a date if the context shows that it is not a fraction."""
    first, second = int(found[1]), int(found[2])
    is_unusual = (second > 12 and second not in (16, 20)) or first > second  # It would be an unusual fraction.
    led = found.follows(DATE_LEAD) or (is_unusual and found.follows(_WEAK_DATE_LEAD))
    is_counted = found.precedes(r" (?:of|the|an?|to \d+(?!\d*/)|cups?|inch|miles?|tsp|tbsp|stars|points)\b")
    is_counted |= first < second <= 4 and next_word(found).lower() not in FUNCTION_WORDS | {""}  # on 1/2 power
    is_date = (led and not is_counted) or found.precedes(r" at (?:\d|noon)| ?[-–] ?\d\d?/(?:1[3-9]|[23]\d)\b")
    if found[0] == "24/7" or not (is_date or "0" in (found[1][0], found[2][0])):
        return None
    if first > 12:
        return _date(second, first, day_first=True) if found.follows(DATE_LEAD) or found[2][0] == "0" else None
    return _date(first, second)


def _joined(found: RuleMatch) -> str | None:
    """Read a date whose day, month name and year are joined without spaces, such as 03-Mar-2021."""
    month = list(MONTHS).index(found["month"][:3].title()) + 1
    date = _date(month, int(found["day"]), found["year"], day_first=found.match.start("day") == found.match.start())
    return _with_one_article(found, date)


def _month_year(found: RuleMatch) -> str | None:
    is_led = found.follows(rf"{DATE_LEAD}|(?i:\b(?:in|to|through|as of)) |\d ?[-–] ?") or found.precedes(r" ?[-–] ?\d")
    is_fraction = found.precedes(r" ?[=×*+]| (?:of|s|sec|second)\b") or found.follows(r"[=×*+] ?")
    if is_fraction or (len(found[1]) == 1 and not is_led):
        return None  # A fraction, or a reference number.
    return f"{_MONTH_NAMES[int(found[1]) - 1]} {in_pairs(found[2])}"


def _month_day(found: RuleMatch) -> str | None:
    if _is_word(found, found[1]) or found.precedes(r" (?:people|million|billion|percent|times|miles|years|days)\b"):
        return None
    days = f"{ordinal(found[2])} to {ordinal(found[3])}" if found[3] else ordinal(found[2])
    return f"{_month(found[1])} {days}"


def _day_month(found: RuleMatch) -> str | None:
    if _is_word(found, found[3]):
        return None
    days = f"{ordinal(found[1])} to the {ordinal(found[2])}" if found[2] else ordinal(found[1])
    return _with_one_article(found, f"the {days} of {_month(found[3])}")


def _short_month(found: RuleMatch) -> str | None:
    """Expand an abbreviated month. Those that are also names, such as "Jan", need a date around them."""
    dated = found.precedes(rf" '?\d| ?[-–] ?{MONTH}") or found.follows(rf"{MONTH} ?[-–] ?|\d(?:st|nd|rd|th) of ")
    led = found.follows(r"(?i:\b(?:in|since|until|early|late|last|next|mid))[ -]")
    return _month(found[0]) if dated or led or found[1] in ("Feb", "Apr", "Sept", "Oct", "Nov") else None


def _short_weekday(found: RuleMatch) -> str | None:
    link = r"(?: ?[-–/&] ?|,? (?:to|through|and|or) |, )"
    dated = found.precedes(rf",? (?:{MONTH}|\d|at \d)|{link}{WEEKDAY}") or found.follows(WEEKDAY + link)
    dated = dated or (found.precedes(",$") and not found.follows(r"[A-Z]\S* "))  # The date is in the next clause.
    led = found.follows_word("on|next|last|every|until|by") and not found.precedes(" [A-Z]")
    if found.follows_word("the") or not (dated or led or found[1] in ("Tues", "Thurs", "Fri")):
        return None
    return WEEKDAYS[found[1]]


RULES = (
    Rule(r"(?<![\w/.-])(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:(T)(?=\d)|(?![\w/]))", _iso),
    Rule(rf"(?<![\w-])(?P<day>{_DAY})([-/.]?)(?P<month>{_MONTH_WORD})\2(?P<year>\d{{4}}|\d\d)\b", _joined),
    Rule(rf"(?<![\w-])(?P<month>{_MONTH_WORD})([-/.])(?P<day>{_DAY})\2(?P<year>\d{{4}}|\d\d)\b", _joined),
    Rule(rf"(?<![\w-])(?P<year>\d{{4}})([-/.])(?P<month>{_MONTH_WORD})\2(?P<day>{_DAY})\b", _joined),
    Rule(r"(?<![\w/.-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<=/)\d\d|(?<=\d\d[-.]\d\d[-.])\d\d(?!-))(?![\w/])", _numeric),
    Rule(r"(?<![\w/])(\d\d?)/(\d\d?)(?![\w/])", _short_numeric),
    Rule(r"(?<![\w/])(0?[1-9]|1[0-2])/((?:19|20)\d\d)(?![\w/])", _month_year),
    Rule(
        r"(?<![\w/])((?:19|20)\d\d)/(\d\d|20\d\d)(?![\w/])", lambda found: f"{with_oh(found[1])} to {with_oh(found[2])}"
    ),
    Rule(
        rf"(?<![\w.,:$£€])({_DAY}){_NTH}(?: ?[-–] ?({_DAY}){_NTH})?(?: of |[ -])({MONTH})(?! {_DAY}{_NTH}\b(?!:))",
        _day_month,
    ),
    Rule(rf"\b({MONTH}) ?({_DAY}){_NTH}(?: ?[-–] ?({_DAY}){_NTH})?(?![\w%]|[.,:]\d)", _month_day),
    Rule(rf"\b({any_of([*MONTHS, 'Sept'])})\b(?<!May)\.?", _short_month, prefilter="[A-Z][a-z]{2,4}\\b"),
    Rule(rf"\b({any_of(WEEKDAYS)})\b\.?", _short_weekday, prefilter="[A-Z][a-z]{2,4}\\b"),
)
