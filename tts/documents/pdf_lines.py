"""Extracts the lines of a PDF page in drawing order, each with its position and font size."""

import ctypes
import math
import re
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import pypdfium2.raw as pdfium
from pypdfium2 import PdfPage

from tts.documents.superscripts import wrap_superscript
from tts.documents.symbols import decode_symbol_font

MAX_WORD_GAP_EM = 1.6  # Justified text has smaller gaps between words. Table cells and columns have larger ones.
MIN_SPACE_EM = 0.15

_WORD = r"[^\s\x00\x02\ufffe]+[\x02\ufffe]?"  # PDFium marks a hyphen at the end of a line with \x02 or \ufffe.
_MAY_BE_RAISED = r"[-−–]?[\d*†‡∗]+(?:[,–]\d+)*"
_ACCENTS = {"´": "\u0301", "¨": "\u0308", "ˆ": "\u0302", "˜": "\u0303", "¸": "\u0327"}
# TeX's fonts keep their ligatures at control codes. macOS rewrites two of those codes as symbols.
_TEX_LIGATURES = dict(zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f", ["ﬀ", "ﬁ", "ﬂ", "ﬃ", "ﬄ"] * 2, strict=True))
_TEX_LIGATURES |= {"↵": "ﬀ", "✏": "ﬄ"}
_TEX_TEXT_FONT = r"(?i)cm(?:r|bx|ti|ss|sl)|sf[a-z]{2}\d|lmroman|lmsans|$"  # Bitmap fonts have no name.
_ODD_GLYPH = r"[\x00\x0b\x0c\x0e\x0f\x1b-\x1f↵✏]|\r(?!\n)"
_MISMAPPED_GLYPH = rf"(?<=[A-Za-z])(?:{_ODD_GLYPH})|(?:{_ODD_GLYPH})(?=[a-z])|[\uf020-\uf0ff]"


@dataclass(slots=True)
class Line:
    """A line of text, or the part of one up to a wide gap.

    Coordinates are in points, with y upwards, after the page is rotated so that this text is upright.
    """

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool
    turns: int  # The rotation of the text on its page, in quarter turns.


def extract_lines(page: PdfPage) -> list[Line]:
    """Group the words of a page into lines. A new line starts at a change of baseline or at a wide gap."""
    characters = _Characters(page)
    groups: list[list[re.Match[str]]] = []
    extents: list[tuple[float, float, float]] = []  # The left, right and y of each group.
    size, turns = 0.0, 0
    for word in re.finditer(_WORD, characters.text):
        x, y = characters.origin(word.start(), turns)
        is_adjacent = extents and -size < x - extents[-1][1] < MAX_WORD_GAP_EM * size
        if not is_adjacent or abs(y - extents[-1][2]) > 0.6 * size:
            size, turns = characters.size_and_turns(word.end() - 1)
            x, y = characters.origin(word.start(), turns)
            groups.append([])
            extents.append((x, x, characters.origin(word.end() - 1, turns)[1] if word[0][-1].isalpha() else y))
        groups[-1].append(word)
        extents[-1] = (extents[-1][0], characters.end(word.end() - 1, turns), extents[-1][2])
    lines = [characters.line(words, left, right) for words, (left, right, _) in zip(groups, extents, strict=True)]
    return [line for line in lines if line.text and line.size]


class _Characters:
    """The characters of a page, with access to the position and font of each by its index in `text`."""

    def __init__(self, page: PdfPage) -> None:
        self._owner = page.get_textpage()
        self._page = raw = self._owner.raw
        codes = (pdfium.FPDFText_GetUnicode(raw, index) for index in range(self._owner.count_chars()))
        self._numbers = [ctypes.c_double() for _ in range(4)]
        text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
        self.text = re.sub(_MISMAPPED_GLYPH, self._identify_glyph, text)

    def _identify_glyph(self, found: re.Match[str]) -> str:
        """Return the character that a glyph shows, where its font maps it to a wrong character or to none."""
        index, font, following = found.start(), self._font(found.start()), found.string[found.end() : found.end() + 1]
        if found[0] >= "\uf020":
            return decode_symbol_font(found[0], font)
        if not re.match(_TEX_TEXT_FONT, font):
            is_within_word = found[0] == "\0" and following.islower() and found.string[index - 1].isalpha()
            return "\ufffd" if is_within_word else found[0]  # The text front end reports U+FFFD.
        if found[0] != "\0":
            return _TEX_LIGATURES[found[0]]
        size, turns = self.size_and_turns(index)
        width = self.end(index, turns) - self.origin(index, turns)[0]
        if not font or not following.islower() or width < 0.45 * size:
            return found[0]
        if width > 0.75 * size:
            return "ﬄ" if following in "eiuy" else "ﬃ"
        return "ﬂ" if following in "aiouy" else "ﬁ"

    def origin(self, index: int, turns: int) -> tuple[float, float]:
        """Return the (x, y) of a character's origin, for text that is rotated by `turns` quarter turns."""
        x, y = self._numbers[:2]
        pdfium.FPDFText_GetCharOrigin(self._page, index, x, y)
        upright = complex(x.value, y.value) * (-1j) ** turns
        return upright.real, upright.imag

    def end(self, index: int, turns: int) -> float:
        """Return the x of a character's trailing edge, for text that is rotated by `turns` quarter turns."""
        pdfium.FPDFText_GetCharBox(self._page, index, *self._numbers)
        left, right, bottom, top = self._numbers
        return (right.value, top.value, -left.value, -bottom.value)[turns]

    def size_and_turns(self, index: int) -> tuple[float, int]:
        """Return a character's printed font size, and its rotation in quarter turns."""
        pdfium.FPDFText_GetMatrix(self._page, index, matrix := pdfium.FS_MATRIX())
        size = abs(pdfium.FPDFText_GetFontSize(self._page, index)) * math.hypot(matrix.c, matrix.d)
        return (size, round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4) if math.isfinite(size) else (0.0, 0)

    def line(self, words: list[re.Match[str]], left: float, right: float) -> Line:
        """Build a line from its words, with superscripts wrapped by `wrap_superscript`."""
        samples = [max(words[start::3], key=lambda word: len(word[0])) for start in range(min(3, len(words)))]
        samples = [word for word in samples if len(word[0]) > 2] or samples
        metrics = [self.size_and_turns((word.start() + word.end() - 1) // 2) for word in samples]
        size, turns = median(size for size, _ in metrics), metrics[0][1]
        y = median(self.origin((word.start() + word.end() - 1) // 2, turns)[1] for word in samples)

        def marked(word: re.Match[str]) -> str:
            def mark(found: re.Match[str]) -> str:
                extents = range(word.start() + found.start(), word.start() + found.end())
                count = sum(self.origin(index, turns)[1] - y > 0.2 * size for index in extents)
                cut = len(found[0]) - count  # as in 10⁹
                return found[0][:cut] + wrap_superscript(found[0][cut:]) if count else found[0]

            return word[0] if word[0].isalpha() else re.sub(_MAY_BE_RAISED, mark, word[0])

        text = marked(words[0])
        for last, word in pairwise(words):
            # PDFium puts a line break wherever the baseline moves, even within "¼" or "m²,".
            is_broken = self.text[last.end() : word.start()] == "\r\n" and not re.match(r"[^\W\d]|\(", word[0])
            gap = self.origin(word.start(), turns)[0] - self.end(last.end() - 1, turns) if is_broken else size
            is_unspaced = gap < (size / 2 if word[0].startswith("⁄") else MIN_SPACE_EM * size)
            text += " " * (not is_unspaced) + marked(word)
        bold = all(
            re.search(r"(?i)bold|black|medi|bx|demi", self._font(word.start())) for word in (words[0], words[-1])
        )
        return Line(_normalize_glyphs(text), left, right, y, round(size, 1), bold, turns)

    def _font(self, index: int) -> str:
        """Return the name of a character's font, without the subset prefix."""
        pdfium.FPDFText_GetFontInfo(self._page, index, name := ctypes.create_string_buffer(100), len(name), None)
        return name.value.decode("latin-1").rpartition("+")[2]


def _normalize_glyphs(text: str) -> str:
    """Expand ligatures, and combine separate accents and UTF-16 surrogate pairs into whole characters."""
    text = re.sub("[\x02\ufffe\xad]$", "-", text)
    if text.isascii():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub("[ﬀ-ﬆ]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = re.sub("[´¨ˆ˜][aeiouAEIOU]|˜n|¸c", lambda found: found[0][1] + _ACCENTS[found[0][0]], text)
    # Here the accent is drawn after its letter.
    text = re.sub("(?<=[aeiou])[¨ˆ˜](?=[a-z])|(?<=c)¸", lambda found: _ACCENTS[found[0]], text)
    return unicodedata.normalize("NFC", text)
