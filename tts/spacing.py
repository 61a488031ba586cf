"""Chinese and Japanese put no spaces between words, and have marks of their own. Text and captions both need that."""

import functools
import re
from collections.abc import Iterable

UNSPACED = "\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"  # for a class
WIDE_MARKS = {"。": ".", "｡": ".", "！": "!", "？": "?", "，": ",", "、": ",", "､": ",", "；": ";", "：": ":"}
WIDE_OPENERS, WIDE_CLOSERS = "「『（《〈【", "」』）》〉】"
CLAUSE_MARKS = tuple(",;:—–，、；：")
WIDE = "".join(WIDE_MARKS) + WIDE_OPENERS + WIDE_CLOSERS

compiled = functools.cache(re.compile)  # on first use. The cache of `re` is shared, and too small to count on


def has_unspaced(text: str) -> bool:
    return not text.isascii() and bool(compiled(f"[{UNSPACED}]").search(text))


def gap(left: str, right: str) -> str:
    """What stands between two neighbouring words: a space, or nothing."""
    last = left.rstrip("\"'”’")[-1:]
    return "" if not last or last in WIDE or (has_unspaced(last) and has_unspaced(right[:1])) else " "


def join_words(words: Iterable[str]) -> str:
    parts = [word for word in words if word]
    return "".join(gap(left, right) + right for left, right in zip(["", *parts], parts, strict=False))
