"""Verbalizes amounts of money in English, and amounts that are written with a decimal comma."""

import re

from tts.text.normalize.english import measures
from tts.text.normalize.english.context import describes_noun, is_near
from tts.text.normalize.english.spelling import NUMBER, cardinal, counted, plural
from tts.text.normalize.rules import Rule, RuleMatch, any_of, apply_rules
from tts.text.patterns import word_map

_SIGNS = word_map(
    "$ dollar, £ pound, € euro, ¥ yen, ₹ rupee, ₩ won, ₽ ruble, ₿ bitcoin, ₺ lira, ₪ shekel, ₦ naira, ₱ peso, "
    "₴ hryvnia, ₫ dong, ฿ baht, ₸ tenge, "
    "US$ US dollar, C$ Canadian dollar, CA$ Canadian dollar, A$ Australian dollar, AU$ Australian dollar, "
    "NZ$ New Zealand dollar, HK$ Hong Kong dollar, S$ Singapore dollar, R$ real, Rs rupee, Rs. rupee"
)
_CODES = word_map(
    "USD US dollar, EUR euro, GBP pound, JPY yen, INR rupee, CAD Canadian dollar, AUD Australian dollar, "
    "NZD New Zealand dollar, CHF Swiss franc, CNY yuan, RMB yuan, KRW won, MXN peso, BTC bitcoin"
)
_NAMES = _SIGNS | _CODES
_SMALL_COINS = word_map("dollar cent, euro cent, pound penny")
_SCALES = word_map("k thousand, m million, mm million, mn million, b billion, bn billion, t trillion, tn trillion")
_SCALE = r"(?i:[ -]?(?:thousand|[mb]illion|trillion|lakh|crore|[mbt]n)\b|(?:k|mm?|b|t)\b)"
_AMOUNT = (
    rf"(?P<low>{NUMBER})(?:(?P<low_scale>{_SCALE})?(?:[-–]| to (?=[\d.]+{_SCALE})|"
    rf"(?:[-–]| to )[$£€](?=[\d.]+{_SCALE}))(?P<high>{NUMBER}))?(?P<scale>{_SCALE})?"
)

_DECIMAL_COMMA = r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d\d?(?![\d]|[.,]\d)"
_CONTINENTAL_UNIT = r"(?:[€%]|°C|(?:EUR|CHF|[kcm]?m|[km]?g|[cm]l|kWh?)\b)"


def _scaled(number: str, scale: str) -> str:
    scale = scale.strip(" -").lower()
    return f"{cardinal(number)} {_SCALES.get(scale, scale)}".strip()


def _exact(number: str, name: str, names: str) -> str:
    """Read an amount in major and minor units, such as "two dollars and five cents"."""
    whole, _, cents = number.partition(".")
    coin = _SMALL_COINS.get(name.split()[-1])
    if not coin or len(cents) != 2:
        return f"{cardinal(number)} {name if number == '1' else names}"
    large = f"{cardinal(whole or '0')} {name if whole == '1' else names}"
    if cents == "00":
        return large
    small = f"{cardinal(int(cents))} {coin if cents == '01' else plural(coin)}"
    return f"{large} and {small}" if whole.strip("0") else small


def _amount(found: RuleMatch) -> str:
    groups = found.match.groupdict()
    name = _NAMES[groups.get("code") or found["sign"]]
    names = name if describes_noun(found) else plural(name)
    if found["high"]:
        words = f"{_scaled(found['low'], found['low_scale'])} to {_scaled(found['high'], found['scale'])} {names}"
    elif found["scale"]:
        words = f"{_scaled(found['low'], found['scale'])} {names}"
    else:
        words = _exact(found["low"], name, names)
    return f"minus {words}" if groups.get("minus") else words


def _coins(found: RuleMatch) -> str:
    return counted(found[1], "cent" if found[2] == "¢" else "penny")


def _old_sterling(found: RuleMatch) -> str | None:
    """Read a pre-decimal British price, such as "£2 3s. 6d."."""
    amounts = {"pound": found["pounds"], "shilling": found["shillings"], "penny": found["pence"]}
    parts = [counted(number, unit) for unit, number in amounts.items() if number]
    is_price = found[0].endswith(".") and is_near(found, "cost|price|paid|pay|sold|worth|wage|fare|rent|shilling|£")
    if not (is_price or len(parts) > 1):
        return None
    *first, last = parts
    return f"{' '.join(first)} and {last}" if first else last


def _with_decimal_point(found: RuleMatch) -> str:
    """Read an amount such as "3,20 €" or "1,5 kg" by rewriting it in English notation."""
    written = re.sub(r"[.,]", lambda mark: "." if mark[0] == "," else ",", found[0])
    return apply_rules((*_CURRENCY_RULES, *measures.RULES), written)


_CURRENCY_RULES = (
    Rule(
        r"(?<![\w.])(?:£(?P<pounds>\d[\d,]*)[.,]? )?(?=\d\d?[sd]\b)"
        r"(?:(?P<shillings>1?\d)s\b\.?(?: (?=\d\d?d\b))?)?(?:(?P<pence>1?\d)d\b\.?)?(?<=[sd.])",
        _old_sterling,
    ),
    Rule(
        rf"(?<![A-Za-z\d])(?P<sign>{any_of(_NAMES)}) ?(?P<minus>-)?{_AMOUNT}"
        rf"(?: (?P<code>{any_of(_CODES)})\b| dollars?\b)?",
        _amount,
    ),
    Rule(rf"{_AMOUNT} ?(?P<sign>[$£€¥₹₽]|{any_of(_CODES)}\b)", _amount),
    Rule(r"(?<![\w.])(\d\d?)(¢|p\b)", _coins),
)
_CONTINENTAL_AMOUNT = rf"(?:€|\bEUR|\bCHF) ?{_DECIMAL_COMMA}|{_DECIMAL_COMMA} ?{_CONTINENTAL_UNIT}"
RULES = (Rule(_CONTINENTAL_AMOUNT, _with_decimal_point, prefilter=r"\d,\d"), *_CURRENCY_RULES)
