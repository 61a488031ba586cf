"""URLs, e-mail addresses, file names and paths."""

import re

from tts.text.normalize.english.spelling import cardinal, digits
from tts.text.normalize.rules import Found, Rule
from tts.text.patterns import table

_MARKS = table(
    ". dot, / slash, @ at, _ underscore, - dash, + plus, : colon, ? question mark, = equals, & and, # hash, "
    "% percent, ~ tilde, \\ backslash"
)
_ENDINGS = (
    "com|org|net|edu|gov|mil|int|io|ai|co|dev|app|info|biz|tv|fm|ly|gg|xyz|uk|ca|au|de|fr|es|nl|eu|jp|cn|ru|ch|nz|ie|"
    "store|shop|site|cloud|news|wiki|page|test|se|dk|fi|pl|za|mx|kr|"
    "br|tech|blog|online|example|local|txt|md|pdf|docx?|xlsx?|pptx?|csv|json|ya?ml|toml|xml|html?|css|js|ts|py|rs|sh|"
    "cpp|java|exe|zip|tar|gz|png|jpe?g|gif|svg|mp[34]|wav|log|ini|cfg|conf|env|epub|php"
)
_PATH = r"(?:[/?#][^\s<>\"\0]*[\w/]|/)?"
_HOST = r"[\w-]{1,63}(?:\.[\w-]{1,63})*(?::\d{1,5})?"
_SPELLED = frozenset({"www", "io", "ai", "uk", "eu", "edu", "us", "ca", "au", "api", "faq"})


def _address(found: Found) -> str:
    address = re.sub(r"(?i)^(?:https?://|mailto:)", "", found[0]).rstrip("/")
    return " ".join(filter(None, map(_piece, re.findall(r"[^\W\d_]+|\d+|.", address))))


def _piece(piece: str) -> str:
    if piece.isdecimal():
        return cardinal(piece) if len(piece) <= 2 else digits(piece)
    if piece.lower() in _SPELLED:
        return " ".join(piece.upper()) if "a" not in piece.lower() else piece.upper()
    return piece if piece.isalpha() else _MARKS.get(piece, "")


def _hashtag(found: Found) -> str:
    return "hashtag " + re.sub(r"(?<=[a-z])(?=[A-Z])", " ", found[1])


RULES = (
    Rule(rf"(?i)\b(?:(?:https?|ftp)://|www\.){_HOST}{_PATH}", _address, needs=r"://|(?i:www\.)"),
    Rule(r"(?<![\w.+-])(?:mailto:)?\w[\w.+-]*@[\w-]+(?:\.[\w-]+)+", _address, needs="@"),
    Rule(
        rf"(?<![\w.-])(?:[A-Z]:\\|~?/)?(?:[\w-]+[/\\])*(?:[\w-]+\.)+(?:{_ENDINGS}|COM|ORG|NET)\b(?::\d{{1,5}})?{_PATH}",
        _address,
        needs=r"\w\.\w\w",
    ),
    Rule(r"(?<![\w\0/])(?:[A-Z]:\\|~/|/(?=[\w.-]+/))[\w./\\-]*\w", _address, needs=r"[/\\]"),
    Rule(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?(?!\.?\d)", _address),
    Rule(r"(?<![\w&\0])#([A-Za-z]{2,})", _hashtag, needs="#"),
)
