"""Numbers with units."""

import re

from tts.text.normalize.english.context import FUNCTION_WORDS, describes_noun, next_word
from tts.text.normalize.english.spelling import NUMBER, cardinal, counted, fraction, mixed, plural
from tts.text.normalize.rules import Found, Rule, either
from tts.text.patterns import table

UNITS = table(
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
_PERIODS = ("s", "sec", "second", "min", "minute", "hr", "hour", "day", "week", "month", "year")
_UNCHANGING = ("hertz", "percent", "horsepower", "mille", "kelvin", "stone")
_QUANTITY = (
    rf"(?<![\w.])(?:(?:(?P<whole>\d+)[ -])?(?P<top>\d{{1,3}})/(?P<bottom>[1-9]\d{{0,3}})|(?P<number>{NUMBER}))"
    r"(?P<scale> (?:[mb]illion|thousand))?"
)
_UNIT = (
    rf"(?P<gap>[ -]?)(?P<shape>(?:sq|cu)\.? ?)?(?P<unit>fl\.? oz|° [CFNSEW]\b|{either(UNITS)})(?P<power>\^?[23](?!\d))?"
    r"(?:(?<=[%°‰])|(?![\w']|-[a-z]+\b(?<!-long)(?<!-wide)(?<!-high)))(?P<point>\.(?= [a-z\d(]|[,;]))?"
)


def _in_plural(name: str) -> str:
    head, tail = re.split(r"(?= (?:per|of|Celsius|Fahrenheit|north|south|east|west)\b)|$", name + " ", maxsplit=1)
    head = head.strip()
    if not head.endswith(_UNCHANGING):
        head = plural(head)
    return (head + tail).strip()


def _is_unit(found: Found) -> bool:
    """Some symbols are also words, labels or the ends of decades."""
    unit, spaced = found["unit"], found["gap"] == " "
    if unit == "in" and found["gap"] and not found["shape"] and not found["power"]:
        sized = found.precedes(r" (?:[x×] |(?:long|wide|tall|high|deep|thick|of)\b)")
        return bool(found["point"]) or sized or (found.precedes(r"\.") and not found.follows(r"\b(?:let|are|all) "))
    if unit == "s" and not spaced:
        return not re.fullmatch(r"\d*0|\d{3,4}", found["number"]) or found.follows(r"\b(?:in|for|after|took|every) ")
    if unit in ("K", "st", "t"):
        return spaced
    if unit == "A" and found.follows(r"(?:\d ?V\b.{0,12}|\b(?:draws?|current of|rated at) )"):
        return True
    if unit in ("A", "N", "J"):
        return not found.follows(r"(?:[A-Z]\w+|seat|row|gate|room) ") and not found.precedes(r"\.? [A-Z]") and spaced
    return True


def _measure(found: Found) -> str | None:
    if not _is_unit(found):
        return None
    name = UNITS[re.sub("[. ]", "", found["unit"])]
    if shape := found["shape"][:2] or found["power"][-1:]:
        name = f"{'square' if shape in ('sq', '2') else 'cubic'} {name}"
    if found["unit"] == "m" and not found["gap"] and found.precedes(r" (?:people|users|views|viewers|copies|years)"):
        name = "million"
    elif name == "meter" and (found.follows(r"\d ?hr? ?") or found.precedes(r" ago| \d+s\b")):
        name = "minute"
    singular = name == "million" or found["gap"] == "-" or describes_noun(found)
    if found["number"]:
        words = cardinal(found["number"]) + found["scale"]
        singular = singular or (words == "one" and not found.follows(r"\d ?[-–] ?"))
    elif found["whole"]:
        words = mixed(found["whole"], found["top"], found["bottom"])
    else:
        words, singular = fraction(found["top"], found["bottom"]), True
        if found["top"] != "1" and found["gap"] != "-" and name != "percent":
            words += " of an" if name.startswith(("i", "o", "hour")) else " of a"
    return f"{words} {name if singular else _in_plural(name)}"


def _rate(found: Found) -> str | None:
    per_period = found[1] in _PERIODS and found.follows(r"\d \w+")
    if not per_period and not found.follows(rf"(?:\d ?{either(UNITS)}|[$£€¥][\d.,]+[kKM]?) ?"):
        return None
    return f" per {UNITS.get(found[1], found[1])}{' squared' if found[2] else ''}"


def _bare_unit(found: Found) -> str:
    name = UNITS[found[0]]
    return name if found.follows(r"(?i:\b(?:per|an?|one|each|every|square|last|first)) ") else _in_plural(name)


def _height(found: Found) -> str:
    return f"{counted(found[1], 'foot')} {counted(found[2], 'inch')}"


def _marked_length(found: Found) -> str | None:
    """A quotation mark after a number is a unit only if no quotation is open."""
    if re.search(rf"(?:^|[ (]){found[2]}", found.before) or not found.precedes(r" [a-z×]|x"):
        return None
    if found[2] == '"' and next_word(found) in ("he", "she", "said", "they"):
        return None
    name = "inch" if found[2] == '"' else "foot"
    singular = found[1] == "1" or next_word(found) not in FUNCTION_WORDS | {"x", ""}
    return f"{cardinal(found[1])} {name if singular else _in_plural(name)}"


def _by(found: Found) -> str | None:
    if found.follows(r"\b0") or not found.follows(rf"\d ?(?:{either(UNITS)}\.?|['\"])?"):
        return None
    is_product = found.precedes(r"[\d.]+ ?(?:=|\^|is \d+\W*$|equals)") or found[0] == " × "
    return " times " if is_product and found.follows(r"\d") else " by "


def _temperature(found: Found) -> str | None:
    if found.follows(r"(?i:seat|row|gate|room|flat|apt\.?|apartment|unit|class|section) ") or len(found[1]) < 2:
        return None
    return f"{cardinal(found[1])} degrees {'Celsius' if found[2] == 'C' else 'Fahrenheit'}"


RULES = (
    Rule(r"(?<![\w.'])(\d\d?)' ?(\d\d?)(?:\"|''|(?!\w))", _height),
    Rule(r"(?:(?<=\d) ?|(?<=[a-z.'\"]) )[x×] ?(?=\d)", _by),
    Rule(r'(?<=\d/\d)"|(?<=\d/\d\d)"', lambda found: None if found.before.count('"') % 2 else " inch"),
    Rule(_QUANTITY + _UNIT, _measure),
    Rule(r" ?/ ?([A-Za-z]+)(\^?2)?\b", _rate),
    Rule(r"\b(?:km|cm|kg|mph|kWh|mg|ml|oz)\b(?![/.]\w)", _bare_unit, needs="[kcm][mgplW]|oz"),
    Rule(rf"(?<![\w./])({NUMBER})(['\"])", _marked_length),
    Rule(rf"(?<![\w.])({NUMBER})(?: degrees)? ?([CF])\b(?!-)", _temperature),
)
