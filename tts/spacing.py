"""Defines the spacing and punctuation of non-Latin scripts, for both the text front end and captions.

Chinese and Japanese put no spaces between words ("unspaced"), and use full-width punctuation ("wide").
"""

import functools
import re
from collections.abc import Iterable

# The contents of a regex character class.
UNSPACED = "\u3005-\u3007\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
WIDE_MARKS = {"。": ".", "｡": ".", "！": "!", "？": "?", "，": ",", "、": ",", "､": ",", "；": ";", "：": ":"}
WIDE_OPENERS, WIDE_CLOSERS = "「『（《〈【", "」』）》〉】"
# The punctuation of the Arabic, Indic, Armenian, Ethiopic, Khmer and Myanmar scripts.
# U+037E is the Greek question mark.
SCRIPT_MARKS = {
    **dict.fromkeys("۔।॥։።។။", "."),
    **dict.fromkeys("؟\u037e፧", "?"),
    **dict.fromkeys("،՝፣၊", ","),
    "؛": ";",
}
CLAUSE_MARKS = tuple(",;:—–，、；：،؛՝፣၊")
WIDE = "".join(WIDE_MARKS) + WIDE_OPENERS + WIDE_CLOSERS

# The cache of `re` is shared with other code, and is too small for our rules.
cached_pattern = functools.cache(re.compile)


def has_unspaced(text: str) -> bool:
    """Return True if `text` has a Chinese or Japanese character."""
    return not text.isascii() and bool(cached_pattern(f"[{UNSPACED}]").search(text))


def gap(left: str, right: str) -> str:
    """Return the separator between two neighbouring words: a space, or "" in Chinese and Japanese."""
    last = left.rstrip("\"'”’")[-1:]
    return "" if not last or last in WIDE or (has_unspaced(last) and has_unspaced(right[:1])) else " "


def join_words(words: Iterable[str]) -> str:
    """Join the non-empty words, with a space wherever their script uses one."""
    parts = [word for word in words if word]
    return "".join(gap(left, right) + right for left, right in zip(["", *parts], parts, strict=False))
