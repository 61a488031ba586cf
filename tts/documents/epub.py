"""Parses an EPUB book: its pages in spine order, its table of contents and its cover."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from lxml import etree
from selectolax.lexbor import LexborNode

from tts.documents.blocks import ParsedDocument, TocEntry
from tts.documents.document import OmissionFilter
from tts.documents.limits import Archive, check_text_length, open_archive
from tts.documents.main_content import find_omitted_elements, hidden_classes, self_and_ancestors
from tts.documents.webpage import BlockWriter, parse_html
from tts.errors import InputError

_DAMAGED = "The EPUB file is damaged or incomplete. Download or export it again."
_ENCRYPTED = "The book is encrypted with DRM. Use a copy without DRM."

MAX_NAVIGATION_HEADING_WORDS = 30

Link = tuple[str, int, str, str]  # The title, nesting level, target page and target id.


def read_epub(path: Path, omissions: OmissionFilter, _encoding: str | None) -> ParsedDocument:
    with open_archive(path, _DAMAGED) as archive:
        book = _Package(archive)
        parsed = ParsedDocument(cover=book.cover())
        parsed.title, parsed.language, parsed.date = (book.field(name) for name in ("title", "language", "date"))
        parsed.date = parsed.date[:10]  # Drop the time of day.
        parsed.author = ", ".join(book.fields("creator"))
        links = list(book.links())
        anchors = _write_pages(book, parsed, omissions, links)
    listed = [
        TocEntry(title, level, anchors.get((page, id), anchors[page, ""]))
        for title, level, page, id in links
        if (page, "") in anchors
    ]
    if len(listed) > 1 or not parsed.entries:
        parsed.entries = listed
    if not parsed.entries:  # Without headings, each page is a chapter.
        starts = sorted({position for position in anchors.values() if position < len(parsed.blocks)})
        parsed.entries = [TocEntry(f"Section {number}", 1, start) for number, start in enumerate(starts, 1)]
    if (start := anchors.get(book.start(), 0)) < len(parsed.blocks) / 4:
        for block in parsed.blocks[:start]:
            block.matter = block.matter or "front"
    return parsed


def _write_pages(
    book: "_Package", parsed: ParsedDocument, omissions: OmissionFilter, links: list[Link]
) -> dict[tuple[str, str], int]:
    """Add every page's blocks, and return the block index of each page and link target, keyed by (page, id)."""
    pages = book.pages()
    hidden = set().union(*(hidden_classes(sheet) for sheet in book.stylesheets()))
    anchor_ids = {id for _, _, _, id in links} | {book.start()[1]}
    anchors, length = {}, 0
    for name, is_linear in pages:
        start = anchors[name, ""] = len(parsed.blocks)
        tree = parse_html(book.archive.read(name))
        if not (body := tree.body):
            continue
        is_navigation = name == book.navigation and _is_only_navigation(body)
        if is_navigation and omissions.omit("contents", body.text(separator=" ")):
            continue
        omitted = find_omitted_elements(tree, body, hidden, is_web_page=False)
        writer = BlockWriter(parsed, omissions, omitted, anchor_ids)
        writer.write(body)
        anchors |= {(name, id): min(position, len(parsed.blocks)) for id, position in writer.anchors.items()}
        for block in parsed.blocks[start:]:
            block.matter = block.matter or (None if is_linear else "front")
            length += len(block.text)
        check_text_length(length)
    return anchors


def _is_only_navigation(body: LexborNode) -> bool:
    """Return True if the navigation page has hardly any text besides its table of contents."""
    listed = sum(len(link.text().split()) for link in body.css("nav li > a, nav li > span"))
    return len(body.text(separator=" ").split()) - listed < MAX_NAVIGATION_HEADING_WORDS


class _Package:
    """The package document (OPF file) of an EPUB, with its metadata, manifest and spine."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._name = self._xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
        self._root = self._xml(self._name)
        self._items = {item.get("id"): item for item in self._root.iterfind(".//{*}item")}
        self.navigation = self._file_with("properties", "nav")

    def fields(self, name: str) -> list[str]:
        return [
            text for each in self._root.iterfind(f"{{*}}metadata//{{*}}{name}") if (text := (each.text or "").strip())
        ]

    def field(self, name: str) -> str:
        return next(iter(self.fields(name)), "")

    def pages(self) -> list[tuple[str, bool]]:
        """Return each page's file name, and whether the page is part of the linear reading order."""
        spine = [
            (self._text_file_of(each.attrib["idref"]), each.get("linear"))
            for each in self._root.iterfind(".//{*}itemref")
        ]
        pages = [(name, linear != "no") for name, linear in spine if name]
        if not spine:
            raise InputError(_DAMAGED)
        encrypted = set()
        if "META-INF/encryption.xml" in self.archive.names:  # This file also lists obfuscated fonts.
            encrypted = {unquote(each.get("URI", "")) for each in self._xml("META-INF/encryption.xml").iter("{*}*")}
        if any(name in encrypted or self.archive.is_encrypted(name) for name, _ in pages):
            raise InputError(_ENCRYPTED)
        self.archive.check_size([name for name, _ in pages])
        return pages

    def stylesheets(self) -> Iterator[str]:
        for item in self._items.values():
            if item.get("media-type") == "text/css" and (name := self._file(item)) in self.archive.names:
                yield self.archive.read(name).decode("latin-1")  # Only the ASCII characters matter.

    def cover(self) -> bytes | None:
        named = [self._items.get(meta.get("content")) for meta in self._root.iterfind(".//{*}meta[@name='cover']")]
        name = self._file_with("properties", "cover-image") or next(
            (self._file(each) for each in named if each is not None), ""
        )
        return self.archive.read(name) if name in self.archive.names else None

    def start(self) -> tuple[str, str]:
        """Return the page and id at which an EPUB 2 guide says that the body starts."""
        reference = self._root.find(".//{*}reference[@type='text']")
        return ("", "") if reference is None else _resolve_link(self._name, reference.get("href", ""))

    def links(self) -> Iterator[Link]:
        """Yield the table of contents from the EPUB 3 navigation page, or else from the EPUB 2 NCX file."""
        if self.navigation in self.archive.names:
            tree = parse_html(self.archive.read(self.navigation))
            lists = [nav for nav in tree.css("nav") if "toc" in (nav.attributes.get("epub:type") or "toc").split()]
            for item in lists[0].css("li") if lists else ():
                if (link := item.css_first("a[href]")) and (label := item.css_first("a, span")):
                    level = sum(node.tag == "li" for node in self_and_ancestors(item.parent))
                    yield label.text(), level, *_resolve_link(self.navigation, link.attributes["href"] or "")
        elif (name := self._file_with("media-type", "application/x-dtbncx+xml")) in self.archive.names:
            for point in self._xml(name).iterfind(".//{*}navPoint"):
                if (content := point.find("{*}content")) is not None:
                    title, level = point.findtext("{*}navLabel/{*}text", ""), len(list(point.iterancestors()))
                    yield title, level, *_resolve_link(name, content.get("src", ""))

    def _text_file_of(self, id: str) -> str:
        """Return the file name of a manifest item, or of its first fallback that has text, or ""."""
        item = self._items[id]
        for _ in range(10):  # The fallbacks may form a cycle.
            if "html" in item.get("media-type", "html") or item.get("fallback") not in self._items.keys() - {None}:
                break
            item = self._items[item.get("fallback")]
        media = item.get("media-type", "html")
        return self._file(item) if "html" in media or "svg" in media or "dtbook" in media else ""

    def _file(self, item: etree._Element) -> str:
        return _resolve_link(self._name, item.attrib["href"])[0]

    def _file_with(self, attribute: str, word: str) -> str:
        return next((self._file(item) for item in self._items.values() if word in item.get(attribute, "").split()), "")

    def _xml(self, name: str) -> etree._Element:
        if self.archive.is_encrypted(name):
            raise InputError(_ENCRYPTED)
        parser = etree.XMLParser(resolve_entities=False, recover=True)  # A bare & in a title is common.
        root = etree.fromstring(self.archive.read(name).lstrip(), parser)
        if root is None or ((declared := root.getroottree().docinfo.internalDTD) and declared.entities()):
            raise InputError(_DAMAGED)  # Entities can expand without bound.
        return root


def _resolve_link(base: str, href: str) -> tuple[str, str]:
    """Resolve `href` against the file `base`, and return the file name and the fragment id."""
    name, _, id = href.partition("#")
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(name))) if name else base, unquote(id)
