"""Runs ordered regex rules that replace written forms with spoken ones. The first rule to match a span wins."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tts.spacing import cached_pattern

MASK = "\0"  # Replaces the text that an earlier rule matched. Patterns can detect it as \0.
CONTEXT_CHARS = 60  # On each side of a match.


@dataclass(frozen=True)
class Edit:
    """The spoken replacement for `text[start:end]`."""

    start: int
    end: int
    spoken: str


@dataclass(frozen=True)
class RuleMatch:
    """A rule's match, with the original text on both sides. Indexing it gives a group, or "" if that is unset."""

    match: re.Match[str]
    before: str
    after: str

    def __getitem__(self, group: int | str) -> str:
        return self.match[group] or ""

    def follows(self, pattern: str) -> bool:
        """Return True if the text before the match ends with `pattern`."""
        return bool(cached_pattern(f"(?:{pattern})$").search(self.before))

    def follows_word(self, words: str) -> bool:
        """Return True if the word before the match is one of the alternatives in `words`, in any case."""
        return self.follows(rf"(?i:\b(?:{words})) ")

    def precedes(self, pattern: str) -> bool:
        """Return True if the text after the match starts with `pattern`."""
        return bool(cached_pattern(pattern).match(self.after))


@dataclass(frozen=True)
class Rule:
    """A pattern, and a function that returns the words for its matches."""

    pattern: str
    verbalize: Callable[[RuleMatch], str | None]  # Returning None leaves the match to later rules.
    prefilter: str = r"\d"  # The rule is skipped unless the text matches this cheap pattern.


def find_edits(rules: Iterable[Rule], text: str, before: str) -> list[Edit]:
    """Return non-overlapping edits in text order. `before` is earlier text that the rules see as context."""
    edits = []
    unmatched = text
    whole = before + text
    present: dict[str, bool] = {}
    for rule in rules:
        if rule.prefilter not in present:
            present[rule.prefilter] = bool(cached_pattern(rule.prefilter).search(text))
        if not present[rule.prefilter]:
            continue
        for match in cached_pattern(rule.pattern).finditer(unmatched):
            start, end = match.span()
            left = whole[max(0, len(before) + start - CONTEXT_CHARS) : len(before) + start]
            if (
                MASK not in match[0]
                and (spoken := rule.verbalize(RuleMatch(match, left, text[end : end + CONTEXT_CHARS]))) is not None
            ):
                edits.append(Edit(start, end, spoken))
                unmatched = unmatched[:start] + MASK * (end - start) + unmatched[end:]
    return sorted(edits, key=lambda edit: edit.start)


def apply_rules(rules: Iterable[Rule], text: str) -> str:
    """Return `text` with the rules applied, for callers that do not need source offsets."""
    for edit in reversed(find_edits(rules, text, "")):
        text = f"{text[: edit.start]} {edit.spoken} {text[edit.end :]}"
    return re.sub(r" (?=[,.])", "", " ".join(text.split()))


def any_of(words: Iterable[str]) -> str:
    """Return a pattern that matches any of `words`, trying the longest first."""
    return "(?:" + "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) + ")"
