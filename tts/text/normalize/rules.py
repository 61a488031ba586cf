"""Rules that replace written forms with spoken ones, and the order in which they claim text."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tts.spacing import compiled

CLAIMED = "\0"  # masks text that an earlier rule has replaced
_REACH = 60  # characters of context on each side


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    spoken: str


@dataclass(frozen=True)
class Found:
    """A match, and the written text around it."""

    match: re.Match[str]
    before: str
    after: str

    def __getitem__(self, group: int | str) -> str:
        return self.match[group] or ""

    def follows(self, pattern: str) -> bool:
        return bool(compiled(f"(?:{pattern})$").search(self.before))

    def precedes(self, pattern: str) -> bool:
        return bool(compiled(pattern).match(self.after))


@dataclass(frozen=True)
class Rule:
    pattern: str
    say: Callable[[Found], str | None]  # None leaves the match to later rules
    needs: str = r"\d"  # a quick test, shared between rules, that spares most prose the pattern


def find_edits(rules: Iterable[Rule], text: str, before: str) -> list[Edit]:
    """Edits that do not overlap, in the order of the text. Earlier rules win."""
    edits = []
    free = text
    whole = before + text
    present: dict[str, bool] = {}
    for rule in rules:
        if rule.needs not in present:
            present[rule.needs] = bool(compiled(rule.needs).search(text))
        if not present[rule.needs]:
            continue
        for match in compiled(rule.pattern).finditer(free):
            start, end = match.span()
            left = whole[max(0, len(before) + start - _REACH) : len(before) + start]
            if (
                CLAIMED not in match[0]
                and (spoken := rule.say(Found(match, left, text[end : end + _REACH]))) is not None
            ):
                edits.append(Edit(start, end, spoken))
                free = free[:start] + CLAIMED * (end - start) + free[end:]
    return sorted(edits, key=lambda edit: edit.start)


def apply_rules(rules: Iterable[Rule], text: str) -> str:
    for edit in reversed(find_edits(rules, text, "")):
        text = f"{text[: edit.start]} {edit.spoken} {text[edit.end :]}"
    return re.sub(r" (?=[,.])", "", " ".join(text.split()))


def either(words: Iterable[str]) -> str:
    """A pattern for any of `words`, the longest first."""
    return "(?:" + "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) + ")"
