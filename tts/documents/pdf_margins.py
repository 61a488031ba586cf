"""Takes from a PDF's pages what stands around their text: running heads, page and line numbers, and footnotes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tts.documents.document import Sieve
from tts.documents.headings import division_level
from tts.documents.pdf_lines import RAISED_FROM, Line

_PAGE_NUMBER = (
    r"(?i:(?:page|p\.|seite|p[áa]gina) ?)?[-–—\[(]? ?(?:\d{1,4}|[ivxl]{1,6}) ?[-–—\])]?(?: ?(?:of|/|von|de) ?\d+)?"
)
_NOTE_START = rf"{RAISED_FROM}|[*∗]{{1,2}} ?\w|[†‡¹²³⁴-⁹]|\d{{1,3}}[.)]? ?[^\W\d]"
_LEADER = r"(?:\. ?){5,} ?(?:\d{1,4}|[ivxl]{1,6})?$"


def without_margins(pages: list[list[Line]], size: float, sieve: Sieve) -> list[list[Line]]:
    """`size` is that of the running text."""
    for find in (_set_sideways, _line_numbers, _running_heads, _footnotes, _contents):
        dropped = {id(line) for kind, line in find(pages, size) if sieve.drops(kind, line.text)}
        pages = [[line for line in page if id(line) not in dropped] for page in pages]
    return pages


def _set_sideways(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Such as the stamp of an archive."""
    for page in pages:
        usual = max(range(4), key=lambda turns: sum(len(line.text) for line in page if line.turns == turns))
        yield from (("heads", line) for line in page if line.turns != usual)


def _line_numbers(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Numbers that rise by even steps, in a margin that no text reaches."""
    for page in pages:
        numbers = [line for line in page if re.fullmatch(r"[0-9]{1,4}", line.text)]
        others = [line for line in page if not line.text.isdigit()]
        if len(numbers) < 3 or sum(line.text.count(" ") > 3 for line in others) < len(others) / 2:
            continue  # without running text, they are a table's
        left, right = min(line.left for line in others), max(line.right for line in others)
        for side in ([each for each in numbers if each.right < left], [each for each in numbers if each.left > right]):
            steps = Counter(int(b.text) - int(a.text) for a, b in pairwise(sorted(side, key=lambda line: -line.y)))
            if max(steps[1], steps[5], steps[10]) >= max(2, len(side) / 2):
                yield from (("numbers", line) for line in side)


def _running_heads(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Outer rows, at a height where most pages have a page number or the words of another page."""
    taken: set[int] = set()
    for outermost, depth in ((max, 0), (min, 0), (max, 1), (min, 1)):
        by_height: defaultdict[int, list[tuple[int, str, list[Line]]]] = defaultdict(list)
        for index, page in enumerate(pages):
            if rest := [line for line in page if id(line) not in taken]:
                y = outermost(line.y for line in rest)
                row = [line for line in rest if abs(line.y - y) < size / 2]
                is_apart = all(not size / 2 <= abs(line.y - y) < 1.5 * size for line in rest)
                if len(row) < len(rest) and all(line.size < 1.3 * size for line in row):
                    by_height[round(y / 3)].append((index, " ".join(line.text for line in row), row))
                if not depth and is_apart and len(row) < len(rest) and _is_page_number(row, size):
                    taken.add(id(row[0]))
                    yield "numbers", row[0]
        for rows in by_height.values():
            wordings = Counter(_wording(text) for _, text, _ in rows)
            offsets = Counter(offset for index, text, _ in rows for offset in _offsets(text, index))
            running = [
                wordings[_wording(text)] > 1
                or (not division_level(text) and any(offsets[offset] > 1 for offset in _offsets(text, index)))
                for index, text, _ in rows
            ]
            if sum(running) > max(1, 0.6 * len(rows), depth * len(pages) / 2):
                for line in (line for _, _, row in rows for line in row if id(line) not in taken):
                    taken.add(id(line))
                    yield "numbers" if re.fullmatch(_PAGE_NUMBER, line.text) else "heads", line


def _is_page_number(row: list[Line], size: float) -> bool:
    return len(row) == 1 and row[0].size < 1.15 * size and bool(re.fullmatch(_PAGE_NUMBER, row[0].text))


def _wording(text: str) -> str:
    """Without a page number. But "Chapter 2" and "Chapter 3" differ."""
    return text if division_level(text) else re.sub(r"^\d+ | \d+$|(?i:page) \d+|^\W*\d+\W*$", "", text)


def _offsets(text: str, index: int) -> set[int]:
    return {int(number) - index for number in re.findall(r"^[0-9]{1,4}\b|\b[0-9]{1,4}$", text)}


def _footnotes(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """Small type below all the running text of its column, from a note's mark on."""
    runs_on = False
    for page in pages:
        text = [line for line in page if line.size > 0.93 * size and len(line.text) > 3]
        notes: list[Line] = []
        in_note = False
        for line in page:
            column = (other.y for other in text if other.left < line.right + size and line.left < other.right)
            is_mark = re.match(_NOTE_START, line.text) or (line.text.isdigit() and line.size < 0.75 * size)
            goes_on = abs(notes[-1].y - line.y) < 3 * size if in_note else runs_on and line.text[0].islower()
            in_note = bool(line.size <= 0.93 * size and (is_mark or goes_on) and line.y < min(column, default=line.y))
            notes += [line] if in_note else []
        is_list = sum(len(line.text) for line in notes) > 2 * sum(len(line.text) for line in text)  # of references
        runs_on = bool(notes) and not is_list and notes[-1].text[-1] not in ".!?"
        yield from (("footnotes", line) for line in notes if not is_list)


def _contents(pages: list[list[Line]], size: float) -> Iterator[tuple[str, Line]]:
    """The rows from the first with a row of dots to the last, on a page that has several."""
    for page in pages:
        if len(heights := [line.y for line in page if re.search(_LEADER, line.text[-40:])]) >= 3:
            low, high = min(heights) - size / 2, max(heights) + size / 2
            yield from (("contents", line) for line in page if low < line.y < high)
