"""Reads and checks pronunciation lists."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tts.errors import InputError
from tts.files import read_bytes
from tts.text.encoding import decode_text
from tts.text.pronunciation_table import table_entries
from tts.text.spoken_forms import check_ipa

MAX_ENTRIES = 5000
MAX_WRITTEN_CHARS = 100
MAX_SPOKEN_CHARS = 200
MAX_LIST_CHARS = 1024 * 1024

_TOO_LARGE = "The pronunciation list is over the limit of 1 MB. Shorten it."
_TOO_MANY = f"The pronunciation list is over the limit of {MAX_ENTRIES} entries. Shorten it."


def load_pronunciations(path: Path) -> dict[str, str]:
    """Read a pronunciation list from a file. Thread-safe.

    Args:
        path: A file in UTF-8, UTF-16, UTF-32 or Windows-1252, in a format that `parse_pronunciations` accepts.

    Returns:
        The spoken form of each written form.

    Raises:
        InputError: The file is unreadable, malformed or over a limit.
    """
    return parse_pronunciations(decode_text(read_bytes(path, 2 * MAX_LIST_CHARS, _TOO_LARGE), is_prose=False))


def parse_pronunciations(text: str) -> dict[str, str]:
    """Parse a pronunciation list. Thread-safe.

    Args:
        text: A JSON object, a table with a header, or one `written = spoken` entry per line. A tab, comma or semicolon
            may replace the `=`.

    Returns:
        The spoken form of each written form.

    Raises:
        InputError: The list is malformed or over a limit.
    """
    if len(text) > MAX_LIST_CHARS:
        raise InputError(_TOO_LARGE)
    text = _without_fences(text)
    is_json = text.lstrip().startswith("{")
    entries = _parse_json(text) if is_json else _collect_entries(table_entries(text) or _line_entries(text))
    check_pronunciations(entries)
    return entries


def with_entry(text: str, written: str, spoken: str) -> str:
    """Return the text of a list with this entry in place of any for the same word. A blank `spoken` removes it.

    Other lines and comments are kept, except that a table or JSON is rewritten as lines.
    """
    written, spoken, entries = " ".join(written.split()), " ".join(spoken.split()), parse_pronunciations(text)
    if spoken:
        _check_entry(written, spoken, "This entry")
        if parse_pronunciations(line := f"{written} = {spoken}") != {written: spoken}:
            raise InputError(f"'{line}' cannot be an entry of the pronunciation list. Leave out any # and =.")
    text = _without_fences(text).strip()
    if text.startswith("{") or table_entries(text):
        text = "\n".join(" = ".join(entry) for entry in entries.items())
    replaced = {number for number, each, _ in _line_entries(text) if _entry_key(each) == _entry_key(written)}
    lines = [line for number, line in enumerate(text.splitlines(), 1) if number not in replaced]
    return "\n".join(lines + [f"{written} = {spoken}"] * bool(spoken))


def _entry_key(written: str) -> str:
    """An entry in capitals matches only capitals, so "US" and "us" are separate entries."""
    return written if written.isupper() else written.casefold()


def _without_fences(text: str) -> str:
    """A list that was copied from a chat has code fences."""
    return re.sub(r"(?m)^```\w*\r?$", "", text.removeprefix("\ufeff"))


def check_pronunciations(entries: Mapping[str, str]) -> None:
    """Raise `InputError` if there are too many entries, or if one is empty, too long or has invalid IPA."""
    if len(entries) > MAX_ENTRIES:
        raise InputError(_TOO_MANY)
    for number, (written, spoken) in enumerate(entries.items(), 1):
        _check_entry(written, spoken, f"Entry {number}")


def _check_entry(written: object, spoken: object, place: str) -> None:
    if not (isinstance(written, str) and isinstance(spoken, str) and written.strip() and spoken.strip()):
        raise InputError(f"{place} of the pronunciation list needs text on both sides, as in: SQL = sequel")
    if len(written) > MAX_WRITTEN_CHARS or len(spoken) > MAX_SPOKEN_CHARS:
        raise InputError(
            f"{place} of the pronunciation list is too long. "
            f"Keep to {MAX_WRITTEN_CHARS} written and {MAX_SPOKEN_CHARS} spoken characters."
        )
    check_ipa(spoken, f"{place} of the pronunciation list")


def _parse_json(text: str) -> dict[str, str]:
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InputError(
            f'Line {line} of the pronunciation list is not valid JSON. Write it like {{"SQL": "sequel"}}.'
        ) from error


def _collect_entries(entries: Iterable[tuple[int, str, str]]) -> dict[str, str]:
    collected = {}
    for count, (line, written, spoken) in enumerate(entries, 1):
        _check_entry(written, spoken, f"Line {line}")
        if count > MAX_ENTRIES:
            raise InputError(_TOO_MANY)
        collected[written] = spoken
    return collected


def _line_entries(text: str) -> Iterator[tuple[int, str, str]]:
    lines = text.splitlines()
    delimiters = sorted("\t;,", key=lambda mark: -sum(mark in line for line in lines))
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t\xa0,;") or re.match(r"\s*#(?!\w[^\s=]*\s*=)", line):  # "#tag = ..." is an entry
            continue
        if number == 1 and re.fullmatch("sep=.", line):  # Excel names its delimiter in this way.
            continue
        fields = _fields(re.split(r"\s#\s", line)[0].strip()[:10_000], delimiters)
        if len(fields) != 2:
            fix = " To use two columns of several, name them in a header: Written, Spoken" if fields[2:] else ""
            raise InputError(f"Line {number} of the pronunciation list is not a pair, as in: SQL = sequel.{fix}")
        written, spoken = (" ".join(field.split()) for field in fields)
        if (written.lower(), spoken.lower()) not in (("written", "spoken"), ("word", "pronunciation")):
            yield number, written, spoken


def _fields(line: str, delimiters: list[str]) -> list[str]:
    """Split a line at an equals sign or arrow, or else at the first of `delimiters` that gives two fields."""
    for equals in (" => ", " -> ", " = "):
        if equals in line:
            return line.split(equals, 1)
    if "=" in line and "\t" not in line:
        return line.split("=", 1)
    cuts = [list(filter(None, *csv.reader([line], delimiter=mark, skipinitialspace=True))) for mark in delimiters]
    return next((fields for fields in cuts if len(fields) == 2), max(cuts, key=len))
