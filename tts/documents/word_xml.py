"""Reads text out of the XML elements of a Word file."""

from collections.abc import Iterator
from typing import Any

from docx.oxml.ns import nsmap, qn

from tts.documents.formulas import formula
from tts.documents.symbols import decode_symbol_font
from tts.text.scan.pictographs import CHECKED_BOX, EMPTY_BOX

_UNREAD = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "sdtEndPr", "instrText", "rt"})
CHARACTERS = {"tab": " ", "ptab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_AS_MATHML = {
    "f": "mfrac",
    "sSup": "msup",
    "sSub": "msub",
    "sSubSup": "msubsup",
    "d": "mfenced",
    "m": "mtable",
    "mr": "mtr",
}
TRUE_VALUES = ("", "1", "true", "on")  # The values of a Boolean property that mean true.


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def value_at(element: Any, path: str) -> str | None:
    """Return the `w:val` of the element at `path`, "" if that element has no value, or None if it is missing."""
    found = element.find(path, nsmap)
    return None if found is None else found.get(qn("w:val"), "")


def find_outermost(parent: Any, *names: str) -> Iterator[Any]:
    """Yield the outermost descendants with these names, looking inside links, content controls and insertions."""
    for child in parent:
        if (name := local_name(child)) in names:
            yield child
        elif name not in _UNREAD:
            yield from find_outermost(child, *names)


def plain_text(element: Any) -> str:
    """Return an element's text without formatting, with a space between paragraphs."""
    parts = find_outermost(element, "p", "t", "sym", *CHARACTERS)
    return "".join(part_text(part) for part in parts)


def part_text(part: Any) -> str:
    match name := local_name(part):
        case "p":
            return f" {plain_text(part)} "
        case "sym":  # It gives a font and a hexadecimal code in that font.
            return decode_symbol_font(chr(int(part.get(qn("w:char"), "20"), 16)), part.get(qn("w:font"), ""))
        case "t":
            return part.text or ""
    return CHARACTERS[name]


def equation(element: Any) -> str:
    """Return an Office Math (OMML) element as one line of text."""
    name = local_name(element)
    parts = [
        equation(child)
        for child in element
        if not local_name(child).endswith("Pr") and local_name(child) not in _UNREAD
    ]
    if name == "rad":
        return formula("mroot", parts[::-1]) if parts[0] else formula("msqrt", parts[1:])
    if name == "nary":
        sign = element.find("m:naryPr/m:chr", nsmap)
        return formula("mrow", ["∫" if sign is None else sign.get(qn("m:val"), ""), *parts])
    return (element.text or "") if name == "t" else formula(_AS_MATHML.get(name, "mrow"), parts)


def form_field(data: Any) -> str:
    """Return the state of a check box, or the chosen entry of a drop-down list, from a field's `w:ffData`."""
    if data.find("w:checkBox", nsmap) is not None:
        state = value_at(data, "w:checkBox/w:checked")
        state = value_at(data, "w:checkBox/w:default") if state is None else state
        return f" {CHECKED_BOX if state in TRUE_VALUES else EMPTY_BOX} "
    entries = [entry.get(qn("w:val"), "") for entry in data.iterfind("w:ddList/w:listEntry", nsmap)]
    chosen = int(value_at(data, "w:ddList/w:result") or 0)
    return "".join(entries[chosen : chosen + 1])


def normalize_check_boxes(body: Any) -> None:
    """Give each check box control the standard character for its state, whatever character the author chose."""
    for box in list(body.iterfind(".//w:sdtPr/w14:checkbox", nsmap)):
        state = box.find("w14:checked", nsmap)
        run = box.getparent().getparent().find("w:sdtContent//w:r", nsmap)
        if run is not None:
            run.clear()
            run.text = CHECKED_BOX if state is not None and state.get(qn("w14:val"), "") in TRUE_VALUES else EMPTY_BOX
