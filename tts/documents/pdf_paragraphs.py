"""Joins the lines of a PDF into paragraphs, across columns and pages."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from tts.documents.blocks import join_cells
from tts.documents.headings import division_level
from tts.documents.pdf_lines import Line
from tts.documents.superscripts import SUP_END, SUP_START

BULLET = r"[•◦▪▫‣●○■□\uf000-\uf8ff] ?|[-–*] "
_ITEM = rf"{BULLET}|\d{{1,2}}[.)] |\[\d{{1,3}}\] [A-Z]"
_LABEL = rf"{BULLET}|[\dIVXa-z.()\[\]]{{1,6}}"  # The label of an item or a section.
_SENTENCE_END = rf"[.!?:。][\"'”’»)\]]*(?:{SUP_START}.{{1,9}}{SUP_END})?$"
_LEADER = r" ?\.(?: ?\.){4,}+ ?"
_SECTION = r"(?:\d{1,2}(?:\.\d{1,2})*\.?|[IVX]{1,4}\.) +[A-Z]"
# Words that usually join another without a hyphen.
_PREFIXES = ("over", "under", "with", "there", "where", "some", "every", "fore", "after", "down", "back")
_SUFFIXES = ("able", "less", "ship", "hood", "ward", "some", "wise", "ever", "thing", "room", "woman", "self")


@dataclass
class Paragraph:
    lines: list[Line]
    page: int
    is_row: bool = False  # True for a table row.

    def is_heading(self, size: float) -> bool:
        first, text = self.lines[0], " ".join(line.text for line in self.lines[:4])
        if len(self.lines) > 3 or len(text) > 150 or self.is_row or not re.search(r"[^\W\d]{2}|^[IVX\d]+\.?$", text):
            return False
        is_named = first.bold and first.size > 0.95 * size and (re.match(_SECTION, text) or text[-1].isalnum())
        return bool(first.size > 1.15 * size or is_named or division_level(text))


def group_paragraphs(pages: list[list[Line]], size: float) -> list[Paragraph]:
    """Group the lines of all pages into paragraphs. `size` is the font size of the body text."""
    steps = Counter(round(a.y - b.y) for page in pages for a, b in pairwise(page) if a.size == b.size == size)
    leading = max((step for step in steps if size * 0.8 < step < size * 3), key=steps.__getitem__, default=1.2 * size)
    paragraphs: list[Paragraph] = []
    for index, page in enumerate(pages):
        for row in group_rows(_order_by_column(_join_drop_capitals(page, size))):
            cells = _cells(row)
            is_cells = len(cells) > 1 + bool(re.fullmatch(_LABEL, cells[0]))
            line = replace(row[-1], text=join_cells(cells) if is_cells else " ".join(cells), left=row[0].left)
            is_row = is_cells and (len(cells) > len(row) or sum(cell.count(" ") for cell in cells) < 3 * len(row))
            if not is_row and paragraphs and _continues(paragraphs[-1], line, leading / size, size):
                paragraphs[-1].lines.append(line)
            else:
                paragraphs.append(Paragraph([line], index, is_row))
    return _rejoin_interrupted(paragraphs, size)


def _cells(row: list[Line]) -> list[str]:
    """Return the cells of a row. Dot leaders also separate cells, unless they are an ellipsis within a sentence."""
    cells = [cell for line in row for cell in re.split(_LEADER, line.text) if cell.strip()]
    is_table = len(cells) > 2 or (len(cells) == 2 and re.match(r"[$€£]?\d", cells[1]))
    return cells if is_table else [line.text for line in row]


def _join_drop_capitals(page: list[Line], size: float) -> list[Line]:
    """Join each drop capital to the line that follows it."""
    lines: list[Line] = []
    for line in page:
        if lines and lines[-1].size > 1.8 * size > line.size and re.fullmatch(r"[“‘\"]?[A-Z]", lines[-1].text):
            capital = lines.pop()
            line = replace(line, text=capital.text + line.text, left=capital.left)
        lines.append(line)
    return lines


def group_rows(lines: list[Line]) -> list[list[Line]]:
    """Group consecutive lines that share a baseline and run from left to right."""
    rows: list[list[Line]] = []
    for line in lines:
        if rows and abs(line.y - rows[-1][-1].y) < line.size / 2 and line.left > rows[-1][-1].left:
            rows[-1].append(line)
        else:
            rows.append([line])
    return rows


def _order_by_column(page: list[Line]) -> list[Line]:
    """Reorder the lines column by column if the page was drawn straight across its columns."""
    rows = group_rows(page)
    across = [row for row in rows if len(row) > 1 and all(line.text.count(" ") >= 3 for line in row)]
    lefts = Counter(round(line.left) for row in across for line in row[1:])
    if not (gutters := [left - 2 for left, count in lefts.items() if count >= max(3, len(across) / 3)]):
        return page
    ordered: list[Line] = []
    for is_wide, lines in groupby(page, lambda line: any(line.left < gutter < line.right for gutter in gutters)):
        ordered += sorted(lines, key=lambda line: 0 if is_wide else sum(line.left > gutter for gutter in gutters))
    return ordered


def _continues(paragraph: Paragraph, line: Line, leading: float, size: float) -> bool:
    """Return True if `line` continues `paragraph`. `leading` is the usual line spacing, in ems."""
    last = paragraph.lines[-1]
    has_ended = re.search(_SENTENCE_END, last.text[-16:])
    if paragraph.is_row or (abs(last.size - line.size) > 0.08 * size and not last.text.endswith("-")):
        return False
    if line.size > 1.15 * size:  # a heading
        return 0 < last.y - line.y < 1.6 * line.size
    is_item = re.match(rf"{BULLET}|[✓✗☐☑] ", line.text) or (has_ended and re.match(_ITEM, line.text))
    if is_item or division_level(last.text):
        return False
    if line.text[0].islower() and not has_ended:
        return True
    if not 0 < last.y - line.y < 1.25 * leading * line.size:  # There is a gap, or a new column starts.
        is_full = last.right - last.left > 15 * size and line.y > last.y and not division_level(line.text)
        return is_full and not has_ended and last.bold == line.bold and last.size <= size
    if last.bold != line.bold and (has_ended or len(paragraph.lines) == 1):
        return False
    right = max(other.right for other in (line, *paragraph.lines[-3:]))
    # The next word would have fitted on the last line.
    has_room = right - last.right > 0.55 * line.size * (len(line.text.split()[0]) + 4)
    is_indented = line.left - last.left > 0.7 * line.size
    return not (has_room or (has_ended and is_indented))


def _rejoin_interrupted(paragraphs: list[Paragraph], size: float) -> list[Paragraph]:
    """Rejoin paragraphs that a figure or a table interrupts in the middle of a sentence."""
    rejoined: list[Paragraph] = []
    unfinished = None
    for paragraph in paragraphs:
        first, last = paragraph.lines[0], paragraph.lines[-1]
        is_text = abs(first.size - size) < 0.05 * size and not re.match(r"(?:Fig(?:ure|\.)|Table) ?\d", first.text)
        if unfinished and is_text and first.text[0].islower() and len(paragraph.lines) > 1:
            unfinished.lines += paragraph.lines
            paragraph = unfinished
        else:
            rejoined.append(paragraph)
        if is_text and len(paragraph.lines) > 1:
            unfinished = None if re.search(_SENTENCE_END, last.text[-16:]) else paragraph
    return rejoined


def paragraph_texts(paragraphs: list[Paragraph]) -> Iterator[str]:
    """Join each paragraph's lines. The document's other words tell whether a hyphen at a line's end is a real one."""
    texts = ["\n".join(line.text for line in paragraph.lines) for paragraph in paragraphs]
    unbroken = re.sub(r"\b\w+-\n\w+", " ", " ".join(texts).lower())
    words, compounds = set(re.findall(r"\w+", unbroken)), set(re.findall(r"\b(?=(\w+-\w+))", unbroken))

    def joined(found: re.Match[str]) -> str:
        first, second = found[1].lower(), found[2].lower()
        if f"{first}-{second}" in compounds:
            return f"{found[1]}-"
        if first + second in words and not first.isdigit():
            return found[1]
        if second in ("and", "und", "oder"):  # as in "pre- and post-war"
            return f"{found[1]}- "
        are_words = {first, second} <= words and min(len(first), len(second)) > 3
        are_words = are_words and first not in _PREFIXES and second not in _SUFFIXES
        return found[1] + "-" * (are_words or first[-1].isdigit() or not found[2][0].islower())

    for text in texts:
        yield re.sub(r"(?<=\S[–—])\n|(?<=\w/)\n", "", re.sub(r"\b(\w+)-\n(?=(\w+))", joined, text))
