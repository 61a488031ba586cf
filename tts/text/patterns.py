"""Provides helpers for writing regular expressions and word lists."""

import functools
from typing import Any

KEY_VERBS = "press(?:es|ed|ing)?|dial(?:s|l?ed|l?ing)?|enter|hit|tap|push"  # These precede the name of a key.


@functools.cache
def compiled(pattern: str) -> Any:
    """Compile a pattern with the `regex` package on first use, which keeps importing this package fast.

    Unlike `re`, it supports Unicode scripts, and partial matches for text that is still arriving.
    """
    import regex

    return regex.compile(pattern, regex.VERSION0)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def word_map(entries: str) -> dict[str, str]:
    """Parse a mapping that is written as "km kilometer, nm nanometer"."""
    return dict(entry.strip().split(" ", 1) for entry in entries.split(","))
