"""URLs, e-mail addresses, file names and paths."""

import re
from functools import partial

from tts.text.normalize.addresses import address_rules, spelled_address
from tts.text.normalize.english.spelling import cardinal, digits
from tts.text.normalize.rules import Rule, RuleMatch
from tts.text.patterns import word_map

_MARKS = word_map(
    ". dot, / slash, @ at, _ underscore, - dash, + plus, : colon, ? question mark, = equals, & and, # hash, "
    "% percent, ~ tilde, \\ backslash"
)
_SPELLED = frozenset({"www", "io", "ai", "uk", "eu", "edu", "us", "ca", "au", "api", "faq"})


def _piece(piece: str) -> str:
    if piece.isdecimal():
        return cardinal(piece) if len(piece) <= 2 else digits(piece)
    if piece.lower() in _SPELLED:
        return " ".join(piece.upper()) if "a" not in piece.lower() else piece.upper()
    return piece if piece.isalpha() else _MARKS.get(piece, "")


def _hashtag(found: RuleMatch) -> str:
    return "hashtag " + re.sub(r"(?<=[a-z])(?=[A-Z])", " ", found[1])


RULES = (
    *address_rules(_piece),
    Rule(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?(?!\.?\d)", partial(spelled_address, _piece)),
    Rule(r"(?<![\w&\0])#([A-Za-z]{2,})", _hashtag, prefilter="#"),
)
