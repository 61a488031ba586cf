"""Turns an HTML page into Markdown that keeps only its structure."""

import re
from html.parser import HTMLParser
from pathlib import Path

from tts.documents.plain import read_plain
from tts.errors import InputError
from tts.text.scan import elements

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
    closed = page.rfind("-->") + 1
    return page[:closed] + page[closed:].replace("<!--", "&lt;!--")


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[str] = []
        self._parts: list[str] = []
        self._marker = ""
        self._lists: list[int | None] = []  # the next number of each open list; None for bullets
        self._hidden = ""  # the element whose content is being skipped
        self._hidden_depth = 0

    def text(self) -> str:
        self._end_block()
        return "\n\n".join(self._blocks)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if self._hidden:
            self._hidden_depth += tag == self._hidden
        elif tag not in _VOID and _is_unspoken(tag, attributes):
            self._hidden, self._hidden_depth = tag, 1
        elif tag == "br":
            self._parts.append(" ")
        elif tag in elements.CELLS:
            self._end_cell()
        elif tag in elements.HEADINGS or tag in elements.ITEMS:
            self._end_block()
            self._marker = "# " if tag in elements.HEADINGS else self._item_marker(tag)
        elif tag in elements.PARAGRAPHS:
            self._end_block()
            if tag in ("ol", "ul"):
                start = attributes.get("start") or ""
                self._lists.append(None if tag == "ul" else int(start) if re.fullmatch(r"\d{1,3}", start) else 1)

    def handle_endtag(self, tag: str) -> None:
        if self._hidden:
            self._hidden_depth -= tag == self._hidden
            if not self._hidden_depth:
                self._hidden = ""
        elif tag in elements.HEADINGS or tag in elements.ITEMS or tag in elements.PARAGRAPHS:
            self._end_block()
            self._marker = ""
            if tag in ("ol", "ul") and self._lists:
                self._lists.pop()

    def handle_data(self, data: str) -> None:
        if not self._hidden and (self._parts or not data.isspace()):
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


def _is_unspoken(tag: str, attributes: dict[str, str | None]) -> bool:
    if tag in elements.UNSPOKEN:
        return True
    if tag in ("p", "li", "dt", "dd", "tr", "td", "th", "option"):
        return False  # these may have no end tag, and would hide the rest of the page
    roles = f"{attributes.get('role')} {attributes.get('epub:type')}".split()
    style = (attributes.get("style") or "").replace(" ", "")
    return "hidden" in attributes or "display:none" in style or not _UNSPOKEN_ROLES.isdisjoint(roles)
