"""Finds URLs, e-mail addresses, file names and paths, and spells them out in any language."""

import re
from collections.abc import Callable, Collection
from functools import partial

from tts.text.normalize.rules import Rule, RuleMatch

_ENDINGS = (
    "com|org|net|edu|gov|mil|int|io|ai|co|dev|app|info|biz|tv|fm|ly|gg|xyz|uk|ca|au|de|fr|es|nl|eu|jp|cn|ru|ch|nz|ie|"
    "store|shop|site|cloud|news|wiki|page|test|se|dk|fi|pl|za|mx|kr|"
    "br|tech|blog|online|example|local|txt|md|pdf|docx?|xlsx?|pptx?|csv|json|ya?ml|toml|xml|html?|css|js|ts|py|rs|sh|"
    "cpp|java|exe|zip|tar|gz|png|jpe?g|gif|svg|mp[34]|wav|log|ini|cfg|conf|env|epub|php"
)
_PATH = r"(?:[/?#][^\s<>\"\0]*[\w/]|/)?"
_HOST = r"[\w-]{1,63}(?:\.[\w-]{1,63})*(?::\d{1,5})?"


def spelled_address(say_piece: Callable[[str], str], found: RuleMatch) -> str:
    address = re.sub(r"(?i)^(?:https?://|mailto:)", "", found[0]).rstrip("/")
    return " ".join(filter(None, map(say_piece, re.findall(r"[^\W\d_]+|\d+|.", address))))


def address_rules(say_piece: Callable[[str], str], word_endings: Collection[str] = ()) -> tuple[Rule, ...]:
    """Return the rules for one language.

    Args:
        say_piece: Gives the words for a run of letters, a run of digits, or a single mark.
        word_endings: What follows a dot within ordinary words of this language, and so does not show an address.
    """
    endings = "|".join(ending for ending in _ENDINGS.split("|") if ending not in word_endings)
    address = partial(spelled_address, say_piece)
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
