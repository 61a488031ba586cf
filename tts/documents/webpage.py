"""Turns an HTML page into Markdown that keeps only its structure."""

import re
from pathlib import Path

from tts.documents.plain import read_plain
from tts.errors import InputError
from tts.text.scan.elements import Element, Parser

_VOID = frozenset({"br", "hr", "img", "input", "link", "meta", "source", "wbr", "col", "area", "base", "embed"})
_UNSPOKEN_ROLES = frozenset({"navigation", "doc-toc", "toc", "doc-pagebreak", "pagebreak", "doc-noteref", "noteref"})
_MARKUP = r"""(<!--|<[^<>]*+>|<[A-Za-z](?=[^<>]*?=\s*+["'])[^>]*+>)|<"""  # a quoted value may hold a `<`
_INLINE_SYNTAX = r"[\\`*\[|]|~~|(?<![^\W_])_|_(?![^\W_])|<(?=[^\s\d])|&(?=#?\w+;)"
_LINE_SYNTAX = r"^(\d{1,3}(?=[.)] )|(?=[#>+=-]))"


def read_webpage(path: Path) -> str:
    return html_text(read_plain(path))


def html_text(page: str) -> str:
    parser = _Page()
    try:
        # Not `close`, which searches to the end again from every opener that is left. The last tag flushes the text.
        parser.feed(_without_unfinished_markup(page) + "<br>")
    except AssertionError as error:  # the parser's way of refusing a malformed declaration
        raise InputError("The HTML is damaged. Open it in a browser and save it again.") from error
    return parser.text()


def _without_unfinished_markup(page: str) -> str:
    """A `<` that opens nothing is text, where the parser would let it hide what follows."""
    end = page.rfind(">") + 1
    page = re.sub(_MARKUP, lambda found: found[1] or "&lt;", page[:end]) + page[end:].replace("<", "&lt;")
    closed = max(0, page.rfind("-->") - 3)  # `<!-->` does not close itself
    return page[:closed] + page[closed:].replace("<!--", "&lt;!--")


class _Page(Parser):
    def __init__(self) -> None:
        super().__init__(self._act_on)
        self._blocks: list[str] = []
        self._parts: list[str] = []
        self._marker = ""
        self._lists: list[int | None] = []  # the next number of each open list; None for bullets
        self._hidden = ""  # the element whose content is being skipped
        self._hidden_depth = 0

    def text(self) -> str:
        self._end_block()
        return "\n\n".join(self._blocks)

    def _act_on(self, element: Element) -> None:
        name, role = element.name, element.role
        if self._hidden_depth:
            self._hidden_depth += (name == self._hidden) * (1 if element.opening else -1)
        elif element.opening and name not in _VOID and _is_unspoken(element):
            self._hidden, self._hidden_depth = name, 1
        elif element.opening and name == "br":
            self._parts.append(" ")
        elif element.opening and role == "cell":
            self._end_cell()
        elif role in ("heading", "item", "paragraph"):
            self._end_block()
            if not element.opening:
                self._marker = ""
            elif role != "paragraph":
                self._marker = "# " if role == "heading" else self._item_marker(name)
            if name in ("ol", "ul") and element.opening:
                start = element.attributes.get("start") or ""
                self._lists.append(None if name == "ul" else int(start) if re.fullmatch(r"\d{1,3}", start) else 1)
            elif name in ("ol", "ul"):
                del self._lists[-1:]

    def handle_data(self, data: str) -> None:
        if not self._hidden_depth and (self._parts or not data.isspace()):
            self._parts.append(data)

    def _item_marker(self, tag: str) -> str:
        if tag != "li" or not self._lists or (number := self._lists[-1]) is None:
            return "- "
        self._lists[-1] = number + 1
        return f"{number}. "

    def _end_cell(self) -> None:
        while self._parts and self._parts[-1].isspace():
            self._parts.pop()
        if self._parts:
            last = self._parts[-1].rstrip()
            self._parts[-1] = last + (" " if last[-1] in ".,;:!?" else ", ")

    def _end_block(self) -> None:
        if text := " ".join("".join(self._parts).split()):
            text = re.sub(_INLINE_SYNTAX, lambda found: "".join(f"\\{mark}" for mark in found[0]), text)
            self._blocks.append(self._marker + re.sub(_LINE_SYNTAX, r"\1\\", text))
            self._marker = ""
        self._parts.clear()


def _is_unspoken(element: Element) -> bool:
    attributes = element.attributes
    if element.name in ("p", "li", "dt", "dd", "tr", "td", "th", "option"):
        return False  # these may have no end tag, and would hide the rest of the page
    roles = f"{attributes.get('role')} {attributes.get('epub:type')}".split()
    style = (attributes.get("style") or "").replace(" ", "")
    hidden = "hidden" in attributes or "display:none" in style
    return element.role == "unspoken" or hidden or not _UNSPOKEN_ROLES.isdisjoint(roles)
