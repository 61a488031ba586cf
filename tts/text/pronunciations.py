"""Reads and checks pronunciation lists."""

import csv
import json
import re
from collections.abc import Mapping
from pathlib import Path

from tts.errors import InputError
from tts.files import read_bytes
from tts.text.encoding import decode_text

MOST_ENTRIES = 5000
LONGEST_WRITTEN = 100
LONGEST_SPOKEN = 200
LARGEST_LIST = 1024 * 1024

_TOO_LARGE = "The pronunciation list is over the limit of 1 MB. Shorten it."
_TOO_MANY = f"The pronunciation list is over the limit of {MOST_ENTRIES} entries. Shorten it."


def load_pronunciations(path: Path) -> dict[str, str]:
    return parse_pronunciations(decode_text(read_bytes(path, 2 * LARGEST_LIST, _TOO_LARGE)))


def parse_pronunciations(text: str) -> dict[str, str]:
    """A JSON object, or one `written = spoken` a line. A tab, comma or semicolon may stand for the `=`."""
    if len(text) > LARGEST_LIST:
        raise InputError(_TOO_LARGE)
    text = text.removeprefix("\ufeff")
    entries = _parse_json(text) if text.lstrip().startswith("{") else _parse_lines(text)
    check_pronunciations(entries)
    return entries


def check_pronunciations(entries: Mapping[str, str]) -> None:
    if len(entries) > MOST_ENTRIES:
        raise InputError(_TOO_MANY)
    for number, (written, spoken) in enumerate(entries.items(), 1):
        _check_entry(written, spoken, f"Entry {number}")


def _check_entry(written: object, spoken: object, place: str) -> None:
    if not (isinstance(written, str) and isinstance(spoken, str) and written.strip() and spoken.strip()):
        raise InputError(f"{place} of the pronunciation list needs text on both sides, as in: SQL = sequel")
    if len(written) > LONGEST_WRITTEN or len(spoken) > LONGEST_SPOKEN:
        raise InputError(
            f"{place} of the pronunciation list is too long. "
            f"Keep to {LONGEST_WRITTEN} written and {LONGEST_SPOKEN} spoken characters."
        )


def _parse_json(text: str) -> dict[str, str]:
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InputError(
            f'Line {line} of the pronunciation list is not valid JSON. Write it like {{"SQL": "sequel"}}.'
        ) from error


def _parse_lines(text: str) -> dict[str, str]:
    entries: list[tuple[str, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(" \t\xa0,;") or re.match(r"\s*#(?!\w[^\s=]*\s*=)", line):  # "#tag = ..." is an entry
            continue
        fields = _fields(re.split(r"\s#\s", line)[0].strip()[:10_000])
        if len(fields) != 2:
            raise InputError(f"Line {number} of the pronunciation list is not a pair. Write it like: SQL = sequel")
        written, spoken = (" ".join(field.split()) for field in fields)
        _check_entry(written, spoken, f"Line {number}")
        if (written.lower(), spoken.lower()) != ("written", "spoken"):  # a spreadsheet's header
            entries.append((written, spoken))
        if len(entries) > MOST_ENTRIES:
            raise InputError(_TOO_MANY)
    return dict(entries)


def _fields(line: str) -> list[str]:
    for equals in (" => ", " -> ", " = "):
        if equals in line:
            return line.split(equals, 1)
    if "=" in line and "\t" not in line:
        return line.split("=", 1)
    delimiter = next((mark for mark in "\t;" if mark in line), ",")
    return [field for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) if field]
