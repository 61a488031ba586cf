"""Verbalizes dates and times of day."""

from functools import partial

from tts.text.normalize.localized.context import german_ending
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import Rule, RuleMatch, any_of

_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_HOUR = r"(?<![\w.,:])(?P<hour>2[0-4]|[01]?\d)"
_HOUR_WORD = r"(?P<word> ?(?:Uhr|uur|horas?|heures?|hs?|hrs|u)\b(?!'))"
_DURATION_LEAD = r"(?i:\b(?:dauer\w*|dur[aeéoóò]\w*|duur\w*|tard[aóe]\w*|pendant|binnen|demor\w+|lev[ao]u?):? )"
_MONTH_LEADS = (
    "ab|seit|bis|vo[nm]|i[nm]|stand|depuis|dès|e[nm]|del?|desde|hasta|até|dal?|[àa]l?|nel|sinds|vanaf|van|tot|per"
)
_CLOCK_LEAD = r"(?i:\b(?:um|om|às?|alle|a las?|vers) )"


def _numeric(speller: Speller, found: RuleMatch) -> str:
    year = found.match.groupdict().get("year") or "0"
    date = speller.date(int(found["day"]), int(found["month"]), int(year), german_ending(speller, found))
    return f"{date}, " if found[0].endswith("T") else date


def _without_year(speller: Speller, found: RuleMatch) -> str | None:
    """Read a form such as 3/4 as a date only if the word before it or a leading zero shows that it is one."""
    led = found.follows_word(speller.words.date_leads) and not found.precedes(r" (?:d[eiuoa]\w{0,3}|van)\b")
    if found["mark"] == ".":
        return _numeric(speller, found) if found[0][-1] == "." and speller.language == "de" else None
    padded = found["mark"] == "/" and "0" in (found["day"][0], found["month"][0])
    return _numeric(speller, found) if led or padded else None


def _month_and_year(speller: Speller, found: RuleMatch) -> str | None:
    if found.precedes(r" ?[=×*+]") or found[0] == "1/2000":
        return None  # A fraction.
    if not found.follows_word(_MONTH_LEADS):  # Laws and magazines are numbered in the same way.
        return f"{speller.whole(int(found['month']))} {speller.year(int(found['year']))}"
    return speller.date(0, int(found["month"]), int(found["year"]))


def _named(speller: Speller, found: RuleMatch) -> str | None:
    month = speller.month_numbers[found["month"].lower()]
    is_short = found["month"].lower() != speller.months[month - 1].lower()
    if is_short and not (found["year"] or (found["point"] and found.after)):
        return None  # "3 set" and "2 mar" are words too
    date = speller.date(int(found["day"]), month, int(found["year"] or 0), german_ending(speller, found))
    return date if is_short or not found["point"] else None


def _clock(speller: Speller, found: RuleMatch) -> str | None:
    has_word = found["word"] or found.precedes(rf" ?(?:[-–]|bis|tot) ?[\d.:]+{_HOUR_WORD}")
    if found["mark"] == "." and not (has_word or found.follows_word(speller.words.time_leads)):
        return None
    if found["mark"] == "." and (found["word"].strip() in ("h", "hora", "horas") or found.precedes(r" ?(?:%|€|euro)")):
        return None
    hour, minute, second = (str(int(found[name] or 0)) for name in ("hour", "minute", "second"))
    hours = speller.unit("duration-hour", hour)
    is_duration = found[0].endswith("min") or found.follows(_DURATION_LEAD)
    if is_duration and ("h" in found["mark"] or "u" in found["mark"]) and not found.follows(_CLOCK_LEAD):
        minutes = speller.counted(minute, speller.unit("duration-minute", minute))
        return f"{speller.counted(hour, hours)} {speller.signs['&']} {minutes}"
    pattern = speller.words.full_hour if minute == "0" else speller.words.clock
    if minute == "0" and found["word"]:
        pattern = pattern if " " in pattern else "{hours}"
    words = pattern.format(
        hour=speller.cardinal(hour, "Tag" if speller.language == "de" else hours),  # "ein Uhr", but "la una"
        hours=speller.counted(hour, hours),
        minute=speller.cardinal(minute),
    )
    if second != "0":
        words += f" {speller.signs['&']} {speller.counted(second, speller.unit('duration-second', second))}"
    return words


def rules(speller: Speller) -> list[Rule]:
    numeric, clock = partial(_numeric, speller), partial(_clock, speller)
    wide = any_of(name.lower() for name in speller.months)
    minute = r"(?P<minute>[0-5]\d)"
    return [
        Rule(rf"(?<![\w/.-])(?P<year>\d{{4}})([-/]){_MONTH}\2{_DAY}(?:T(?=\d)|(?![\w/]))", numeric),
        Rule(
            rf"(?<![\w/.]){_DAY}(?P<mark>[-/]|\. ?){_MONTH}(?P=mark)"
            r"(?P<year>[12]\d{3}|(?<=/)\d\d|(?<=\d\d[.-]\d\d[.-])\d\d)(?![\w/]|[.-]\d)",
            numeric,
        ),
        Rule(
            rf"(?<![\w/.,-]){_DAY}(?P<mark>[-/.]){_MONTH}(?:(?<=\.\d)\.|(?<=\.\d\d)\.)?(?![\w/]|[.,-]\d)",
            partial(_without_year, speller),
        ),
        Rule(rf"(?<![\w/.,]){_MONTH}/(?P<year>(?:19|20)\d\d)(?![\w/])", partial(_month_and_year, speller)),
        Rule(
            rf"(?<![\w,])(?<!\d\.){_DAY}(?:\.?[º°]|\.|er)?(?: de)? (?P<month>(?i:{any_of(speller.month_numbers)}))\b"
            rf"(?P<point>(?<!\w{{6}})\.(?= [\da-z]))?(?:(?: de)? (?P<year>[12]\d{{3}})(?!\w))?",
            partial(_named, speller),
        ),
        Rule(
            rf"(?P<month>(?i:\b{wide})) (?P<year>1\d{{3}})(?!\w)",
            lambda found: f"{found['month']} {speller.year(int(found['year']))}",
        ),
        Rule(rf"{_HOUR}(?P<mark>[:.]){minute}(?::(?P<second>[0-5]\d))?(?![.,:]?\d){_HOUR_WORD}?", clock),
        Rule(rf"{_HOUR}(?P<mark> ?[hu] ?){minute}(?: ?min\b)?(?!\w|[.,]\d)(?P<second>)(?P<word>)", clock),
    ]
