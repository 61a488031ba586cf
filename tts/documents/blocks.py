"""What every format is read into: a row of paragraphs, and the places in it where chapters may start."""

import re
from dataclasses import dataclass, field

from tts.documents.document import Matter

JOINER = "\u2060"  # the reader takes it as it takes a backslash

_TEX = r"\$[^\s$][^$\[<]{0,400}[^\s$]\$(?!\d)|\\\([^\[<]{1,400}?\\\)"
_CONTROL_TAG = r"\[ ?(?i:pause|voice)[ :=][^\[\]]{1,90}\]"  # the text front end decides whether it is valid
_INLINE_SYNTAX = r"[`*|]|\\(?![^\W_])|\[(?!\d|citation needed)|~~|(?<![^\W_])_|_(?![^\W_])|<(?=[^\s\d])|&(?=#?\w+;)"
_LINE_SYNTAX = r"^(\d{1,3}(?=[.)] )|(?=[#>+=-]))"
_MARK = r"(?=[!-/:-@\[-`{-~])"


@dataclass(slots=True)
class Block:
    text: str
    marker: str | None = ""  # "# ", "- " or "3. ". None for text that is Markdown already
    matter: Matter | None = None  # where the file declares it

    @property
    def markdown(self) -> str:
        if self.marker is None or not self.text:
            return self.text
        if not self.text.strip("* "):  # a break between scenes
            return "* * *"
        text = re.sub(JOINER + _MARK, "", self.text)
        syntax = f"({_TEX}|{_CONTROL_TAG})|{_INLINE_SYNTAX}"
        text = re.sub(syntax, lambda found: found[1] or JOINER + JOINER.join(found[0]), text)
        return self.marker + (text if self.marker == "# " else re.sub(_LINE_SYNTAX, rf"\1{JOINER}", text))


@dataclass(frozen=True)
class Entry:
    """A line of the table of contents, or a heading."""

    title: str
    level: int
    position: int  # of its first block


@dataclass
class Contents:
    """All that a format's reader finds."""

    blocks: list[Block] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    title: str = ""
    author: str = ""
    language: str = ""
    date: str = ""
    cover: bytes | None = None
    remark: str = ""

    def add(self, text: str, marker: str = "", matter: Matter | None = None) -> None:
        if text := " ".join(text.split()):
            self.blocks.append(Block(text, marker, matter))

    def add_heading(self, text: str, level: int, matter: Matter | None = None) -> None:
        if text.strip():
            self.entries.append(Entry(text, level, len(self.blocks)))
            self.add(text, "# ", matter)


def with_backslashes(markdown: str) -> str:
    return re.sub(JOINER + _MARK, r"\\", markdown)


def joined_cells(cells: list[str]) -> str:
    """A table's row, with a comma where a cell has no mark of its own."""
    filled = [cell for cell in map(str.strip, cells) if cell]
    return " ".join([cell if cell[-1] in ".,;:!?" else f"{cell}," for cell in filled[:-1]] + filled[-1:])
