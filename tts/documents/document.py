"""Defines the public `Document` and `Chapter` types, and the filter that counts the text left out of them."""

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
    """One chapter of a document. Immutable.

    Attributes:
        title: The chapter's title, or the document's if the chapter has none.
        text: Markdown with invisible escapes, so that the same text can be displayed and spoken.
        matter: The part of the book that the chapter belongs to: `front`, `body` or `back`.
    """

    title: str
    text: str
    matter: Matter = "body"


@dataclass(frozen=True)
class Document:
    """The chapters and metadata of a file. Immutable.

    Attributes:
        chapters: The chapters in reading order. At least one belongs to the body.
        title: The declared title, or else the file's name.
        author: The declared author, or "".
        language: The declared language, such as "en-GB", or "".
        date: The declared date, or "".
        cover: The bytes of the cover image, if there is one.
        left_out: The number of omitted words for each key of `OMISSIONS`.
        remark: A sentence about content that could not be read at all, or "".
        speech_folders: For a script, the names of the work folders that may hold its speech already.
    """

    chapters: tuple[Chapter, ...]
    title: str = ""
    author: str = ""
    language: str = ""
    date: str = ""
    cover: bytes | None = field(default=None, repr=False)
    left_out: Mapping[str, int] = field(default_factory=dict)
    remark: str = ""
    speech_folders: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def text(self) -> str:
        """Return the text of all chapters."""
        return "\n\n".join(chapter.text for chapter in self.chapters).strip()

    @property
    def notice(self) -> str:
        """Return a message that says what was left out, or "" if nothing was."""
        parts = [f"{OMISSIONS[kind]} ({words:,} word{'s' * (words > 1)})" for kind, words in self.left_out.items()]
        return (f"Left out of the document: {', '.join(parts)}. " * bool(parts) + self.remark).strip()


class OmissionFilter:
    """Decides which kinds of text to leave out, and counts their words. `keep` has keys of `OMISSIONS`, or "all"."""

    def __init__(self, keep: str | Collection[str] = ()) -> None:
        self._kept = set(keep.replace(",", " ").split() if isinstance(keep, str) else keep)
        if unknown := self._kept - {"all", *OMISSIONS}:
            choices = ", ".join(OMISSIONS)
            raise InputError(f"Cannot keep {min(unknown)!r:.40}. Choose from: {choices}; or all.", "keep")
        self._words: Counter[str] = Counter()

    def omit(self, kind: str, text: str) -> bool:
        """Return True, and count the words of `text`, if text of this kind is to be left out."""
        if "all" in self._kept or kind in self._kept:
            return False
        self._words[kind] += sum(1 for _ in re.finditer(r"\w\S*", text))
        return True

    @property
    def left_out(self) -> dict[str, int]:
        return {kind: self._words[kind] for kind in OMISSIONS if self._words[kind]}
