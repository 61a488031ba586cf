"""Verbalizes amounts of money and numbers with units."""

import re
from functools import partial

from tts.text.normalize.localized.context import is_dative
from tts.text.normalize.localized.speller import NUMBER, Speller, split_number
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.patterns import word_map

_CURRENCIES = word_map("€ EUR, $ $, US$ USD, R$ BRL, £ GBP, ¥ JPY, ₹ INR, ₽ RUB, Fr. CHF") | {
    code: code for code in ("EUR", "USD", "GBP", "CHF", "BRL", "JPY", "CNY", "CAD", "AUD", "MXN", "ARS", "COP", "CLP")
}
_CURRENCY_WORDS = r"(?i:euros?\b)"
_MILLIONS, _BILLIONS = ("M", "Mio", "Mill", "mln", "mn", "mi"), ("Md", "Mds", "Mrd", "mld", "bn", "bi")
_LARGE_NUMBER = r"(?:m|b|tr)il+(?:i?[oó]n(?:e[ns]?|[is])?|[ij]?ard(?:en?|os?|[is])?|joen|[hi](?:ão|ões))"
_SCALE_WORD = rf"(?i:(?:mil(?:le|a)? )?{_LARGE_NUMBER}|mila?|mille|milliers?)\b"
_SCALE = rf"(?: ?(?P<scale>{_SCALE_WORD}|{any_of([*_MILLIONS, *_BILLIONS, 'k'])}\b\.?))"
# Maps each symbol to its CLDR unit id.
_UNITS = word_map(
    "km length-kilometer, m length-meter, cm length-centimeter, mm length-millimeter, μm length-micrometer, "
    "nm length-nanometer, km^2 area-square-kilometer, km2 area-square-kilometer, m^2 area-square-meter, "
    "m2 area-square-meter, qm area-square-meter, mq area-square-meter, cm^2 area-square-centimeter, ha area-hectare, "
    "m^3 volume-cubic-meter, m3 volume-cubic-meter, cm^3 volume-cubic-centimeter, l volume-liter, L volume-liter, "
    "dl volume-deciliter, cl volume-centiliter, ml volume-milliliter, mL volume-milliliter, t mass-tonne, "
    "kg mass-kilogram, Kg mass-kilogram, KG mass-kilogram, g mass-gram, gr mass-gram, mg mass-milligram, "
    "μg mass-microgram, h duration-hour, Std duration-hour, min duration-minute, Min duration-minute, "
    "s duration-second, sec duration-second, seg duration-second, Sek duration-second, ms duration-millisecond, "
    "km/h speed-kilometer-per-hour, km/u speed-kilometer-per-hour, m/s speed-meter-per-second, "
    "m/s^2 acceleration-meter-per-square-second, mph speed-mile-per-hour, °C temperature-celsius, "
    "°F temperature-fahrenheit, ° degree, % concentr-percent, ‰ concentr-permille, W power-watt, kW power-kilowatt, "
    "MW power-megawatt, GW power-gigawatt, kWh energy-kilowatt-hour, kcal energy-kilocalorie, kJ energy-kilojoule, "
    "V electric-volt, mA electric-milliampere, Hz frequency-hertz, kHz frequency-kilohertz, MHz frequency-megahertz, "
    "GHz frequency-gigahertz, hPa pressure-hectopascal, mmHg pressure-millimeter-ofhg, kB digital-kilobyte, "
    "KB digital-kilobyte, Ko digital-kilobyte, ko digital-kilobyte, MB digital-megabyte, Mo digital-megabyte, "
    "GB digital-gigabyte, Go digital-gigabyte, TB digital-terabyte, To digital-terabyte, Mbit digital-megabit, "
    "Gbit digital-gigabit"
)
_UNIT = rf"(?P<unit>[°º] [CF]\b|{any_of(_UNITS)})(?:(?<=[%°‰])|(?![\w'^-]|\.\w))(?:\.(?= [a-z\d]))?"


def _scaled(speller: Speller, number: str, scale: str, name: str) -> str:
    """Read a number with a scale such as "million", followed by the plural unit `name`."""
    scale = scale.rstrip(".")
    if scale in (*_MILLIONS, *_BILLIONS):
        scale = speller.inflect(speller.words.million if scale in _MILLIONS else speller.words.billion, number)
    if scale in ("k", "mil", "mila", "mille"):
        whole, _, decimals = split_number(number)
        return speller.counted(whole + decimals[:3].ljust(3, "0"), name)
    return f"{speller.cardinal(number, scale)} {scale} {speller.of(name) if name else ''}".strip()


def _exact(speller: Speller, code: str, whole: str, cents: str, dative: bool) -> str:
    words, cents = speller.counted(whole, speller.currency(code, whole), dative), str(int(cents))
    cent = speller.inflect(speller.words.cent, cents)
    if cents == "0":
        return words
    if not whole.strip("0"):
        return speller.counted(cents, cent)
    return speller.words.money.format(whole=words, cents=speller.cardinal(cents), cent=cent)


def _money(speller: Speller, found: RuleMatch) -> str | None:
    code, number = _CURRENCIES.get(found["sign"], "EUR"), found["number"]
    if code in ("$", "USD", "GBP") and found[0][0] != number[0] and re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        number = number.replace(",", "")  # A leading sign shows that the amount is written as in English.
    whole, _, cents = split_number(number)
    if found["scale"]:
        words = _scaled(speller, number, found["scale"], speller.currency(code, "2"))
    elif len(cents) != 2:
        words = speller.counted(number, speller.currency(code, number), is_dative(found))
    else:
        words = _exact(speller, code, whole, cents, is_dative(found))
    return f"{speller.signs['-']} {words}" if found.match.groupdict().get("minus") else words


def _symbol(found: RuleMatch) -> str:
    return found["unit"].replace(" ", "").replace("º", "°")


def _measure(speller: Speller, found: RuleMatch) -> str | None:
    symbol, number = _symbol(found), found["number"]
    if (symbol.isalpha() and len(symbol) == 1) or symbol == "ha":  # It may also be a label, an initial or a verb.
        named = found.follows(rf"(?i:\b(?:{speller.words.labels})) |[a-z][A-Z]\w* ") or found.precedes(r"\. [A-Z]")
        is_year = re.fullmatch(r"(?:19|20)\d\d", number) and symbol != "m"
        is_verb = symbol == "ha" and speller.language in ("es", "it") and found.precedes(r" \w+[dt]o\b")
        if named or is_year or is_verb or (symbol == "s" and not found["gap"]):
            return None
    if found["scale"]:
        return _scaled(speller, number, found["scale"], speller.unit(_UNITS[symbol], "2"))
    name = speller.unit(_UNITS[symbol], number)
    if symbol == "%" and speller.language != "de":
        return f"{speller.cardinal(number)} {name}"
    return speller.counted(number, name, is_dative(found))


def _after_fraction(speller: Speller, found: RuleMatch) -> str | None:
    if not found.follows(r"\d/\d"):
        return None
    return " " + speller.unit(_UNITS[_symbol(found)], "2" if found.follows(r"\d \d/\d") else "1")


def _rate(speller: Speller, found: RuleMatch) -> str | None:
    if not (found[1] in _UNITS or found[1].isalpha()):
        return None
    name = speller.unit(_UNITS[found[1]], "1") if found[1] in _UNITS else found[1]
    return f" {speller.words.per} {name}"


def rules(speller: Speller) -> list[Rule]:
    money, sign = partial(_money, speller), any_of(_CURRENCIES)
    amount = rf"(?P<number>{NUMBER})(?:[,.][-–]+)?{_SCALE}?"
    return [
        Rule(r"(?<![\w.,])(\d+)€(\d\d)(?!\w)", lambda found: _exact(speller, "EUR", found[1], found[2], False)),
        Rule(rf"(?<!\w)(?P<sign>{sign}) ?(?P<minus>-)?{amount}", money),
        Rule(rf"{amount}(?: d[ei] | d'| ?)(?P<sign>{sign}(?![A-Za-z\d])|{_CURRENCY_WORDS})", money),
        Rule(
            rf"(?<!\w)(?P<number>{NUMBER})(?:{_SCALE}(?: d[ei])?(?= ))?(?P<gap> ?){_UNIT}", partial(_measure, speller)
        ),
        Rule(
            rf"(?P<number>{NUMBER}) (?P<scale>(?:Mio|Mrd|mln|mld|Mds?)\b\.?)",
            lambda found: _scaled(speller, found["number"], found["scale"], ""),
        ),
        Rule(rf"(?<=\0) ?{_UNIT}", partial(_after_fraction, speller), prefilter="/"),
        Rule(r"(?<=\0) ?/ ?([^\W\d]+(?:\^?[23])?)(?!\w)", partial(_rate, speller), prefilter="/"),
        Rule(r"[€$£]", lambda found: speller.currency(_CURRENCIES[found[0]], "2"), prefilter="[€$£]"),
    ]
