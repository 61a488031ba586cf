"""Converts superscripts and subscripts to plain text: exponents, indices, fractions and footnote marks.

A parser wraps such text with `wrap_superscript` or `wrap_subscript`, and calls `flatten_superscripts` once it has the
whole paragraph, because the meaning depends on the text on both sides.
"""

import re

from tts.documents.document import OmissionFilter
from tts.text.characters import POWER_WORDS

SUP_START, SUP_END, SUB_START, SUB_END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"  # Unicode noncharacters
CONTEXT_CHARS = 30

_MARKERS = f"[{SUP_START}-{SUB_END}]"
_WRAPPED = rf"([{SUP_START}{SUB_START}])( *+)([^{SUP_START}-{SUB_END}]*+)[{SUP_END}{SUB_END}]"
_SUPERSCRIPTS = str.maketrans("0123456789-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ENDINGS = r"(?i)st|nd|rd|th|d|e|er|re|ère|ème|es|de|ste|[oa]s?|tm|sm"  # Mostly the suffixes of ordinals.
_BRACKETED_MARK = r"\[(?:(?:\w+\.? )?\d[\d, –-]*|\w{1,2}|[\w ]+(?:needed|\?))\]"
_TAKES_A_POWER = rf"(?i)(?:\b(?:{POWER_WORDS}|log|radius|chi)|[=×÷*+] ?\(?\w+\)?|\w/\w{{1,3}})$"


def wrap_superscript(text: str) -> str:
    return f"{SUP_START}{text}{SUP_END}"


def wrap_subscript(text: str) -> str:
    return f"{SUB_START}{text}{SUB_END}"


def flatten_superscripts(paragraph: str, omissions: OmissionFilter) -> str:
    """Replace the wrapped text in `paragraph`. Footnote marks go through `omissions`."""

    def replacement(found: re.Match[str]) -> str:
        text, trailing = found[3].rstrip(), " " * found[3][-1:].isspace()
        before = re.sub(_MARKERS, "", found.string[max(0, found.start() - CONTEXT_CHARS) : found.start(3)])
        after = trailing + found.string[found.end() : found.end() + CONTEXT_CHARS]
        separator = trailing or " " * after[:1].isalnum()
        if not text:
            return found[2]
        if found[1] == SUB_START:
            return found[2] + (text if before.endswith(("/", "⁄")) else subscript(text)) + trailing
        if _is_numerator(before, text, after):
            return " " * bool(found[2] or before[-1:].isdigit()) + text
        if _is_note_mark(before, text, after):
            return separator if omissions.omit("footnotes", text) else f" {text}{separator}"
        return found[2] + superscript(before, text) + (trailing if before[-1:].strip() else separator)

    # Word splits text into runs at arbitrary places.
    paragraph = paragraph.replace(SUP_END + SUP_START, "").replace(SUB_END + SUB_START, "")
    return re.sub(_MARKERS, "", re.sub(_WRAPPED, replacement, paragraph))


def superscript(before: str, text: str) -> str:
    """Return raised text in a form that keeps its meaning on the line."""
    if not before[-1:].strip():
        return text
    if re.fullmatch(r"[-−–]?[0-9]+", text):
        return text.translate(_SUPERSCRIPTS)
    is_abbreviation = before[-1].isalpha() and text.isalpha() and text.islower() and text not in tuple("nkxij")
    if is_abbreviation or re.fullmatch(_ENDINGS, text) or not any(map(str.isalnum, text)):
        return text
    return f"^{text}" if text.isalnum() else f"^({text})"


def subscript(text: str) -> str:
    return text.translate(_SUBSCRIPTS) if text.isdigit() else f" {text}"


def _is_numerator(before: str, text: str, after: str) -> bool:
    """Tell the 3 of ³/₈ from the exponents in 10³/ml and x²/2."""
    if not text.isdigit():
        return False
    is_typeset = re.match(rf" ?(?:⁄|/{SUB_START}\d)", after)
    return bool(is_typeset or (re.match(r" ?/\d", after) and not re.search(r"[\w)]$", before)))


def _is_note_mark(before: str, text: str, after: str) -> bool:
    """Return True if a superscript clearly refers to a note, unlike the numbers in km², 9 feet² and ¹⁴C."""
    if re.fullmatch(_BRACKETED_MARK, text):
        return True
    if re.fullmatch(r"[*∗†‡§]+", text):
        return not re.search(r"\b[^\W\d]$", before)  # as in the A* algorithm
    if not re.fullmatch(r"\(?\d{1,3}(?:[,–-] ?\d{1,3})*\)?", text) or (before.endswith(" ") and after[:1].isalpha()):
        return False
    if text == "1" and re.search(r"\d[.,]\d{3}$", before):  # Nobody raises a large figure to the first power.
        return True
    if text in ("2", "3") and re.search(_TAKES_A_POWER, before):
        return False
    return bool(re.search(r"(?:[^\W\d]{3}\)?|[.,;:!?\"”’»]) ?$", before))
