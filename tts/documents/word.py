"""Parses a Word file as if every tracked change were accepted."""

import io
import re
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import docx
from docx.opc.exceptions import OpcError
from docx.oxml import parse_xml
from docx.oxml.ns import nsmap, qn
from lxml import etree

from tts.documents.blocks import ParsedDocument, join_cells
from tts.documents.document import OmissionFilter
from tts.documents.headings import division_level
from tts.documents.limits import Archive, open_archive
from tts.documents.superscripts import flatten_superscripts, wrap_subscript, wrap_superscript
from tts.documents.symbols import decode_symbol_font
from tts.documents.word_xml import (
    CHARACTERS,
    TRUE_VALUES,
    equation,
    find_outermost,
    form_field,
    local_name,
    normalize_check_boxes,
    part_text,
    plain_text,
    value_at,
)
from tts.errors import InputError
from tts.files import reading

_DAMAGED = "The Word file is damaged or incomplete. Save it again as .docx."
_ENCRYPTED = "The Word file has a password, or is in the old .doc format. Save a copy as .docx, without a password."
_OLE = b"\xd0\xcf\x11\xe0"
# Word's "Strict" files differ only in these names, as far as text goes.
_STRICT = {
    b"purl.oclc.org/ooxml/wordprocessingml/main": b"schemas.openxmlformats.org/wordprocessingml/2006/main",
    b"purl.oclc.org/ooxml/drawingml/main": b"schemas.openxmlformats.org/drawingml/2006/main",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
}
_RUN_PARTS = (
    *("t", "sym", *CHARACTERS, "ffData", "footnoteReference", "endnoteReference"),
    *("txbxContent", "docPr", "textpath", "relIds", "chart"),
)


def read_word(path: Path, omissions: OmissionFilter, _encoding: str | None) -> ParsedDocument:
    with reading(path) as file:
        if file.read(len(_OLE)) == _OLE:
            raise InputError(_ENCRYPTED)
    with open_archive(path, _DAMAGED) as archive:
        try:
            return _WordParser(docx.Document(_without_media(archive)), omissions).parse()
        except (OpcError, AttributeError, TypeError) as error:  # A part or an element is missing.
            raise InputError(_DAMAGED) from error


def _without_media(archive: Archive) -> io.BytesIO:
    """Return a copy of the archive with its media emptied, because python-docx unpacks every part of any size."""
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as text:
        for name in archive.names:
            if archive.is_encrypted(name):
                raise InputError(_ENCRYPTED)
            data = archive.read(name) if name.endswith((".xml", ".rels")) else b""
            for strict, usual in _STRICT.items():
                data = data.replace(strict, usual)
            text.writestr(name, data)
    return copy


class _WordParser:
    """Converts a python-docx document to blocks."""

    def __init__(self, document: Any, omissions: OmissionFilter) -> None:
        self._document, self._omissions = document, omissions
        self._styles = {style.style_id: style for style in document.styles}
        kinds = ("footnotes", "endnotes", "numbering", "header", "footer", "comments")
        self._related: dict[str, list[Any]] = {kind: [] for kind in kinds}
        for link in document.part.rels.values():
            if (kind := link.reltype.rpartition("/")[2]) in self._related and not link.is_external:
                self._related[kind].append(parse_xml(link.target_part.blob))
        notes = (note for kind in ("footnotes", "endnotes") for part in self._related[kind] for note in part)
        self._notes = {(local_name(note), note.get(qn("w:id"))): note for note in notes}
        self._parsed = ParsedDocument()
        self._numbers: Counter[tuple[str, int]] = Counter()
        self._deferred: list[Any] = []  # Text boxes, notes and diagram labels to add after the current paragraph.
        self._drop_capital = ""
        self._style_property = cache(self._find_style_property)
        self._list_level = cache(self._find_list_level)

    def parse(self) -> ParsedDocument:
        parsed, properties = self._parsed, self._document.core_properties
        normalize_check_boxes(self._document.element.body)
        self._add_page_margins("header")
        self._add_blocks(self._document.element.body)
        self._add_page_margins("footer")
        parsed.remark = self._remark()
        if properties.author != "python-docx":  # python-docx invents properties for a file that has none.
            parsed.author = properties.author
            parsed.date = properties.created.date().isoformat() if properties.created else ""
        parsed.title = properties.title.replace("Word Document", "") or parsed.title
        parsed.language = properties.language
        return parsed

    def _remark(self) -> str:
        """Return a sentence that counts the comments, deletions and embedded objects, which are never read."""
        body = self._document.element.body
        counts = {
            "comments": sum(len(part) for part in self._related["comments"]),
            "tracked deletions": len(body.findall(".//w:del[w:r]", nsmap)),
            "embedded objects": sum(1 for _ in body.iter("{*}OLEObject", qn("w:altChunk"))),
        }
        unread = ", ".join(f"{kind} ({count:,})" for kind, count in counts.items() if count)
        return f"Not read from the Word file: {unread}." if unread else ""

    def _add_page_margins(self, kind: str) -> None:
        """Add the text of the page headers or footers, unless it is omitted."""
        for text in dict.fromkeys(" ".join(map(plain_text, part)) for part in self._related[kind]):
            if not self._omissions.omit("heads", text):
                self._parsed.add(text)

    def _add_blocks(self, parent: Any) -> None:
        for element in find_outermost(parent, "p", "tr"):
            if local_name(element) == "p":
                self._add_paragraph(element)
            else:
                self._add_row(list(find_outermost(element, "tc")))
            deferred, self._deferred = self._deferred, []
            for each in deferred:
                if isinstance(each, str):
                    self._parsed.add(each, "- ")
                else:
                    self._add_blocks(each)

    def _add_row(self, cells: list[Any]) -> None:
        if len(cells) == 1 or any(len(plain_text(cell)) > 500 for cell in cells):  # The table is only for layout.
            for cell in cells:
                self._add_blocks(cell)
        else:
            texts = [self._text(paragraph) for cell in cells for paragraph in find_outermost(cell, "p")]
            self._parsed.add(join_cells(texts), "- ")

    def _add_paragraph(self, paragraph: Any) -> None:
        text, self._drop_capital = self._drop_capital + self._text(paragraph), ""
        style = self._style_property(paragraph.style, "w:name") or ""
        outline = self._property(paragraph, "w:pPr/w:outlineLvl") or "9"
        heading = re.fullmatch(r"(?i)heading (\d)", style)
        level = int(heading[1]) if heading else int(outline) + 1 if outline != "9" else 0
        if paragraph.find("w:pPr/w:framePr[@w:dropCap]", nsmap) is not None and len(text) < 3:
            self._drop_capital = text
        elif re.match(r"(?i)toc|table of figures", style) and self._omissions.omit("contents", text):
            return
        elif style == "Title":
            self._parsed.title = self._parsed.title or text
            self._parsed.add(text, "# ")
        elif level or (level := division_level(text.strip()) or 0):
            self._parsed.add_heading(f"{self._next_list_label(paragraph)} {text}", level)
        else:
            label = self._next_list_label(paragraph) if text.strip() else ""
            is_marker = re.fullmatch(r"-|\d{1,3}[.)]", label)
            self._parsed.add(text if is_marker else f"{label} {text}", f"{label} " if is_marker else "- " * bool(label))

    def _next_list_label(self, paragraph: Any) -> str:
        """Advance the list counters, and return the bullet or number that Word shows before this paragraph."""
        if (id := self._property(paragraph, "w:pPr/w:numPr/w:numId")) in (None, "0"):
            return ""
        depth = int(self._property(paragraph, "w:pPr/w:numPr/w:ilvl") or 0)
        self._numbers[id, depth] += 1
        for deeper in range(depth + 1, 9):
            del self._numbers[id, deeper]

        def number(found: re.Match[str]) -> str:
            format, start, _ = self._list_level(id, int(found[1]) - 1)
            value = start + max(self._numbers[id, int(found[1]) - 1], 1) - 1
            return chr(ord("A") + (value - 1) % 26) if format.endswith("Letter") else str(value)

        format, _, pattern = self._list_level(id, depth)
        return "-" if format == "bullet" else re.sub(r"%(\d)", number, pattern)

    def _find_list_level(self, id: str, depth: int) -> tuple[str, int, str]:
        """Return a list level's number format, its first number, and its pattern, such as "%1.%2"."""
        for part in self._related["numbering"]:
            definition = "w:abstractNum[@w:abstractNumId = ../w:num[@w:numId = $id]/w:abstractNumId/@w:val]"
            path = f"{definition}/w:lvl[@w:ilvl = $depth]"
            for level in etree.XPath(path, namespaces=nsmap)(part, id=id, depth=depth):
                format, start, pattern = (value_at(level, f"w:{name}") for name in ("numFmt", "start", "lvlText"))
                return format or "", int(start or 1), (pattern or "")[:40]
        return "bullet", 1, ""

    def _text(self, paragraph: Any) -> str:
        parts = []
        for run in find_outermost(paragraph, "r", "oMath"):
            text = f" {equation(run)} " if local_name(run) == "oMath" else self._run_text(run)
            if not text.strip() or run.find(qn("w:rPr")) is None:
                parts.append(text)
            elif self._property(run, "w:rPr/w:vanish") in TRUE_VALUES:
                parts.append("" if self._omissions.omit("hidden", text) else text)
            elif (position := self._property(run, "w:rPr/w:vertAlign")) == "superscript":
                parts.append(wrap_superscript(text))
            else:
                parts.append(wrap_subscript(text) if position == "subscript" else text)
        return flatten_superscripts("".join(parts), self._omissions)

    def _run_text(self, run: Any) -> str:
        text = ""
        for part in find_outermost(run, *_RUN_PARTS):
            match name := local_name(part):
                case "t":
                    fonts = run.find("w:rPr/w:rFonts", nsmap)
                    text += decode_symbol_font(part.text or "", "" if fonts is None else fonts.get(qn("w:ascii"), ""))
                case "ffData":
                    text += form_field(part)
                case "textpath":  # WordArt
                    self._deferred.append(part.get("string", ""))
                case "relIds":  # SmartArt
                    self._deferred += self._drawing_text(part.get(qn("r:dm")))
                case "chart":
                    titles = self._drawing_text(part.get(qn("r:id")))
                    self._deferred += [] if self._omissions.omit("pictures", " ".join(titles)) else titles
                case "txbxContent":
                    self._deferred.append(part)
                case "docPr":
                    text += " " if self._omissions.omit("pictures", alt := part.get("descr", "")) else f" {alt} "
                case "footnoteReference" | "endnoteReference":
                    note = self._notes.pop((name.removesuffix("Reference"), part.get(qn("w:id"))), None)
                    if note is not None and not self._omissions.omit("footnotes", plain_text(note)):
                        self._deferred.append(note)
                case _:
                    text += part_text(part)
        return text

    def _drawing_text(self, link_id: str) -> list[str]:
        """Return the text of a SmartArt diagram, or the titles of a chart."""
        link = self._document.part.rels.get(link_id)
        if link is None or link.is_external or not link.reltype.endswith(("/diagramData", "/chart")):
            return []
        return [plain_text(paragraph) for paragraph in parse_xml(link.target_part.blob).iter(qn("a:p"))]

    def _property(self, element: Any, path: str) -> str | None:
        """Return the property at `path` from the element itself, or else from its style."""
        own = value_at(element, path)
        return self._style_property(element.style, path) if own is None else own

    def _find_style_property(self, id: str | None, path: str) -> str | None:
        style = self._styles.get(id)
        for _ in range(20):  # Style inheritance may form a cycle.
            if style is None or (value := value_at(style.element, path)) is not None:
                return None if style is None else value
            style = getattr(style, "base_style", None)
        return None
