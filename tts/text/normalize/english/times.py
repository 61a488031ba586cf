"""Times of day, durations and ratios."""

from tts.text.normalize.english.spelling import cardinal, counted, in_pairs, with_oh
from tts.text.normalize.rules import Found, Rule

_HALF_DAY = r" ?(?P<half>[AaPp])(?:\. ?[Mm]\b\.?|[Mm]\b)"
_BOOK = r"\b(?:Genesis|Exodus|Psalms?|Proverbs|Isaiah|Matthew|Mark|Luke|John|Acts|Romans|Corinthians|Revelation) "


def _count(written: str, unit: str) -> str:
    return counted(str(int(written)), unit)


def _with_half_day(found: Found) -> str:
    words = cardinal(int(found["hour"]))
    if found["minute"].strip("0"):
        words += f" {with_oh(found['minute'])}"
    if found["second"].strip("0"):
        words += f" and {_count(found['second'], 'second')}"
    return f"{words} {found['half'].upper()}M"


def _with_seconds(found: Found) -> str:
    if found.follows(r"(?:\b(?:at|by|until) |\d[T ])"):
        seconds = f" and {_count(found[3], 'second')}" if int(found[3]) else ""
        return _clock(found) + seconds + (" UTC" if found[4] else "")
    return f"{_count(found[1], 'hour')} {_count(found[2], 'minute')} and {_count(found[3], 'second')}"


def _clock(found: Found) -> str:
    hour = int(found[1])
    if found.follows(_BOOK):
        return f"{cardinal(hour)} {cardinal(int(found[2]))}"
    if found[2] != "00":
        return f"{cardinal(hour)} {with_oh(found[2])}"
    if hour in (0, 24):
        return "midnight"
    if hour > 12:
        return f"{cardinal(hour)} hundred"
    bare = found.precedes(r" (?:o'clock|noon|midnight)| ?(?:[-–]|to) ?[\d:]+" + _HALF_DAY)
    return cardinal(hour) if bare else f"{cardinal(hour)} o'clock"


def _clock_or_ratio(found: Found) -> str:
    ratio = found.precedes(r" (?:ratio|scale|odds|aspect)") or found.follows(r"(?:ratio|scale|odds)(?: \w+)? ")
    if not ratio and len(found[1]) <= 2 and len(found[2]) == 2 and int(found[2]) < 60:
        return _clock(found)
    return (" " if found.follows(_BOOK) else " to ").join(map(cardinal, found[0].split(":")))


def _military(found: Found) -> str:
    return f"oh {in_pairs(found[0][1:])}" if found[0][0] == "0" else in_pairs(found[0])


RULES = (
    Rule(
        rf"(?<![\w.,:$£€])(?P<hour>[01]?\d)(?:[:.](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?{_HALF_DAY}",
        _with_half_day,
    ),
    Rule(r"(?<![\d:])(\d\d?):([0-5]\d):([0-5]\d)(Z)?(?!:?\d)", _with_seconds),
    Rule(r"(?<![\d:.])(\d+):(\d+)(?::\d+)*", _clock_or_ratio),
    Rule(r"(?<=\bat )(?:[01]\d|2[0-3])[0-5]\d(?= (?:hours|hrs)\b)", _military),
    Rule(r"(?<![\w/])24/7(?![\w/])", lambda _: "twenty-four seven"),
)
