"""Verbalizes English times of day, durations and ratios."""

import re

from tts.text.normalize.english.dates import MONTH, WEEKDAY
from tts.text.normalize.english.spelling import cardinal, counted, in_pairs, with_oh
from tts.text.normalize.rules import Rule, RuleMatch

_AM_PM = r" ?(?P<half>[AaPp])(?:\. ?[Mm]\b\.?|[Mm]\b)"
_LENGTH_LEAD = (
    r"(?i:\b(?:in|for|took|takes|lasts?|lasted|ran|runs|time of|record of|duration|elapsed|length|runtime|uptime|"
    r"clocked)(?: is| was|:)?) "
)
_CLOCK_LEAD = rf"(?:(?i:\b(?:at|by|until|since|from|to|after|before))|\d,?|{MONTH}|{WEEKDAY}) |\dT|\["
_OFFSET = r"[-+](?:0\d|1[0-4]):?[03]0|[-+]\d\d:45"
_BOOK = r"\b(?:Genesis|Exodus|Psalms?|Proverbs|Isaiah|Matthew|Mark|Luke|John|Acts|Romans|Corinthians|Revelation) "


def _count(written: str, unit: str) -> str:
    return counted(str(int(written)), unit)


def _twelve_hour_time(found: RuleMatch) -> str:
    words = cardinal(int(found["hour"]))
    if found["minute"].strip("0"):
        words += f" {with_oh(found['minute'])}"
    if found["second"].strip("0"):
        words += f" and {_count(found['second'], 'second')}"
    return f"{words} {found['half'].upper()}M"


def _with_seconds(found: RuleMatch) -> str:
    """Read h:mm:ss as a duration or a time of day, or as three numbers if the context suggests neither."""
    seconds = counted(f"{int(found[3])}{found[4]}", "second") if (found[3] + found[4]).strip("0.") else ""
    is_length = found.follows(_LENGTH_LEAD) or found.precedes(r" (?:long|left|remaining|elapsed)") or int(found[1]) > 24
    is_clock = found.follows(_CLOCK_LEAD) or found[5] or found.precedes(r" [A-Z]{1,3}T\b| UTC") or int(found[1]) > 9
    if is_length:
        parts = [_count(found[at], unit) for at, unit in ((1, "hour"), (2, "minute")) if int(found[at])]
        return " and ".join(filter(None, (" ".join(parts), seconds))) or "zero seconds"
    if not is_clock:
        return (
            f"{cardinal(int(found[1]))} {with_oh(found[2])} {with_oh(found[3])}{found[4] and ' ' + cardinal(found[4])}"
        )
    return " ".join(filter(None, (_clock(found), seconds and f"and {seconds}", found[5] and _zone(found[5]))))


def _zone(offset: str) -> str:
    """Return the words for a UTC offset such as "Z" or "+05:30"."""
    hours, minutes = re.findall(r"(\d\d?):?(\d\d)?$|Z", offset)[0]
    if not (hours + minutes).strip("0"):
        return "UTC"
    words = f"UTC {'plus' if offset[0] == '+' else 'minus'} {cardinal(int(hours))}"
    return f"{words} {cardinal(int(minutes))}" if minutes.strip("0") else words


def _clock(found: RuleMatch) -> str:
    hour = int(found[1])
    if found.follows(_BOOK):
        return f"{cardinal(hour)} {cardinal(int(found[2]))}"
    if found[2] != "00":
        return f"{cardinal(hour)} {with_oh(found[2])}"
    if hour in (0, 24):
        return "midnight"
    if hour > 12:
        return f"{cardinal(hour)} hundred"
    bare = found.precedes(r" (?:o'clock|noon|midnight)| ?(?:[-–]|to) ?[\d:]+" + _AM_PM)
    return cardinal(hour) if bare else f"{cardinal(hour)} o'clock"


def _clock_or_ratio(found: RuleMatch) -> str:
    ratio = found.precedes(r" (?:ratio|scale|odds|aspect)") or found.follows(r"(?:ratio|scale|odds)(?: \w+)? ")
    if found.follows(r"(?<!\S)--?[A-Za-z]+[ =]|(?i:\bports?:?) |chown "):
        return " colon ".join(map(cardinal, found[0].split(":")))
    if not ratio and len(found[1]) <= 2 and len(found[2]) == 2 and int(found[2]) < 60:
        return _clock(found)
    is_small = "1" in (found[1], found[2]) or max(len(found[1]), len(found[2])) < 3
    separator = " " if found.follows(_BOOK) else " to " if ratio or is_small else " colon "
    return separator.join(map(cardinal, found[0].split(":")))


def _military(found: RuleMatch) -> str:
    return f"oh {in_pairs(found[0][1:])}" if found[0][0] == "0" else in_pairs(found[0])


RULES = (
    Rule(
        rf"(?<![\w.,:$£€])(?P<hour>[01]?\d)(?:[:.](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?{_AM_PM}",
        _twelve_hour_time,
    ),
    Rule(rf"\b(?:UTC|GMT) ?({_OFFSET})", lambda found: _zone(found[1])),
    Rule(rf"(?<![\d:])(\d\d?):([0-5]\d):([0-5]\d)(\.\d+)?(?: ?(Z\b|{_OFFSET}))?(?!:?\d)", _with_seconds),
    Rule(rf"(?<=\0)(\d\d):([0-5]\d)(Z|{_OFFSET})(?!:?\d)", lambda found: f"{_clock(found)} {_zone(found[3])}"),
    Rule(r"(?<![\d:.])(\d+):(\d+)(?::\d+)*", _clock_or_ratio),
    Rule(
        r"(?<![\w.])([01]?\d|2[0-3])h([0-5]\d)\b", lambda found: _clock(found) if found.follows(_CLOCK_LEAD) else None
    ),
    Rule(r"(?<=\bat )(?:[01]\d|2[0-3])[0-5]\d(?= (?:hours|hrs)\b)", _military),
    Rule(r"(?<![\w/])24/7(?![\w/])", lambda _: "twenty-four seven"),
)
