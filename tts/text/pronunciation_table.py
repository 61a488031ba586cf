"""Parses a pronunciation list that was exported from a spreadsheet, using its header to find the two columns."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from tts.errors import InputError
from tts.text.patterns import word_set

Row = tuple[int, list[str]]  # The line number and the cells.

DELIMITERS = "\t;,|"
ROWS_ABOVE_HEADER = 10

# Keywords identify a header cell. If a cell has keywords of both columns, as "Spoken text" does, it is the spoken one.
_SPOKEN = re.compile(
    r"pronunc|pronounc|prononc|pronún|aussprache|uitspraak|gesprochen|phonetic|respell|replacement|substitut|"
    r"\b(?:spoken|speak|speech|say|said|sounds?|reading|alias|expansion|read (?:it )?as|(?:replace|change) (?:with|to))"
    r"\b|^(?:to|read|value|output|target)$"
)
_WRITTEN = word_set(
    "written word words term terms text phrase phrases original name names spelling grapheme abbreviation acronym "
    "token entry key from find search input source replace wort begriff mot terme palabra término parola termine "
    "palavra termo woord"
)
_PHONEMES = word_set("ipa phoneme phonemes arpabet")
_MAX_HEADER_CELL_CHARS = 40


def table_entries(text: str) -> Iterator[tuple[int, str, str]] | None:
    """Return the line number, written form and spoken form of each row, or None if the list has no header."""
    for delimiter in DELIMITERS:
        rows = _rows(text, delimiter)
        above: list[Row] = []
        for number, cells in islice(rows, ROWS_ABOVE_HEADER):
            if columns := _columns(number, cells):
                # Directly below another pair, a row such as "text, speech" is an entry and not a header.
                is_first = not above or above[-1][0] < number - 1 or sum(map(bool, above[-1][1])) < 2
                return _entries(rows, cells, *columns) if is_first else None
            if any(re.search(r"\S ?(?:=|->) ?\S", cell) for cell in cells) and not cells[0].startswith(("sep=", "#")):
                break
            above.append((number, cells))
    return None


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            if any(cell.strip(":-") for cell in cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(
            f"The pronunciation list has an open quotation mark before line {reader.line_num}. Close it."
        ) from error


def _side(cell: str) -> str:
    """Classify a header cell as "written", "spoken" or "phonemes", or return "" for any other column."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())
    if len(cell) > _MAX_HEADER_CELL_CHARS or {"notes", "note", "comment", "id", "type", "part"}.intersection(words):
        return ""
    if _PHONEMES.intersection(words):
        return "phonemes"
    if _SPOKEN.search(" ".join(words)):
        return "spoken"
    return "written" if _WRITTEN.intersection(words) else ""


def _columns(number: int, cells: list[str]) -> tuple[int, int] | None:
    """Return the indices of the written and the spoken column, or None if this row is not a header."""
    sides = [_side(cell) for cell in cells]
    if "written" not in sides or {"spoken", "phonemes"}.isdisjoint(sides):
        return None
    header = f"The header on line {number} of the pronunciation list"
    found = []
    for side in ("written", "spoken" if "spoken" in sides else "phonemes"):
        places = [at for at, each in enumerate(sides) if each == side]
        plain = [at for at in places if cells[at].lower() in (side, "word", "term", "pronunciation")]
        if len(plain or places) > 1:
            names = " or ".join(repr(cells[at]) for at in plain or places)
            raise InputError(f"{header} is ambiguous: the {side} side may be {names}. Remove or rename the others.")
        found.append((plain or places)[0])
    return found[0], found[1]


def _entries(rows: Iterator[Row], header: list[str], written: int, spoken: int) -> Iterator[tuple[int, str, str]]:
    seen: dict[str, tuple[int, str]] = {}
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {number} of the pronunciation list has more cells than the header. "
                "Put quotation marks around a cell that has a separator in it."
            )
        is_comment = re.match(r"#(?!\w)", cells[0]) and not any(cells[1:])
        cells += [""] * (len(header) - len(cells))
        if is_comment or cells == header or not (cells[written] or cells[spoken]):
            continue
        first, said = seen.setdefault(cells[written], (number, cells[spoken]))
        if said != cells[spoken]:
            raise InputError(
                f"Lines {first} and {number} of the pronunciation list differ on {cells[written]!r:.40}. Keep one."
            )
        is_ipa = cells[spoken] and _side(header[spoken]) == "phonemes"
        yield number, cells[written], f"/{cells[spoken].strip('/[] ')}/" if is_ipa else cells[spoken]
