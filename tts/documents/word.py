"""A Word file, as it reads with every tracked change accepted."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import docx
from docx.opc.exceptions import OpcError
from docx.oxml import parse_xml
from docx.oxml.ns import nsmap, qn
from lxml import etree

from tts.documents.blocks import Contents, is_note_mark, joined_cells, subscript, superscript
from tts.documents.document import Sieve
from tts.documents.formulas import formula
from tts.documents.headings import division_level
from tts.documents.limits import Archive, opened_archive
from tts.errors import InputError
from tts.files import reading

_BROKEN = "The Word file is damaged or incomplete. Save it again as .docx."
_LOCKED = "The Word file has a password, or is in the old .doc format. Save a copy as .docx, without a password."
_OLE = b"\xd0\xcf\x11\xe0"
# Word's "Strict" files differ only in these names, as far as text goes.
_STRICT = {
    b"purl.oclc.org/ooxml/wordprocessingml/main": b"schemas.openxmlformats.org/wordprocessingml/2006/main",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
}
_UNREAD = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "sdtEndPr", "instrText", "rt"})
_CHARACTERS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_AS_MATHML = {
    "f": "mfrac",
    "sSup": "msup",
    "sSub": "msub",
    "sSubSup": "msubsup",
    "d": "mfenced",
    "m": "mtable",
    "mr": "mtr",
}


def read_word(path: Path, sieve: Sieve) -> Contents:
    with reading(path) as file:
        if file.read(len(_OLE)) == _OLE:
            raise InputError(_LOCKED)
    with opened_archive(path, _BROKEN) as archive:
        try:
            return _Reader(docx.Document(_only_text(archive)), sieve).contents()
        except (OpcError, AttributeError, TypeError) as error:  # a part or an element is missing
            raise InputError(_BROKEN) from error


def _only_text(archive: Archive) -> io.BytesIO:
    """A copy with empty pictures, since python-docx unpacks every part, whatever its size."""
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as text:
        for name in archive.names:
            if archive.is_locked(name):
                raise InputError(_LOCKED)
            data = archive.read(name) if name.endswith((".xml", ".rels")) else b""
            for strict, usual in _STRICT.items():
                data = data.replace(strict, usual)
            text.writestr(name, data)
    return copy


class _Reader:
    def __init__(self, document: Any, sieve: Sieve) -> None:
        self._document, self._sieve = document, sieve
        self._styles = {style.style_id: style for style in document.styles}
        kinds = ("footnotes", "endnotes", "numbering", "header", "footer")
        self._related: dict[str, list[Any]] = {kind: [] for kind in kinds}
        for link in document.part.rels.values():
            if (kind := link.reltype.rpartition("/")[2]) in self._related and not link.is_external:
                self._related[kind].append(parse_xml(link.target_part.blob))
        notes = (note for kind in ("footnotes", "endnotes") for part in self._related[kind] for note in part)
        self._notes = {(_name(note), note.get(qn("w:id"))): note for note in notes}
        self._contents = Contents()
        self._numbers: Counter[tuple[str, int]] = Counter()
        self._later: list[Any] = []  # the text boxes and notes of the open paragraph
        self._capital = ""
        self._setting = cache(self._style_setting)
        self._list_level = cache(self._find_list_level)

    def contents(self) -> Contents:
        contents, about = self._contents, self._document.core_properties
        self._margins("header")
        self._blocks(self._document.element.body)
        self._margins("footer")
        if about.author != "python-docx":  # which fills in a file that has no properties
            contents.author = about.author
            contents.date = about.created.date().isoformat() if about.created else ""
        contents.title, contents.language = about.title.replace("Word Document", "") or contents.title, about.language
        return contents

    def _margins(self, kind: str) -> None:
        for text in dict.fromkeys(" ".join(map(_bare_text, part)) for part in self._related[kind]):
            if not self._sieve.drops("heads", text):
                self._contents.add(text)

    def _blocks(self, parent: Any) -> None:
        for element in _within(parent, "p", "tr"):
            if _name(element) == "p":
                self._paragraph(element)
            else:
                self._row(list(_within(element, "tc")))
            later, self._later = self._later, []
            for each in later:
                self._blocks(each)

    def _row(self, cells: list[Any]) -> None:
        if len(cells) == 1 or any(len(_bare_text(cell)) > 500 for cell in cells):  # the table only lays out text
            for cell in cells:
                self._blocks(cell)
        else:
            self._contents.add(joined_cells([self._text(each) for cell in cells for each in _within(cell, "p")]), "- ")

    def _paragraph(self, paragraph: Any) -> None:
        text, self._capital = self._capital + self._text(paragraph), ""
        style = self._setting(paragraph.style, "w:name") or ""
        outline = self._own_or_style(paragraph, "w:pPr/w:outlineLvl") or "9"
        heading = re.fullmatch(r"(?i)heading (\d)", style)
        level = int(heading[1]) if heading else int(outline) + 1 if outline != "9" else 0
        if paragraph.find("w:pPr/w:framePr[@w:dropCap]", nsmap) is not None and len(text) < 3:
            self._capital = text
        elif re.match(r"(?i)toc|table of figures", style) and self._sieve.drops("contents", text):
            return
        elif style == "Title":
            self._contents.title = self._contents.title or text
            self._contents.add(text, "# ")
        elif level or (level := division_level(text.strip()) or 0):
            self._contents.add_heading(f"{self._label(paragraph)} {text}", level)
        else:
            label = self._label(paragraph) if text.strip() else ""
            is_marker = re.fullmatch(r"-|\d{1,3}[.)]", label)
            self._contents.add(
                text if is_marker else f"{label} {text}", f"{label} " if is_marker else "- " * bool(label)
            )

    def _label(self, paragraph: Any) -> str:
        """What Word puts before an item or a numbered heading."""
        if (id := self._own_or_style(paragraph, "w:pPr/w:numPr/w:numId")) in (None, "0"):
            return ""
        depth = int(self._own_or_style(paragraph, "w:pPr/w:numPr/w:ilvl") or 0)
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
        """Its format, its first number and its pattern, such as "%1.%2"."""
        for part in self._related["numbering"]:
            definition = "w:abstractNum[@w:abstractNumId = ../w:num[@w:numId = $id]/w:abstractNumId/@w:val]"
            path = f"{definition}/w:lvl[@w:ilvl = $depth]"
            for level in etree.XPath(path, namespaces=nsmap)(part, id=id, depth=depth):
                format, start, pattern = (_value(level, f"w:{name}") for name in ("numFmt", "start", "lvlText"))
                return format or "", int(start or 1), (pattern or "")[:40]
        return "bullet", 1, ""

    def _text(self, paragraph: Any) -> str:
        text = ""
        for run in _within(paragraph, "r", "oMath"):
            own = f" {_equation(run)} " if _name(run) == "oMath" else self._run_text(run)
            if not own.strip() or run.find(qn("w:rPr")) is None:
                text += own
            elif self._own_or_style(run, "w:rPr/w:vanish") in ("", "1", "true", "on"):
                text += "" if self._sieve.drops("hidden", own) else own
            elif (position := self._own_or_style(run, "w:rPr/w:vertAlign")) == "superscript":
                is_mark = is_note_mark(text, own.strip())
                text += "" if is_mark and self._sieve.drops("footnotes", own) else superscript(text, own)
            else:
                text += subscript(own) if position == "subscript" else own
        return text

    def _run_text(self, run: Any) -> str:
        text = ""
        for part in _within(run, "t", "txbxContent", "docPr", "footnoteReference", "endnoteReference", *_CHARACTERS):
            match name := _name(part):
                case "t":
                    text += part.text or ""
                case "txbxContent":
                    self._later.append(part)
                case "docPr":
                    text += " " if self._sieve.drops("pictures", alt := part.get("descr", "")) else f" {alt} "
                case "footnoteReference" | "endnoteReference":
                    note = self._notes.pop((name.removesuffix("Reference"), part.get(qn("w:id"))), None)
                    if note is not None and not self._sieve.drops("footnotes", _bare_text(note)):
                        self._later.append(note)
                case _:
                    text += _CHARACTERS[name]
        return text

    def _own_or_style(self, element: Any, path: str) -> str | None:
        own = _value(element, path)
        return self._setting(element.style, path) if own is None else own

    def _style_setting(self, id: str | None, path: str) -> str | None:
        style = self._styles.get(id)
        for _ in range(20):  # styles may be based on each other in a circle
            if style is None or (value := _value(style.element, path)) is not None:
                return None if style is None else value
            style = getattr(style, "base_style", None)
        return None


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _value(element: Any, path: str) -> str | None:
    """Empty for a switch that is on by being there."""
    found = element.find(path, nsmap)
    return None if found is None else found.get(qn("w:val"), "")


def _within(parent: Any, *names: str) -> Iterator[Any]:
    """The outermost elements of these names, through links, content controls and insertions."""
    for child in parent:
        if (name := _name(child)) in names:
            yield child
        elif name not in _UNREAD:
            yield from _within(child, *names)


def _bare_text(element: Any) -> str:
    return "".join(part.text or " " for part in _within(element, "t", "tab", "br"))


def _equation(element: Any) -> str:
    name = _name(element)
    parts = [_equation(child) for child in element if not _name(child).endswith("Pr") and _name(child) not in _UNREAD]
    if name == "rad":
        return formula("mroot", parts[::-1]) if parts[0] else formula("msqrt", parts[1:])
    if name == "nary":
        sign = element.find("m:naryPr/m:chr", nsmap)
        return formula("mrow", ["∫" if sign is None else sign.get(qn("m:val"), ""), *parts])
    return (element.text or "") if name == "t" else formula(_AS_MATHML.get(name, "mrow"), parts)
