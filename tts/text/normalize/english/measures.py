"""Verbalizes English numbers with units of measurement."""

import re

from tts.text.normalize.english.context import (
    FUNCTION_WORDS,
    describes_noun,
    ends_name,
    is_labelled,
    is_near,
    next_word,
)
from tts.text.normalize.english.spelling import NUMBER, cardinal, counted, fraction, mixed, plural
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.patterns import word_map, word_set

UNITS = word_map(
    "km kilometer, m meter, cm centimeter, mm millimeter, μm micrometer, nm nanometer, mi mile, yd yard, yds yard, "
    "ft foot, in inch, kg kilogram, kgs kilogram, Kg kilogram, g gram, mg milligram, μg microgram, mcg microgram, "
    "lb pound, lbs pound, oz ounce, floz fluid ounce, L liter, l liter, ml milliliter, mL milliliter, cl centiliter, "
    "dL deciliter, gal gallon, qt quart, pt point, pts point, tsp teaspoon, tbsp tablespoon, Tbsp tablespoon, "
    "cc cubic centimeter, ha hectare, s second, sec second, secs second, ms millisecond, μs microsecond, "
    "ns nanosecond, min minute, mins minute, h hour, hr hour, hrs hour, wk week, wks week, mo month, mos month, "
    "yr year, yrs year, mph mile per hour, MPH mile per hour, kph kilometer per hour, kmh kilometer per hour, "
    "mpg mile per gallon, rpm revolution per minute, bpm beat per minute, fps frame per second, "
    "wpm word per minute, ppm part per million, dpi dot per inch, psi pound per square inch, Hz hertz, "
    "kHz kilohertz, MHz megahertz, GHz gigahertz, kB kilobyte, KB kilobyte, kb kilobyte, MB megabyte, mb megabyte, "
    "GB gigabyte, gb gigabyte, TB terabyte, PB petabyte, KiB kibibyte, MiB mebibyte, GiB gibibyte, Gb gigabit, "
    "Mb megabit, kbps kilobit per second, Kbps kilobit per second, Mbps megabit per second, "
    "Gbps gigabit per second, W watt, kW kilowatt, MW megawatt, GW gigawatt, Wh watt hour, kWh kilowatt hour, "
    "MWh megawatt hour, V volt, mV millivolt, kV kilovolt, A amp, mA milliamp, mAh milliamp hour, Ω ohm, "
    "kΩ kilohm, J joule, kJ kilojoule, N newton, Nm newton meter, cal calorie, kcal kilocalorie, Pa pascal, "
    "kPa kilopascal, hPa hectopascal, MPa megapascal, atm atmosphere, mmHg millimeter of mercury, dB decibel, "
    "kt knot, kts knot, K kelvin, ac acre, st stone, t ton, Ah amp hour, GWh gigawatt hour, TWh terawatt hour, "
    "hp horsepower, px pixel, MP megapixel, mol mole, mmol millimole, % percent, ‰ per mille, ° degree, deg degree, "
    "°C degree Celsius, °F degree Fahrenheit, °N degree north, °S degree south, °E degree east, °W degree west"
)
# These mean the same in any case, as "25KG" and "600 mbps" show.
_CASELESS = word_set(
    "km cm kg kgs mg ml lb lbs oz ft mph kph mpg rpm bpm fps dpi psi hp Hz kHz MHz GHz TB kbps Mbps Gbps kW kWh mAh dB "
    "mmHg kcal tsp tbsp hrs mins"
)
_RECASED = {
    recased: UNITS[unit]
    for unit in _CASELESS
    for recased in (unit.upper(), unit.lower(), unit.title(), unit[:2].upper() + unit[2:])
    if recased not in UNITS
} | word_map("MBps megabyte per second, GBps gigabyte per second, KBps kilobyte per second")
# These are units only near a word of their subject.
_SUBJECTS = {
    "A": r"current|draw|fuse|rated|charg|circuit|breaker|suppl|output|volt|amp|socket|outlet|wire|[\d.]+ ?V\b",
    "W": r"power|watt|bulb|lamp|led\b|light|heat|motor|charg|panel|solar|rated|draw|consum|use|output|suppl|speaker|"
    r"amp|micro|laser|cpu|gpu|tdp|idle|[\d.]+ ?V\b",
    "V": r"volt|batter|power|suppl|charg|input|output|rated|draw|circuit|mains|adapt|pin|rail|signal|socket|outlet|"
    r"motor|cell|drop|appl|run|[ad]c\b|[\d.]+ ?m?[AW]\b",
    "N": "force|thrust|weigh|load|exert|push|pull|tension|friction|torque|spring",
    "J": "energy|work|heat|joule|releas|absorb|impact|pulse",
    "K": "temperature|boil|melt|freez|cool|heat|kelvin|warm|cold|hot|zero|surface|light|gas",
    "st": "weigh|lost|lose|gain|\\d+ ?lb",
    "t": "weigh|haul|load|carr|mass|lift|cargo|of|capacity|emit",
}
_AMOUNTS = r"of\b|weigh|add|contain|hold|fat|sugar|salt|protein|long|wide|tall|high|deep|away|ago|take|took|last"
_DISTANCES = (
    "away|above|below|ran\\b|run|walk|sw[aiu]m|race|fell|fall|drop|climb|dive|jump|thr[eo]w|altitude|distance|within|"
    "apart|ahead|behind|sprint|final|radius|level|cable|rope|span|down|up\\b|from|ago|\\d+ ?(?:[hs]|km|cm)\\b"
)
_COUNTED = r" (?:people|[a-z]{2,}[^su]s\b(?<!wards))"
_TIMED = (
    r"(?i:\b(?:in|for|after|took|takes?|every|within|waits?|waited|under|lasts?|lasted|by|timeout|delay)"
    r"(?: of| is|:)?) "
)
_SIZES = "long|wide|tall|high|deep|thick|across|length|width|height|depth|measur|cut|screen|monitor"
_BEARINGS = word_map("N north, S south, E east, W west")
_SPEEDS = word_map("km/h kilometers per hour, m/s meters per second")
_PERIODS = ("s", "sec", "second", "min", "minute", "hr", "hour", "day", "week", "month", "year")
_QUANTITY = (
    rf"(?<![\w.])(?:(?:(?P<whole>\d+)[ -])?(?P<top>\d{{1,3}})/(?P<bottom>[1-9]\d{{0,3}})|(?P<number>{NUMBER}))"
    r"(?P<scale> (?:[mb]illion|thousand))?"
)
_UNIT = (
    rf"(?P<gap>[ -]?)(?P<shape>(?:sq|cu)\.? ?)?(?P<unit>fl\.? oz|° [CFNSEW]\b|{any_of(UNITS | _RECASED)})"
    r"(?P<power>\^?[23](?!\d))?"
    r"(?:(?<=[%°‰])|(?![\w']|-[a-z]+\b(?<!-long)(?<!-wide)(?<!-high)))(?P<point>\.(?= [a-z\d(]|[,;]))?"
)


def _is_unit(found: RuleMatch) -> bool:
    """Return True if the matched symbol is a unit here. Some are also words, labels or the "s" of a decade."""
    unit, spaced = found["unit"], found["gap"] == " "
    if unit == "in" and found["gap"] and not found["shape"] and not found["power"]:
        sized = found.precedes(r" (?:[x×] |(?:long|wide|tall|high|deep|thick|of)\b)")
        return bool(found["point"]) or sized or (found.precedes(r"\.") and not found.follows(r"\b(?:let|are|all) "))
    if unit in _RECASED:  # "3 HP printers"
        return not (spaced and unit.isupper() and found.precedes(r" [a-z]+[^su]s\b"))
    if unit in _SUBJECTS and not (is_near(found, _SUBJECTS[unit]) and (spaced or unit in "ANJWV")):
        return False
    return len(unit) > 1 or not unit.isalpha() or _letter_is_unit(found)


def _letter_is_unit(found: RuleMatch) -> bool:
    unit, number, glued = found["unit"], found["number"], not found["gap"]
    if is_labelled(found) or found.precedes(r"\.[A-Za-z]") or found.follows(r"\b[NSEW] "):
        return False
    if unit.isupper() and found.precedes(r"\.? (?:[A-Z][a-z]|\d+(?:st|nd|rd|th)\b)"):  # a street, or an initial
        return False
    if unit != "m" and re.fullmatch(r"1[5-9]\d\d|20\d\d", number) and found.follows_word("in|since|until"):
        return False
    if unit == "g" and number in ("3", "4", "5") and found.precedes(r" (?:network|phone|signal|cover|service|data)"):
        return False
    is_bare_m = glued and unit == "m" and not found["power"]
    if is_bare_m and not (describes_noun(found) or found.precedes(rf"/| ?[x×]|{_COUNTED}")):
        return is_near(found, f"{_SIZES}|{_DISTANCES}")  # Otherwise it may mean millions.
    if glued and unit == "L" and found.precedes(" (?:suit|jacket|jeans|trousers|pants)"):
        return False
    is_weak = unit in "Ll" or (unit in "gh" and len(number) == 1)  # as in "panel 3g" and "size 34L"
    if glued and is_weak and number.isdecimal():
        is_counted = found.precedes(r"/|\^| ?\d") or next_word(found) not in FUNCTION_WORDS | {""}
        if not (is_counted or found.follows(_TIMED) or is_near(found, _AMOUNTS)):
            return False
    if unit == "s" and glued and number.isdecimal():
        is_age = number.endswith("0") and found.follows(r"\b(?:in|by) ") and len(number) > 2
        timed = found.follows(rf"{_TIMED}|\d ?m(?:in)? ?") or found.precedes(
            r" (?:later|ago|faster|slower|earlier|longer|timeout|delay|flat)"
        )
        return timed and not is_age
    return not (glued and ends_name(found) and number.isdecimal() and (int(number[:9]) < 50 or unit not in "mg"))


def _measure(found: RuleMatch) -> str | None:
    if not _is_unit(found):
        return None
    symbol = re.sub("[. ]", "", found["unit"])
    name = UNITS.get(symbol) or _RECASED[symbol]
    if name == "point" and found.precedes(r" (?:of )?(?:milk|beer|cream|water|stock|ale|lager|blood)"):
        name = "pint"
    if shape := found["shape"][:2] or found["power"][-1:]:
        name = f"{'square' if shape in ('sq', '2') else 'cubic'} {name}"
    is_glued_m = found["unit"] == "m" and not found["gap"]
    if is_glued_m and found.precedes(_COUNTED) and not found.follows(r"\b(?:[Aa]|the) "):
        name = "million"
    elif name == "meter" and (found.follows(r"\d ?hr? ?") or found.precedes(r" ago| \d+s\b")):
        name = "minute"
    singular = name == "million" or found["gap"] == "-" or describes_noun(found)
    if found["number"]:
        words = cardinal(found["number"]) + found["scale"]
        singular = singular or (words == "one" and not found.follows(r"\d ?[-–] ?"))
    elif found["whole"]:
        words = mixed(found["whole"], found["top"], found["bottom"])
    elif int(found["top"]) > int(found["bottom"]):  # a blood pressure, or two sizes
        words = f"{cardinal(found['top'])} {'over' if 'mercury' in name else 'slash'} {cardinal(found['bottom'])}"
    else:
        words, singular = fraction(found["top"], found["bottom"]), True
        if found["top"] != "1" and found["gap"] != "-" and name != "percent":
            words += " of an" if name.startswith(("i", "o", "hour")) else " of a"
    return f"{words} {name if singular else plural(name)}"


def _rate(found: RuleMatch) -> str | None:
    per_period = found[1] in _PERIODS and found.follows(r"\d \w+")
    is_unit = len(found[1]) > 1 and found[1] != "in" and (found[1] in UNITS or found[1] in _PERIODS)
    per_unit = is_unit and found.follows(r"\d") and found[0][0] == "/"  # 2/lb, 5/day
    if not (per_period or per_unit) and not found.follows(rf"(?:\d ?{any_of(UNITS | _RECASED)}|[$£€¥][\d.,]+[kKM]?) ?"):
        return None
    return f" per {UNITS.get(found[1], found[1])}{' squared' if found[2] else ''}"


def _bare_unit(found: RuleMatch) -> str:
    name = UNITS[found[0]]
    return name if found.follows_word("per|an?|one|each|every|square|last|first") else plural(name)


def _height(found: RuleMatch) -> str:
    return f"{counted(found[1], 'foot')} {counted(found[2], 'inch')}"


def _marked_length(found: RuleMatch) -> str | None:
    """Read a quotation mark after a number as feet or inches, unless a quotation is open."""
    if re.search(rf"(?:^|[ (]){found[2]}", found.before) or not found.precedes(r" [a-z×]|x"):
        return None
    if found[2] == '"' and next_word(found) in ("he", "she", "said", "they"):
        return None
    if not (describes_noun(found) or found.precedes(r" ?[x×]| by \d| of (?!arc|the)") or is_near(found, _SIZES)):
        return None
    name = "inch" if found[2] == '"' else "foot"
    singular = found[1] == "1" or next_word(found) not in FUNCTION_WORDS | {"x", ""}
    return f"{cardinal(found[1])} {name if singular else plural(name)}"


def _by(found: RuleMatch) -> str | None:
    """Read the "x" between two numbers as "times" in a product, and as "by" in dimensions."""
    if found.follows(r"\b0") or not found.follows(rf"\d ?(?:{any_of(UNITS)}\.?|['\"])?"):
        return None
    is_product = found.precedes(r"[\d.]+ ?(?:=|\^|is \d+\W*$|equals)") or found[0] == " × "
    return " times " if is_product and found.follows(r"\d") else " by "


def _temperature(found: RuleMatch) -> str | None:
    if is_labelled(found) or found.precedes(r"\.[A-Z]| [A-Z][a-z]| batter") or len(found[1]) < 2:
        return None
    return f"{cardinal(found[1])} degrees {'Celsius' if found[2] == 'C' else 'Fahrenheit'}"


def _exponent(found: RuleMatch) -> str | None:
    """Read the caret in "10^6 m". The rule for units then reads the exponent together with its unit."""
    if found.follows(r"\d") and found.precedes(rf"\d+ ?{any_of(UNITS)}(?!\w)"):
        return " to the power of minus " if "-" in found[0] else " to the power of "
    return None


def _angle(found: RuleMatch) -> str:
    parts = zip(found.match.groups(), ("degree", "minute", "second"), strict=False)
    words = " ".join(counted(re.sub(r"^0(?=\d)", "", number), unit) for number, unit in parts if number)
    return f"{words} {_BEARINGS[found[4]]}" if found[4] else words


RULES = (
    Rule(
        r"(?<![\w.])(\d{1,3}) ?(?:[°º]|deg\.?) ?(\d\d?(?:\.\d+)?) ?'(?: ?(\d\d?(?:\.\d+)?) ?(?:\"|''))?"
        r"(?: ?([NSEW])\b(?:\.(?= [a-z\d]|,))?)?",
        _angle,
    ),
    Rule(r"\^(?=-?\d+ ?[A-Za-zμ°%])-?", _exponent),
    Rule(r"(?<![\w.'])(\d\d?)' ?(\d\d?)(?:\"|''|(?!\w))", _height),
    Rule(r"(?:(?<=\d) ?|(?<=[a-z.'\"]) )[x×] ?(?=\d)", _by),
    Rule(r'(?<=\d/\d)"|(?<=\d/\d\d)"', lambda found: None if found.before.count('"') % 2 else " inch"),
    Rule(_QUANTITY + _UNIT, _measure),
    Rule(r" ?/ ?([A-Za-z]+)(\^?2)?\b", _rate),
    Rule(r"\b(?:km/h|m/s)\b", lambda found: _SPEEDS[found[0]], prefilter="/"),
    Rule(r"\b(?:km|cm|kg|mph|kWh|mg|ml|oz)\b(?![/.]\w)", _bare_unit, prefilter="[kcm][mgplW]|oz"),
    Rule(rf"(?<![\w./])({NUMBER})(['\"])", _marked_length),
    Rule(rf"(?<![\w.])({NUMBER})(?: degrees)? ?([CF])\b(?!-)", _temperature),
)
