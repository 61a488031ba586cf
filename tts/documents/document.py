"""What a file comes out as, and the account of what was left out of it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tts.errors import InputError

Matter = Literal["front", "body", "back"]

OMISSIONS = {
    "footnotes": "footnotes",
    "heads": "running heads",
    "numbers": "page and line numbers",
    "hidden": "hidden text",
    "menus": "menus and banners",
    "contents": "the table of contents",
    "pictures": "descriptions of pictures",
    "boilerplate": "Project Gutenberg's notices",
}


@dataclass(frozen=True)
class Chapter:
    title: str
    text: str  # to show and to speak: Markdown whose escapes cannot be seen
    matter: Matter = "body"


@dataclass(frozen=True)
class Document:
    chapters: tuple[Chapter, ...]  # at least one of them is of the body
    title: str = ""
    author: str = ""
    language: str = ""  # as the file declares it, such as "en-GB"
    date: str = ""
    cover: bytes | None = field(default=None, repr=False)  # a picture file
    left_out: Mapping[str, int] = field(default_factory=dict)  # words, by the keys of `OMISSIONS`
    remark: str = ""  # on what could not be read at all

    @property
    def text(self) -> str:
        return "\n\n".join(chapter.text for chapter in self.chapters).strip()

    @property
    def notice(self) -> str:
        """What was left out, in a sentence or two. Empty if nothing was."""
        parts = [f"{OMISSIONS[kind]} ({words:,} word{'s' * (words > 1)})" for kind, words in self.left_out.items()]
        return (f"Left out of the document: {', '.join(parts)}. " * bool(parts) + self.remark).strip()


class Sieve:
    """Decides what is left out, and counts it. `keep` names keys of `OMISSIONS`, or "all"."""

    def __init__(self, keep: str | Collection[str] = ()) -> None:
        self._kept = set(keep.replace(",", " ").split() if isinstance(keep, str) else keep)
        if unknown := self._kept - {"all", *OMISSIONS}:
            choices = ", ".join(OMISSIONS)
            raise InputError(f"Cannot keep {min(unknown)!r:.40}. Choose from: {choices}; or all.", "keep")
        self._words: Counter[str] = Counter()

    def keeps(self, kind: str) -> bool:
        return not self._kept.isdisjoint(("all", kind))

    def drops(self, kind: str, text: str) -> bool:
        """Whether `text` is to be left out. If so, it is counted."""
        if self.keeps(kind):
            return False
        self._words[kind] += sum(1 for _ in re.finditer(r"\w\S*", text))
        return True

    @property
    def left_out(self) -> dict[str, int]:
        return {kind: self._words[kind] for kind in OMISSIONS if self._words[kind]}
