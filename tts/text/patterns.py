"""Patterns are compiled on first use, which keeps the import quick."""

import functools
from typing import Any


@functools.cache
def compiled(pattern: str) -> Any:
    """`regex` has what `re` lacks: Unicode scripts, and partial matches for text that is still arriving."""
    import regex

    return regex.compile(pattern, regex.VERSION0)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def table(entries: str) -> dict[str, str]:
    """A mapping written as "km kilometer, nm nanometer"."""
    return dict(entry.strip().split(" ", 1) for entry in entries.split(","))
