"""Dates, months and days of the week."""

from tts.text.normalize.english.spelling import in_pairs, ordinal, with_oh
from tts.text.normalize.rules import Found, Rule, either
from tts.text.patterns import table

MONTHS = table(
    "Jan January, Feb February, Mar March, Apr April, May May, Jun June, Jul July, Aug August, Sep September, "
    "Oct October, Nov November, Dec December"
)
WEEKDAYS = table(
    "Mon Monday, Tue Tuesday, Tues Tuesday, Wed Wednesday, Thu Thursday, Thur Thursday, Thurs Thursday, Fri Friday, "
    "Sat Saturday, Sun Sunday"
)
MONTH = rf"(?:{either([*MONTHS.values(), *map(str.upper, MONTHS.values())])}\b|{either([*MONTHS, 'Sept'])}\b\.?)"
WEEKDAY = rf"(?:{either(WEEKDAYS.values())}\b|{either(WEEKDAYS)}\b\.?)"

_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_NTH = r"(?:st|nd|rd|th)?"
_DATE_LEAD = r"(?i:\b(?:on|due|until|till|since|dated|before|after|from|starting|starts|expires|day,?)) "


def _month(written: str) -> str:
    return MONTHS[written[:3].title()]


def _date(month: int, day: int, year: str = "", day_first: bool = False) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    name = list(MONTHS.values())[month - 1]
    date = f"the {ordinal(day)} of {name}" if day_first else f"{name} {ordinal(day)}"
    return f"{date}, {with_oh(year)}" if year else date


def date(day: int, month: int, year: int) -> str:
    """A part that is 0 is left out."""
    words = f"{list(MONTHS.values())[month - 1] if month else 'the' * bool(day)} {ordinal(day) if day else ''}".strip()
    return f"{words}{',' * bool(day)} {in_pairs(str(year))}".strip() if year else words


def _iso(found: Found) -> str | None:
    date = _date(int(found[3]), int(found[4]), found[1])
    return f"{date} at " if date and found[5] else date


def _numeric(found: Found) -> str | None:
    """Month first, as in the United States, unless the numbers or the points rule that out."""
    first, second = int(found[1]), int(found[3])
    if first > 12 or (found[2] == "." and second <= 12):
        date = _date(second, first, found[4], day_first=True)
        return date and (date.removeprefix("the ") if found.follows(r"(?i:\bthe) ") else date)
    return _date(first, second, found[4])


def _short_numeric(found: Found) -> str | None:
    is_date = found.follows(_DATE_LEAD) and not found.precedes(r" (?:of|the|an?|to \d|cup|inch|mile|tsp|tbsp)")
    return _date(int(found[1]), int(found[2])) if is_date or found[1][0] == "0" else None


def _month_year(found: Found) -> str:
    return f"{list(MONTHS.values())[int(found[1]) - 1]} {in_pairs(found[2])}"


def _month_day(found: Found) -> str | None:
    if found.precedes(r" (?:people|million|billion|percent|times|miles|years|days)\b"):
        return None
    days = f"{ordinal(found[2])} to {ordinal(found[3])}" if found[3] else ordinal(found[2])
    return f"{_month(found[1])} {days}"


def _day_month(found: Found) -> str:
    days = f"{ordinal(found[1])} to the {ordinal(found[2])}" if found[2] else ordinal(found[1])
    date = f"{days} of {_month(found[3])}"
    return date if found.follows(r"(?i:\bthe) ") else f"the {date}"


def _short_month(found: Found) -> str | None:
    """Jan and Mar are also names, so they need a date around them."""
    dated = found.precedes(rf" '?\d| ?[-–] ?{MONTH}") or found.follows(rf"{MONTH} ?[-–] ?|\d(?:st|nd|rd|th) of ")
    led = found.follows(r"(?i:\b(?:in|since|until|early|late|last|next|mid))[ -]")
    return _month(found[0]) if dated or led or found[1] in ("Feb", "Apr", "Sept", "Oct", "Nov") else None


def _short_weekday(found: Found) -> str | None:
    link = r"(?: ?[-–/&] ?|,? (?:to|through|and|or) |, )"
    dated = found.precedes(rf",? (?:{MONTH}|\d|at \d)|{link}{WEEKDAY}") or found.follows(WEEKDAY + link)
    dated = dated or (found.precedes(",$") and not found.follows(r"[A-Z]\S* "))  # the date is in the next clause
    led = found.follows(r"(?i:\b(?:on|next|last|every|until|by)) ") and not found.precedes(" [A-Z]")
    if found.follows(r"(?i:\bthe) ") or not (dated or led or found[1] in ("Tues", "Thurs", "Fri")):
        return None
    return WEEKDAYS[found[1]]


RULES = (
    Rule(r"(?<![\w/-])(\d{4})([-/])(\d\d)\2(\d\d)(?:(T)(?=\d)|(?![\w/]))", _iso),
    Rule(r"(?<![\w/.-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<=/)\d\d)(?![\w/])", _numeric),
    Rule(r"(?<![\w/])(\d\d?)/(\d\d?)(?![\w/])", _short_numeric),
    Rule(r"(?<![\w/])(0[1-9]|1[0-2])/((?:19|20)\d\d)(?![\w/])", _month_year),
    Rule(
        r"(?<![\w/])((?:19|20)\d\d)/(\d\d|20\d\d)(?![\w/])", lambda found: f"{with_oh(found[1])} to {with_oh(found[2])}"
    ),
    Rule(
        rf"(?<![\w.,:$£€])({_DAY}){_NTH}(?: ?[-–] ?({_DAY}){_NTH})?(?: of |[ -])({MONTH})(?! {_DAY}{_NTH}\b(?!:))",
        _day_month,
    ),
    Rule(rf"\b({MONTH}) ?({_DAY}){_NTH}(?: ?[-–] ?({_DAY}){_NTH})?(?![\w%]|[.,:]\d)", _month_day),
    Rule(rf"\b({either([*MONTHS, 'Sept'])})\b(?<!May)\.?", _short_month, needs="[A-Z][a-z]{2,4}\\b"),
    Rule(rf"\b({either(WEEKDAYS)})\b\.?", _short_weekday, needs="[A-Z][a-z]{2,4}\\b"),
)
