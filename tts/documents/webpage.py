"""Parses HTML into blocks, for a saved web page, a book in one HTML file, or a page of an EPUB."""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser, LexborNode

from tts.documents.blocks import ParsedDocument, end_cell
from tts.documents.document import Matter, OmissionFilter
from tts.documents.formulas import format_alt_text, formula, is_tex
from tts.documents.limits import MAX_UNPACKED_BYTES, TOO_MUCH_MARKUP
from tts.documents.main_content import OmittedElements, find_omitted_elements
from tts.documents.superscripts import flatten_superscripts, wrap_subscript, wrap_superscript
from tts.documents.symbols import decode_symbol_font
from tts.files import read_bytes
from tts.text.encoding import decode_text
from tts.text.scan.elements import ROLES
from tts.text.scan.pictographs import CHECKED_BOX, EMPTY_BOX

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_MARKS = {"heading": "# ", "item": "- "}
_MARKERS = {name: _MARKS[role] for name, role in ROLES.items() if role in _MARKS and name != "option"}
_PARAGRAPHS = (name for name, role in ROLES.items() if role == "paragraph")
_BLOCKS = frozenset((*_MARKERS, *_PARAGRAPHS, "nav", "hgroup", "option", "text"))


def read_webpage(path: Path, omissions: OmissionFilter, encoding: str | None) -> ParsedDocument:
    tree = parse_html(read_bytes(path, MAX_UNPACKED_BYTES, TOO_MUCH_MARKUP), encoding)
    tab = tree.css_first("head > title")
    parsed = ParsedDocument(
        author=_meta(tree, "author", "dc.creator", "citation_author"),
        language=(tree.root and tree.root.attributes.get("lang")) or "",
        date=_meta(tree, "article:published_time", "date", "dcterms.created")[:10],
    )
    if body := tree.body:
        BlockWriter(parsed, omissions, find_omitted_elements(tree, body, set(), is_web_page=True)).write(body)
    headlines = [entry.title for entry in parsed.entries if entry.level == 1]
    declared = _meta(tree, "dc.title", "og:title") or (tab.text() if tab else "")
    parsed.title = headlines[0] if len(headlines) == 1 else declared  # a tab's title has the site's name too
    return parsed


def _meta(tree: LexborHTMLParser, *names: str) -> str:
    found = (tree.css_first(f'meta[name="{name}" i], meta[property="{name}"]') for name in names)
    return next((node.attributes.get("content") or "" for node in found if node), "")


_MATTERS: dict[str, Matter] = {"frontmatter": "front", "bodymatter": "body", "backmatter": "back"}
_MATTERS |= dict.fromkeys(("cover", "titlepage", "halftitlepage", "copyright-page", "dedication", "colophon"), "front")
_CHARSET = rb"""(?is)\s*<.*?(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?(?!utf|unicode|us-ascii)(\w[\w-]*)"""
_MARKUP = r"""(<!--|<[^<>]*+>|<[A-Za-z](?=[^<>]*?=\s*+["'])[^>]*+>)|<"""  # A quoted value may contain `<`.
_SELF_CLOSED = r"""<(?!br\b)([A-Za-z][\w:-]*+)(|\s[^<>]*?(?<=[\s"']))/>"""
MAX_FORMULA_DEPTH = 100
MAX_NOTE_MARK_CHARS = 30


def parse_html(data: bytes, encoding: str | None = None) -> LexborHTMLParser:
    """Parse a page in `encoding`, or else in the charset that it declares, or else in the detected one."""
    declared = None if encoding else re.match(_CHARSET, data[:1024])
    # A page that was saved again as UTF-8 keeps its old declaration. Lexbor knows the web's names for charsets.
    if declared and data.decode(errors="replace").encode() != data:
        data = LexborHTMLParser(b"<meta charset=" + declared[1] + b">" + data, encoding=True).raw_html
        encoding = "utf-8"
    page = _escape_unfinished_markup(decode_text(data, encoding))
    # An HTML parser treats XHTML's <title/> as a start tag.
    return LexborHTMLParser(re.sub(_SELF_CLOSED, r"<\1\2></\1>", page))


def _escape_unfinished_markup(page: str) -> str:
    """Escape each `<` that starts no complete tag or comment. The parser would hide the text after it."""
    end = page.rfind(">") + 1
    page = re.sub(_MARKUP, lambda found: found[1] or "&lt;", page[:end]) + page[end:].replace("<", "&lt;")
    closed = max(0, page.rfind("-->") - 3)  # `<!-->` does not close itself
    return page[:closed] + page[closed:].replace("<!--", "&lt;!--")


class BlockWriter:
    """Converts one HTML page to blocks, and appends them to a `ParsedDocument`.

    After `write`, `anchors` has the block index of each element whose id is in `anchor_ids`.
    """

    def __init__(
        self,
        parsed: ParsedDocument,
        omissions: OmissionFilter,
        omitted: OmittedElements,
        anchor_ids: Collection[str] = (),
    ) -> None:
        self._parsed, self._omissions, self._omitted, self._anchor_ids = parsed, omissions, omitted, anchor_ids
        self.anchors: dict[str, int] = {}
        self._parts: list[str] = []
        self._marker, self._level = "", 0
        self._lists: list[int | None] = []  # The next number of each open list, or None for a bulleted list.
        self._matters: list[tuple[int, Matter]] = []
        self._drop_capital = ""  # The letter of a drop-capital image, until the rest of its word arrives.
        self._preformatted = 0

    def write(self, body: LexborNode) -> None:
        stack = [(body, True)]  # Malformed pages nest too deeply for recursion.
        while stack:
            node, entering = stack.pop()
            if not entering:
                self._leave(node)
            elif self._enter(node):
                stack.append((node, False))
                stack += [(child, True) for child in reversed(list(node.iter(include_text=True)))]
        self._end_block()

    def _enter(self, node: LexborNode) -> bool:
        """Handle the start of a node, and return True if its children should be visited."""
        tag, kind = node.tag or "", self._omitted.get(node.mem_id)
        if kind and self._omissions.omit(kind, node.text(separator=" ")):
            self._skip(node)
        elif node.is_text_node:
            self._add_text(decode_symbol_font(node.text_content or "", _font_of(node.parent)))
        elif node.is_element_node:
            if tag in _BLOCKS:
                self._start_block(node, tag)
            self._record_anchor(node)
            if kind:
                self._parts.append(" ")
            return self._enter_inline(node, tag, bool(kind))
        return False

    def _enter_inline(self, node: LexborNode, tag: str, is_kept_omission: bool) -> bool:
        if tag in ("sup", "sub") and not is_kept_omission and not node.css_first("math, img"):
            self._add_sub_or_superscript(node)
            return False
        if tag == "math":
            self._parts.append(_formula(node))
        elif tag == "img":
            self._add_picture(node)
        elif tag == "input" and (node.attributes.get("type") or "").lower() in ("checkbox", "radio"):
            self._parts.append(f" {CHECKED_BOX if 'checked' in node.attributes else EMPTY_BOX} ")
        elif tag in ("td", "th"):
            self._end_cell()
        elif tag == "br" or (tag == "tspan" and not {"x", "y", "dy"}.isdisjoint(node.attributes)):
            self._parts.append(" ")
        return tag != "math"

    def _leave(self, node: LexborNode) -> None:
        if node.tag in _BLOCKS:
            self._end_block()
            self._marker, self._level = "", 0
            self._preformatted -= node.tag == "pre"
            if node.tag in ("ol", "ul"):
                self._lists.pop()
            if self._matters and self._matters[-1][0] == node.mem_id:
                self._matters.pop()
        elif node.mem_id in self._omitted:
            self._parts.append(" ")

    def _skip(self, node: LexborNode) -> None:
        """Skip an omitted element, but keep the block boundary and the link targets that it has."""
        if node.tag in _BLOCKS:
            self._end_block()
        elif (after := node.next) and self._omitted[node.mem_id] == "footnotes" and after.text()[:1].isalnum():
            self._parts.append(" ")
        for inner in node.traverse() if self._anchor_ids and node.is_element_node else ():
            self._record_anchor(inner)

    def _record_anchor(self, node: LexborNode) -> None:
        if self._anchor_ids and node.is_element_node:
            for name in (node.id, node.attributes.get("name")):
                if name and name in self._anchor_ids:
                    is_at_end = not self._level and len(self._block_tail()) > 20 and not (node.text() or node.next)
                    self.anchors.setdefault(name, len(self._parsed.blocks) + is_at_end)

    def _start_block(self, node: LexborNode, tag: str) -> None:
        self._end_block()
        attributes = node.attributes
        if tag in _MARKERS:
            self._marker, self._level = _MARKERS[tag], _HEADINGS.get(tag, 0)
        if tag == "li" and self._lists and (number := self._lists[-1]) is not None:
            self._marker, self._lists[-1] = f"{number}. ", number + 1
        elif tag in ("ol", "ul"):
            start = attributes.get("start") or ""
            self._lists.append(None if tag == "ul" else int(start) if re.fullmatch(r"\d{1,3}", start) else 1)
        self._preformatted += tag == "pre"
        if declared := [_MATTERS[word] for word in (attributes.get("epub:type") or "").split() if word in _MATTERS]:
            self._matters.append((node.mem_id, declared[0]))

    def _add_text(self, text: str) -> None:
        if self._drop_capital and text.strip():
            # Beside the paragraph, the picture may repeat a letter that the style sheet hides.
            if not self._block_tail() and text.lstrip().casefold().startswith(self._drop_capital.casefold()):
                self._drop_capital = ""
            text = self._drop_capital + (text if text[1:2].strip() else text.lstrip()).lstrip("\n")
            self._drop_capital = ""
        first, *others = re.split(r"\n[ \t]*\n", text) if self._preformatted else (text,)
        self._parts.append(first)
        for paragraph in others:
            self._end_block()
            self._parts.append(paragraph)

    def _add_sub_or_superscript(self, node: LexborNode) -> None:
        """Add the text of a <sup> or <sub> element."""
        text, after = node.text(), node.next
        if node.tag == "sub":
            self._parts.append(wrap_subscript(text))
        elif _is_note_link(node):
            is_glued = bool(after and after.text()[:1].isalnum())
            self._parts.append(" " * is_glued if self._omissions.omit("footnotes", text) else f" {text} ")
        else:
            self._parts.append(wrap_superscript(text))
        for inner in node.traverse():
            self._record_anchor(inner)

    def _add_picture(self, node: LexborNode) -> None:
        """Add an image's alternative text as a drop capital, a formula, a heading or a description."""
        text = (node.attributes.get("alt") or "").strip()
        names = (
            f"{node.attributes.get('class')} {node.attributes.get('role')} {(node.attributes.get('src') or '')[:200]}"
        )
        if re.fullmatch(r"[\"“‘'«¿¡]?[^\W\d_a-z]", text) and not self._block_tail().strip(" \n\"“‘'«"):
            self._drop_capital = text
        elif text and (re.search(r"(?i)math|formula|equation|latex|\btex\b", names) or re.search(r"\\[a-z]|=", text)):
            self._parts.append(f" {format_alt_text(text)} ")
        elif self._level and node.parent and not node.parent.text().strip() and not self._block_tail().strip():
            self._parts.append(f" {text} ")  # The whole heading is an image.
        else:
            self._parts.append(" " if self._omissions.omit("pictures", text) else f" {text} ")

    def _block_tail(self) -> str:
        """Return the last characters of the current block."""
        return "".join(part[-40:] for part in self._parts[-8:]).lstrip()

    def _end_cell(self) -> None:
        while self._parts and not self._parts[-1].strip():
            self._parts.pop()
        if self._parts:
            self._parts[-1] = end_cell(self._parts[-1].rstrip())

    def _end_block(self) -> None:
        text = flatten_superscripts(" ".join("".join(self._parts).split()), self._omissions)
        matter = self._matters[-1][1] if self._matters else None
        self._parts.clear()
        if text.strip():
            if self._level:
                self._parsed.add_heading(text, self._level, matter)
            else:
                self._parsed.add(
                    text.rstrip().removesuffix(",") if self._marker == "- " else text, self._marker, matter
                )
            self._marker, self._level = "", 0


def _font_of(element: LexborNode | None) -> str:
    """Return the first font that the element itself names, as in pages that Word exports."""
    if not element or element.tag not in ("font", "span"):
        return ""
    styled = re.search(r"(?i)(?<![\w-])font-family:([^;]*)", element.attributes.get("style") or "")
    return (styled[1] if styled else element.attributes.get("face") or "").partition(",")[0].strip("\"' \n")


def _is_note_link(superscript: LexborNode) -> bool:
    """Return True if the superscript is a short link of its own, and not an exponent within a link's text."""
    parent, text = superscript.parent, superscript.text().strip()
    is_short_link = parent and parent.tag == "a" and len(list(islice(parent.iter(), 4))) < 4
    is_whole_link = parent and is_short_link and parent.text().strip(" \n[]()") == text.strip("[]()")
    return len(text) <= MAX_NOTE_MARK_CHARS and bool(is_whole_link or superscript.css_first("a[href*='#']"))


def _formula(math: LexborNode) -> str:
    def node_text(node: LexborNode, depth: int) -> str:
        children = [child for child in node.iter() if child.is_element_node]
        if not children or depth > MAX_FORMULA_DEPTH:
            return formula(node.tag or "", [node.text()])
        return formula((node.tag or "").rpartition(":")[2], [node_text(child, depth + 1) for child in children])

    alt_text = math.attributes.get("alttext") or ""
    if alt_text and not is_tex(alt_text) and alt_text.lower() not in ("math", "alternative text not available"):
        return f" {alt_text} "
    return f" {node_text(math, 0) or format_alt_text(alt_text)} "
