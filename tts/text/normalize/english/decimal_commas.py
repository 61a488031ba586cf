"""Amounts that English text writes in the continental way, such as "3,20 €" and "1,5 kg"."""

import re

from tts.text.normalize.english import measures, money
from tts.text.normalize.rules import Rule, RuleMatch, apply_rules

_NUMBER = r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d\d?(?![\d]|[.,]\d)"
_UNIT = r"(?:[€%]|°C|(?:EUR|CHF|[kcm]?m|[km]?g|[cm]l|kWh?)\b)"


def _with_decimal_point(found: RuleMatch) -> str:
    written = re.sub(r"[.,]", lambda mark: "." if mark[0] == "," else ",", found[0])
    return apply_rules((*money.RULES, *measures.RULES), written)


RULES = (Rule(rf"(?:€|\bEUR|\bCHF) ?{_NUMBER}|{_NUMBER} ?{_UNIT}", _with_decimal_point, prefilter=r"\d,\d"),)
