"""Converts MathML and Word equations to one line of plain text, as a person would type them."""

import re
from collections.abc import Sequence

from tts.documents.superscripts import subscript, superscript

_INVISIBLE = "[\u2061-\u2064]"  # MathML's invisible operators.


def formula(name: str, parts: Sequence[str]) -> str:
    """Return the text of the MathML element `name`, given the text of its children."""
    match name, [part.strip() for part in parts]:
        case "mfrac", [above, below]:
            return f" {_grouped(above)}/{_grouped(below)} "
        case "msup", [base, power]:
            return f" {base}{_power(power)} "
        case "msub" | "munder", [base, index]:
            return f" {base}{subscript(index)} "
        case "msubsup" | "munderover", [base, index, power]:
            return f" {base}{subscript(index)}{_power(power)} "
        case "msqrt", _:
            return f" √{_grouped(formula('mrow', parts))} "
        case "mroot", [base, degree]:
            return f" {_grouped(base)}^(1/{_grouped(degree)}) "
        case "mfenced", inside:
            return f"({', '.join(inside)})"
        case "mtable" | "mtr", inside:
            return ", ".join(filter(None, inside))
        case "semantics", [shown, *_]:
            return shown
        case "mphantom" | "annotation" | "annotation-xml", _:
            return ""
    text = " ".join(re.sub(_INVISIBLE, " ", " ".join(parts)).split())
    return re.sub(r" (?=[,.)\]′!])|(?<=[(\[]) ", "", text)


def format_alt_text(text: str) -> str:
    """Return a formula's alternative text, with dollar signs around TeX so that the text front end detects it."""
    text = re.sub(r"^\{\\(?:display|text)style (.*)\}$", r"\1", text.strip()).strip()
    return f"${text}$" if is_tex(text) and not text.startswith(("$", "\\(", "\\[")) else text


def is_tex(text: str) -> bool:
    return bool(re.search(r"\\[A-Za-z]|[\^_]", text))


def _power(power: str) -> str:
    power = re.sub(r"^([-−]) ", r"\1", power)
    return superscript("0", power) if re.fullmatch(r"[-−]?\d+|\W+", power) else f"^{_grouped(power)}"


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\w.]+|\([^()]*\)", text) else f"({text})"
