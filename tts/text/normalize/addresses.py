"""Finds URLs, e-mail addresses, file names and paths, and spells them out in any language."""

import re
from collections.abc import Callable, Collection, Mapping

from tts.text.normalize.rules import Rule, RuleMatch

_ENDINGS = (
    "com|org|net|edu|gov|mil|int|io|ai|co|dev|app|info|biz|tv|fm|ly|gg|xyz|uk|ca|au|de|fr|es|nl|eu|jp|cn|ru|ch|nz|ie|"
    "store|shop|site|cloud|news|wiki|page|test|se|dk|fi|pl|za|mx|kr|"
    "br|tech|blog|online|example|local|txt|md|pdf|docx?|xlsx?|pptx?|csv|json|ya?ml|toml|xml|html?|css|js|ts|py|rs|sh|"
    "cpp|java|exe|zip|tar|gz|png|jpe?g|gif|svg|mp[34]|wav|log|ini|cfg|conf|env|epub|php"
)
_PATH = r"(?:[/?#][^\s<>\"\0]*[\w/]|/)?"
_HOST = r"[\w-]{1,63}(?:\.[\w-]{1,63})*(?::\d{1,5})?"


def address_reader(
    cardinal: Callable[[str], str], digits: Callable[[str], str], words: Mapping[str, str]
) -> Callable[[RuleMatch], str]:
    """Return a function that spells out a matched address in one language.

    Args:
        cardinal: Gives the words for a number of one or two digits.
        digits: Gives the words for a longer number.
        words: The words for marks, and for the lower-case runs of letters that are not read as they are written.
    """

    def say_piece(piece: str) -> str:
        if piece.isdecimal():
            return cardinal(piece) if len(piece) <= 2 else digits(piece)
        return words.get(piece.lower(), piece if piece.isalpha() else "")

    def say_address(found: RuleMatch) -> str:
        address = re.sub(r"(?i)^(?:https?://|mailto:)", "", found[0]).rstrip("/")
        return " ".join(filter(None, map(say_piece, re.findall(r"[^\W\d_]+|\d+|.", address))))

    return say_address


def address_rules(address: Callable[[RuleMatch], str], word_endings: Collection[str] = ()) -> tuple[Rule, ...]:
    """Return the rules for one language.

    Args:
        address: The language's `address_reader`.
        word_endings: What follows a dot within ordinary words of this language, and so does not show an address.
    """
    endings = "|".join(ending for ending in _ENDINGS.split("|") if ending not in word_endings)
    return (
        Rule(rf"(?i)\b(?:(?:https?|ftp)://|www\.){_HOST}{_PATH}", address, prefilter=r"://|(?i:www\.)"),
        Rule(r"(?<![\w.+-])(?:mailto:)?\w[\w.+-]*@[\w-]+(?:\.[\w-]+)+", address, prefilter="@"),
        Rule(
            rf"(?<![\w.-])(?:[A-Z]:\\|~?/)?(?:[\w-]+[/\\])*(?:[\w-]+\.)+(?:{endings}|COM|ORG|NET)\b(?::\d{{1,5}})?{_PATH}",
            address,
            prefilter=r"\w\.\w\w",
        ),
        Rule(r"(?<![\w\0/€$£%])(?:[A-Z]:\\|~/|/(?=[\w.-]+/))[\w./\\-]*\w", address, prefilter=r"[/\\]"),
    )
