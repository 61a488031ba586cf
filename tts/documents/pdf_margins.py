"""Removes running heads, page and line numbers, footnotes and tables of contents from the pages of a PDF.

Each `_find_*` function yields the lines of one category, paired with their key of `OMISSIONS`.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from tts.documents.document import OmissionFilter
from tts.documents.headings import division_level
from tts.documents.pdf_lines import Line
from tts.documents.pdf_paragraphs import group_rows
from tts.documents.superscripts import SUP_END, SUP_START, wrap_superscript

_PAGE_NUMBER = (
    r"(?i:(?:page|p\.|seite|p[áa]gina) ?)?[-–—\[(]? ?(?:\d{1,4}|[ivxl]{1,6}) ?[-–—\])]?(?: ?(?:of|/|von|de) ?\d+)?"
)
_NOTE_LABEL = r"([*∗]{1,2}|\d{1,3})[.)]? ?[^\W\d]"  # It is not raised, so it might also start a table row.
_CONTENTS_ROW = r"(?:\. ?){5} *(\d{1,4}|[ivxl]{1,6})$"
_NUMBER_AT_EDGE = r"^\d+ | \d+$|(?i:page) \d+|^\W*\d+\W*$"
MAX_STAMP_CHARS = 200
MAX_TABLE_HEADER_CHARS = 40


@dataclass
class _OuterRow:
    """A row at the top or bottom of a page, which may be a running head or foot."""

    page: int
    lines: list[Line]
    is_isolated: bool  # True if a gap separates it from the rest of the page's text.

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


def remove_margins(pages: list[list[Line]], size: float, omissions: OmissionFilter) -> list[list[Line]]:
    """Return the pages with only their main text. `size` is the font size of the body text."""
    pages = [_with_headers_upright(page) for page in _remove_lines(_find_stamps(pages, size), pages, omissions)]
    for find in (_find_line_numbers, _find_running_heads, _find_footnotes, _find_contents_rows):
        pages = _remove_lines(find(pages, size), pages, omissions)
    return pages


def _remove_lines(
    found: Iterator[tuple[str, Line]], pages: list[list[Line]], omissions: OmissionFilter
) -> list[list[Line]]:
    dropped = {id(line) for kind, line in found if omissions.omit(kind, line.text)}
    return [[line for line in page if id(line) not in dropped] for page in pages]


def _dominant_turns(page: list[Line]) -> int:
    """Return the rotation, in quarter turns, that most of the page's text has."""
    return max(range(4), key=lambda turns: sum(len(line.text) for line in page if line.turns == turns))


def _upright(line: Line, turns: int) -> Line:
    """Place a rotated line at its starting point among lines that have `turns`."""
    start = complex(line.left, line.y) * 1j ** (line.turns - turns)
    return replace(line, left=start.real, right=start.real + line.size, y=start.imag, turns=turns)


def _find_stamps(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Yield short rotated text outside the text area, such as an archive's stamp, and large watermarks."""
    for page in pages:
        usual = _dominant_turns(page)
        text = [line for line in page if line.turns == usual and line.size > 0.75 * size]
        rotated = [(line, _upright(line, usual).left) for line in page if line.turns != usual]
        left, right = min((line.left for line in text), default=0), max((line.right for line in text), default=0)
        beside = []
        for line, x in rotated:
            slack = 0 if line.size > 1.5 * size else 1.5 * size  # A table's header may overhang its column.
            if not left - slack < x < right + slack or line.size > 3 * size:
                beside.append(line)
        if sum(len(line.text) for line in beside) <= MAX_STAMP_CHARS:
            yield from (("heads", line) for line in beside)


def _with_headers_upright(page: list[Line]) -> list[Line]:
    """Make a table's rotated column headers one row."""
    usual = _dominant_turns(page)
    if any(line.turns != usual and len(line.text) > MAX_TABLE_HEADER_CHARS for line in page):
        return page
    return [line if line.turns == usual else _upright(line, usual) for line in page]


def _find_line_numbers(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Yield numbers that increase in equal steps, in a margin that has no other text."""
    for page in pages:
        numbers = [line for line in page if re.fullmatch(r"[0-9]{1,4}", line.text)]
        others = [line for line in page if not line.text.isdigit()]
        if len(numbers) < 3 or sum(line.text.count(" ") > 3 for line in others) < len(others) / 2:
            continue  # Without body text, the numbers belong to a table.
        left, right = min(line.left for line in others), max(line.right for line in others)
        for side in ([each for each in numbers if each.right < left], [each for each in numbers if each.left > right]):
            steps = Counter(int(b.text) - int(a.text) for a, b in pairwise(sorted(side, key=lambda line: -line.y)))
            if max(steps[1], steps[5], steps[10]) >= max(2, len(side) / 2):
                yield from (("numbers", line) for line in side)


def _find_running_heads(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Yield top and bottom rows that hold a page number, or that repeat at the same height on other pages."""
    taken: set[int] = set()
    for outermost, depth in ((max, 0), (min, 0), (max, 1), (min, 1)):
        by_height: defaultdict[int, list[_OuterRow]] = defaultdict(list)
        for index, page in enumerate(pages):
            if rest := [line for line in page if id(line) not in taken]:
                y = outermost(line.y for line in rest)
                row = [line for line in rest if abs(line.y - y) < size / 2]
                if len(row) == len(rest) or _is_table_row(row, rest, size):
                    continue
                is_isolated = all(not size / 2 <= abs(line.y - y) < 1.5 * size for line in rest if line.text.strip("_"))
                if all(line.size < 1.3 * size for line in row):
                    by_height[round(y / 3)].append(_OuterRow(index, row, is_isolated))
                if not depth and is_isolated and _is_page_number(row, size):
                    taken.add(id(row[0]))
                    yield "numbers", row[0]
        for rows in by_height.values():
            for line in _repeating(rows, size, len(pages), depth):
                if id(line) not in taken:
                    taken.add(id(line))
                    yield "numbers" if line.text.isdigit() or re.fullmatch(_PAGE_NUMBER, line.text) else "heads", line


def _repeating(rows: list[_OuterRow], size: float, page_count: int, depth: int) -> Iterator[Line]:
    """Yield the running heads among rows that are at the same height on their pages."""
    wordings = Counter(_wording(row, size) for row in rows)
    offsets = Counter(offset for row in rows for offset in _offsets(row.text, row.page))
    repeats = [wordings[_wording(row, size)] for row in rows]
    is_numbered = [
        not division_level(row.text) and any(offsets[offset] > 1 for offset in _offsets(row.text, row.page))
        for row in rows
    ]
    running = sum(count > 1 or numbered for count, numbered in zip(repeats, is_numbered, strict=True))
    are_page_numbers = running > 2 and all(row.is_isolated and row.text.isdigit() for row in rows)
    if running > max(1, 0.6 * len(rows), 0 if are_page_numbers else depth * page_count / 2):
        for row, count, numbered in zip(rows, repeats, is_numbered, strict=True):
            # A row that touches the text is the text's own first or last line, unless the evidence is strong.
            if (row.is_isolated and not division_level(row.text)) or count > 2 or (numbered and running > 2):
                yield from row.lines


def _is_table_row(row: list[Line], page: list[Line], size: float) -> bool:
    """Return True if the row has cells that line up with those of the next row."""
    near = [line for line in page if size / 2 <= abs(line.y - row[0].y) < 2.5 * size]
    aligned = sum(any(abs(a.left - b.left) < 2 or abs(a.right - b.right) < 2 for b in near) for a in row[:8])
    is_columns = len(row) == 2 and any(line.text.count(" ") > 3 for line in near)
    return aligned >= max(2, min(len(row), 3)) and not is_columns


def _is_page_number(row: list[Line], size: float) -> bool:
    """Return True if the row is only a page number. A number that could be a year does not count."""
    is_year = re.fullmatch(r"1[5-9]\d\d|20\d\d", row[0].text)
    return len(row) == 1 and row[0].size < 1.15 * size and not is_year and bool(re.fullmatch(_PAGE_NUMBER, row[0].text))


def _wording(row: _OuterRow, size: float) -> str:
    """Return the row's text without its page number. The number of a heading such as "Chapter 2" is kept."""
    if row.is_isolated and all(line.size < 0.8 * size for line in row.lines) and SUP_START not in row.text:
        return re.sub(r"\d{4,}", "", re.sub(_NUMBER_AT_EDGE, "", row.text))  # A printer's slug line has a counter.
    return row.text if division_level(row.text) else re.sub(_NUMBER_AT_EDGE, "", row.text)


def _offsets(text: str, index: int) -> set[int]:
    """Return the difference between the page index and each number at either end of `text`."""
    return {int(number) - index for number in re.findall(r"^[0-9]{1,4}\b|\b[0-9]{1,4}$", text)}


def _find_footnotes(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Yield small text that is below all the body text of its column, starting at a footnote mark."""
    continues_from_page = False
    for page in pages:
        text = [line for line in page if line.size > 0.93 * size and len(line.text) > 3]
        notes: list[Line] = []
        in_note, marks = False, _note_marks(page)
        for line in page:
            column = (other.y for other in text if other.left < line.right + size and line.left < other.right)
            label = re.match(_NOTE_LABEL, line.text)
            is_mark = re.match(rf"{SUP_START}|[†‡¹²³⁴-⁹]", line.text) or (label and label[1] in marks)
            is_mark = is_mark or (line.text in marks and line.size < 0.75 * size)
            # A note may continue from the previous column or page.
            is_unfinished = notes[-1].text[-1] not in ".!?" if in_note else continues_from_page
            continues = (in_note and abs(notes[-1].y - line.y) < 3 * size) or (is_unfinished and line.text[0].islower())
            in_note = bool(line.size <= 0.93 * size and (is_mark or continues) and line.y < min(column, default=line.y))
            notes += [line] if in_note else []
        is_list = sum(len(line.text) for line in notes) > 2 * sum(len(line.text) for line in text)  # A reference list.
        continues_from_page = bool(notes) and not is_list and notes[-1].text[-1] not in ".!?"
        yield from (("footnotes", line) for line in notes if not is_list)


def _note_marks(page: list[Line]) -> set[str]:
    """Return the footnote labels that the page's text refers to."""
    text = "\n".join(line.text for line in page)
    text = re.sub("[¹²³⁰⁴-⁹]+", lambda found: wrap_superscript(unicodedata.normalize("NFKC", found[0])), text)
    numbers = re.findall(rf"(?<=.){SUP_START}(.+?){SUP_END}", text)
    return {*re.findall(r"\d+|[*∗]+", " ".join(numbers)), *re.findall(r"(?<=[\w.,;)”])[*∗]{1,2}(?!\w)", text)}


def _find_contents_rows(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Yield the rows of a table of contents, which have dot leaders and increasing page numbers."""
    for page in pages:
        listed = [
            (row[0].y, found[1])
            for row in group_rows(page)
            if (found := re.search(_CONTENTS_ROW, " ".join(line.text for line in row)[-40:]))
        ]
        numbers = [int(number) for _, number in listed if number.isdigit()]
        if len(listed) >= 3 and sum(b < a for a, b in pairwise(numbers)) <= len(numbers) / 10:
            low, high = min(y for y, _ in listed) - size / 2, max(y for y, _ in listed) + size / 2
            yield from (("contents", line) for line in page if low < line.y < high)
