"""Parses HTML and SSML tags, and classifies HTML elements by their effect on speech."""

import re
from dataclasses import dataclass

_ATTRIBUTE = r"""\s+(?:[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)|hidden|disabled|checked|async|defer|open)"""
ELEMENT = rf"</?[A-Za-z][\w:-]*(?:{_ATTRIBUTE})*\s*/?>"  # This only finds a tag. `parse_element` parses it.

_NAMES = {
    "heading": "h1 h2 h3 h4 h5 h6 caption summary",
    "item": "li dt dd tr option",
    "cell": "td th",
    "paragraph": "p div section article main aside header footer blockquote pre ul ol dl table figure figcaption hr "
    "address details form fieldset center body html",
    "unspoken": "script style title nav template noscript svg iframe rt rp select",
    # These may be inside a word.
    "inline": "abbr b bdi bdo big code em font i mark ruby small span strong tt u var wbr",
    "phrase": "a br button cite col colgroup del dfn head img input ins kbd label link meta picture q s samp source "
    "strike sub sup tbody tfoot thead time",
}
ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


@dataclass(frozen=True)
class Element:
    """A start tag, an end tag, or both, as `<br/>` is."""

    name: str
    opens: bool
    closes: bool
    attributes: dict[str, str]

    @property
    def role(self) -> str | None:
        """Return the element's key in `_NAMES`, or None if it is not an HTML element."""
        return ROLES.get(self.name)


def parse_element(tag: str) -> Element:
    """Parse a tag that matches `ELEMENT`."""
    is_end, name, listed, is_empty = re.findall(r"(?s)^<(/?)([\w:-]+)(.*?)(/?)>\Z", tag)[0]
    attributes = _attributes(listed) if listed.strip() and not is_end else {}
    return Element(name.lower(), not is_end, bool(is_end or is_empty), attributes)


def _attributes(listed: str) -> dict[str, str]:
    from selectolax.lexbor import LexborHTMLParser

    node = LexborHTMLParser(f"<p{listed}>").css("p")[0]  # Under its own name, a tag such as `<td>` would be dropped.
    return {name: value or "" for name, value in node.attributes.items()}
