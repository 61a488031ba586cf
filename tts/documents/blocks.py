"""Defines the intermediate form that every parser produces: paragraphs and a table of contents."""

import re
from dataclasses import dataclass, field

from tts.documents.document import Chapter, Matter

WORD_JOINER = "\u2060"  # The text front end treats this invisible character like a backslash escape.

_TEX = r"\$[^\s$][^$\[<]{0,400}[^\s$]\$(?!\d)|\\\([^\[<]{1,400}?\\\)"
_CONTROL_TAG = r"\[ ?(?i:pause|voice)[ :=][^\[\]]{1,90}\]|\[(?i:/voice)\]"  # The text front end validates the tag.
_INLINE_SYNTAX = r"[`*|]|\\(?![^\W_])|\[(?!\d|citation needed)|~~|(?<![^\W_])_|_(?![^\W_])|<(?=[^\s\d])|&(?=#?\w+;)"
_LINE_SYNTAX = r"^(\d{1,3}(?=[.)] )|(?=[#>+=-]))"
_MARK = r"(?=[!-/:-@\[-`{-~])"


@dataclass(slots=True)
class Block:
    """A paragraph, heading, list item or table row."""

    text: str
    marker: str | None = ""  # A prefix such as "# ", "- " or "3. ", or None if the text is already Markdown.
    matter: Matter | None = None  # Set only if the file declares it.

    @property
    def markdown(self) -> str:
        """Return the block as Markdown, with word joiners to escape text that would be mistaken for markup."""
        if self.marker is None or not self.text:
            return self.text
        if not self.text.strip("* "):  # A row of asterisks is a scene break.
            return "* * *"
        text = re.sub(WORD_JOINER + _MARK, "", self.text)
        syntax = f"({_TEX}|{_CONTROL_TAG})|{_INLINE_SYNTAX}"
        text = re.sub(syntax, lambda found: found[1] or WORD_JOINER + WORD_JOINER.join(found[0]), text)
        return self.marker + (text if self.marker == "# " else re.sub(_LINE_SYNTAX, rf"\1{WORD_JOINER}", text))


@dataclass(frozen=True)
class TocEntry:
    """A table-of-contents entry or a heading, at which a chapter may start."""

    title: str
    level: int
    position: int  # The index of its first block.


@dataclass
class ParsedDocument:
    """The blocks, table of contents and metadata that a parser found in a file."""

    blocks: list[Block] = field(default_factory=list)
    entries: list[TocEntry] = field(default_factory=list)
    title: str = ""
    author: str = ""
    language: str = ""
    date: str = ""
    cover: bytes | None = None
    remark: str = ""
    chapters: list[Chapter] = field(default_factory=list)  # A script states these, and has no blocks.
    speech_folders: tuple[str, ...] = ()

    def add(self, text: str, marker: str = "", matter: Matter | None = None) -> None:
        if text := " ".join(text.split()):
            self.blocks.append(Block(text, marker, matter))

    def add_heading(self, text: str, level: int, matter: Matter | None = None) -> None:
        if text.strip():
            self.entries.append(TocEntry(text, level, len(self.blocks)))
            self.add(text, "# ", matter)


def with_backslashes(markdown: str) -> str:
    """Replace the invisible word-joiner escapes with ordinary Markdown backslashes."""
    return re.sub(WORD_JOINER + _MARK, r"\\", markdown)


def join_cells(cells: list[str]) -> str:
    """Join the cells of a table row that are not empty."""
    filled = [cell for cell in map(str.strip, cells) if cell]
    return "".join([*map(end_cell, filled[:-1]), *filled[-1:]])


def end_cell(text: str) -> str:
    """Add the separator after a table cell, which includes a comma unless the cell ends in punctuation."""
    return text + (" " if text[-1] in ".,;:!?" else ", ")
