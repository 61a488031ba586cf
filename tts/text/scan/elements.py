"""The one parser of HTML, and what its elements mean for speech."""

from collections.abc import Callable
from dataclasses import dataclass
from html.parser import HTMLParser

_NAMES = {
    "heading": "h1 h2 h3 h4 h5 h6 caption summary",
    "item": "li dt dd tr option",
    "cell": "td th",
    "paragraph": "p div section article main aside header footer blockquote pre ul ol dl table figure figcaption hr "
    "address details form fieldset center body html",
    "unspoken": "script style title nav template noscript svg iframe rt rp select",
    "inline": "a abbr b bdi bdo big br button cite code col colgroup del dfn em font head i img input ins kbd label "
    "link mark meta picture q ruby s samp small source span speak strike strong sub sup tbody tfoot thead time tt u "
    "var wbr",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


@dataclass(frozen=True)
class Element:
    """A start or an end tag. `<br/>` is one of each."""

    name: str
    role: str | None  # a key of `_NAMES`
    opening: bool
    attributes: dict[str, str | None]


class Parser(HTMLParser):
    def __init__(self, on_element: Callable[[Element], None]) -> None:
        super().__init__()
        self._on_element = on_element

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._on_element(Element(tag, _ROLES.get(tag), True, dict(attrs)))

    def handle_endtag(self, tag: str) -> None:
        self._on_element(Element(tag, _ROLES.get(tag), False, {}))
