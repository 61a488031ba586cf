"""The lines of a PDF page, in the order in which they are drawn, each with its place and its type."""

import ctypes
import math
import re
import unicodedata
from dataclasses import dataclass
from statistics import median

import pypdfium2.raw as pdfium
from pypdfium2 import PdfPage

GAP = 1.6  # type sizes. Justified text leaves less between words; cells and columns leave more
RAISED_FROM, RAISED_TO = "\ue000", "\ue001"  # put around raised text

_WORD = r"[^\s\x00\x02\ufffe]+[\x02\ufffe]?"  # PDFium's marks for a hyphen at the end of a line
_MAY_BE_RAISED = r"[-−–]?[\d*†‡∗]+(?:[,–]\d+)*"
_ACCENTS = {"´": "\u0301", "¨": "\u0308", "ˆ": "\u0302", "˜": "\u0303", "¸": "\u0327"}


@dataclass(slots=True)
class Line:
    """Or the part of one up to a wide gap. Places are in points, as the text is held to be read, with y upwards."""

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool
    turns: int  # quarter turns of the text on its page


def lines_of(page: PdfPage) -> list[Line]:
    characters = _Characters(page)
    groups: list[list[re.Match[str]]] = []
    places: list[tuple[float, float, float]] = []  # of each group: left, right, y
    size, turns = 0.0, 0
    for word in re.finditer(_WORD, characters.text):
        x, y = characters.origin(word.start(), turns)
        if not places or abs(y - places[-1][2]) > 0.6 * size or not -size < x - places[-1][1] < GAP * size:
            size, turns = characters.type_at(word.end() - 1)
            x, y = characters.origin(word.start(), turns)
            groups.append([])
            places.append((x, x, characters.origin(word.end() - 1, turns)[1] if word[0][-1].isalpha() else y))
        groups[-1].append(word)
        places[-1] = (places[-1][0], characters.end(word.end() - 1, turns), places[-1][2])
    lines = [characters.line(words, *place) for words, place in zip(groups, places, strict=True)]
    return [line for line in lines if line.text and line.size]


class _Characters:
    def __init__(self, page: PdfPage) -> None:
        self._owner = page.get_textpage()
        self._page = raw = self._owner.raw
        codes = (pdfium.FPDFText_GetUnicode(raw, index) for index in range(self._owner.count_chars()))
        self.text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
        self._numbers = [ctypes.c_double() for _ in range(4)]

    def origin(self, index: int, turns: int) -> tuple[float, float]:
        x, y = self._numbers[:2]
        pdfium.FPDFText_GetCharOrigin(self._page, index, x, y)
        upright = complex(x.value, y.value) * (-1j) ** turns
        return upright.real, upright.imag

    def end(self, index: int, turns: int) -> float:
        pdfium.FPDFText_GetCharBox(self._page, index, *self._numbers)
        left, right, bottom, top = self._numbers
        return (right.value, top.value, -left.value, -bottom.value)[turns]

    def type_at(self, index: int) -> tuple[float, int]:
        """The size as printed, and the quarter turns."""
        pdfium.FPDFText_GetMatrix(self._page, index, matrix := pdfium.FS_MATRIX())
        size = abs(pdfium.FPDFText_GetFontSize(self._page, index)) * math.hypot(matrix.c, matrix.d)
        return (size, round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4) if math.isfinite(size) else (0.0, 0)

    def line(self, words: list[re.Match[str]], left: float, right: float, y: float) -> Line:
        samples = [max(words[start::3], key=lambda word: len(word[0])) for start in range(min(3, len(words)))]
        samples = [word for word in samples if len(word[0]) > 2] or samples
        types = [self.type_at((word.start() + word.end() - 1) // 2) for word in samples]
        size, turns = median(size for size, _ in types), types[0][1]
        y = median(self.origin((word.start() + word.end() - 1) // 2, turns)[1] for word in samples)

        def marked(word: re.Match[str]) -> str:
            def mark(found: re.Match[str]) -> str:
                places = range(word.start() + found.start(), word.start() + found.end())
                count = sum(self.origin(index, turns)[1] - y > 0.2 * size for index in places)
                cut = len(found[0]) - count  # as in 10⁹
                return f"{found[0][:cut]}{RAISED_FROM}{found[0][cut:]}{RAISED_TO}" if count else found[0]

            return word[0] if word[0].isalpha() else re.sub(_MAY_BE_RAISED, mark, word[0])

        bold = all(self._is_bold(word.start()) for word in (words[0], words[-1]))
        return Line(_mended(" ".join(map(marked, words))), left, right, y, round(size, 1), bold, turns)

    def _is_bold(self, index: int) -> bool:
        pdfium.FPDFText_GetFontInfo(self._page, index, name := ctypes.create_string_buffer(100), len(name), None)
        return bool(re.search(rb"(?i)bold|black|medi|bx|demi", name.value))


def _mended(text: str) -> str:
    """With whole letters in place of ligatures, loose accents and the halves of UTF-16."""
    text = re.sub("[\x02\ufffe\xad]$", "-", text)
    if text.isascii():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub("[ﬀ-ﬆ]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = re.sub("[´¨ˆ˜][aeiouAEIOU]|˜n|¸c", lambda found: found[0][1] + _ACCENTS[found[0][0]], text)
    return unicodedata.normalize("NFC", text)
