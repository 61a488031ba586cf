"""Parses plain text and Markdown. The text is split at its headings, and its markup is kept."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from tts.documents.blocks import Block, ParsedDocument, TocEntry
from tts.documents.boilerplate import END_OF_WORK
from tts.documents.document import OmissionFilter
from tts.documents.headings import find_headings
from tts.documents.limits import MAX_TEXT_CHARS, TOO_MUCH_TEXT, check_text_length
from tts.documents.script import parse_script
from tts.files import read_bytes
from tts.text.encoding import decode_text
from tts.text.scan.blocks import FRONT_MATTER

Heading = tuple[int, str, int]  # The character offset, title and level.

_FENCED_OR_HEADING = (
    r"(?m)^ {0,3}(?P<fence>```|~~~)|^(?P<marks>#{1,6})[ \t]+(?P<title>.{1,300})"
    r"|(?:\A|(?<=\n\n))(?P<underlined>\w.{0,200})\n(?P<line>={3,}|-{3,})[ \t]*$"
)
_NOTE_DEFINITION = r"(?m)^\[\^[^\]\s]{1,40}\]:(.*(?:\n+(?: {4}|\t).*)*)\n?"
_BRACKETED = r"\[(Footnote|Illustration|Pg|Page)\b[ \w]{0,8}[:.]?(?:[^\[\]]|\[[^\[\]]{0,200}\]){0,5000}+\]"
_KINDS = {"Footnote": "footnotes", "Illustration": "pictures", "Pg": "numbers", "Page": "numbers"}
_PARAGRAPH = r"(?m)^[^\S\n]*+\S.*+(?:\n[^\S\n]*+\S.*+)*+"


def read_plain(path: Path, omissions: OmissionFilter, encoding: str | None) -> ParsedDocument:
    text = read_text_file(path, encoding)
    if "PROJECT GUTENBERG" in text:  # Its transcribers put footnotes, illustrations and page numbers in brackets.
        text = re.sub(_BRACKETED, lambda found: "" if omissions.omit(_KINDS[found[1]], found[0]) else found[0], text)
    return _split_at_headings(text, max(list(_markdown_headings(text)), _unmarked_headings(text), key=len))


def read_markdown(path: Path, omissions: OmissionFilter, encoding: str | None) -> ParsedDocument:
    text = read_text_file(path, encoding)
    if script := parse_script(text, path):
        return script
    front = found[0] if (found := re.match(rf"\s*+{FRONT_MATTER}", text)) else ""
    text = re.sub(
        _NOTE_DEFINITION, lambda note: "" if omissions.omit("footnotes", note[1]) else note[0], text[len(front) :]
    )
    headings = list(_markdown_headings(text))
    unmarked = _unmarked_headings(text) if len(headings) < 2 else []  # A novel may mark only its title.
    parsed = _split_at_headings(text, max(headings, unmarked, key=len))
    fields = dict(re.findall(r"""(?m)^(title|author|lang|date)[ \t]*[:=][ \t]*["']?(.{1,300}?)["']?[ \t]*$""", front))
    tops = [title for _, title, level in headings if level == 1]
    parsed.title = fields.get("title") or (tops[0] if len(tops) == 1 else "")
    parsed.author, parsed.language, parsed.date = (fields.get(name, "") for name in ("author", "lang", "date"))
    return parsed


def read_text_file(path: Path, encoding: str | None) -> str:
    """Decode a text file that is within the size limit."""
    # A character takes up to four bytes.
    text = decode_text(read_bytes(path, 4 * MAX_TEXT_CHARS + 4, TOO_MUCH_TEXT), encoding)
    check_text_length(len(text))
    return text


def _markdown_headings(text: str) -> Iterator[Heading]:
    fence = None
    for found in re.finditer(_FENCED_OR_HEADING, text):
        if found["fence"] and fence in (None, found["fence"]):
            fence = None if fence else found["fence"]
        elif not fence:
            title = re.sub(
                r"!\[[^\]]*\]|\]\([^)]*\)|\]\[[^\]]*\]|<[^>]*>|\{#.*\}", "", found["title"] or found["underlined"]
            )
            level = len(found["marks"]) if found["marks"] else 1 + found["line"].startswith("-")
            yield found.start(), re.sub(r"[*`\[\]]|\b_+|_+\b|\(\S*/\S*\)| #+\s*$", "", title).strip(), level


def _unmarked_headings(text: str) -> list[Heading]:
    licence = re.search(END_OF_WORK, text)  # The licence has numbered sections of its own.
    paragraphs = list(re.finditer(_PARAGRAPH, text[: licence.start()] if licence else text))
    is_fenced, texts = False, []
    for paragraph in paragraphs:
        # A paragraph of code gets the fence as its first line, so that it cannot match as a heading.
        texts.append(f"```\n{paragraph[0]}" if is_fenced else paragraph[0])
        is_fenced ^= len(re.findall(r"(?m)^ {0,3}```", paragraph[0])) % 2 == 1
    entries = find_headings(texts)
    return [(paragraphs[entry.position].start(), entry.title, entry.level) for entry in entries]


def _split_at_headings(text: str, headings: list[Heading]) -> ParsedDocument:
    """Return a document with one block for each heading's section."""
    starts = [0, *(start for start, _, _ in headings), len(text)]
    return ParsedDocument(
        [Block(text[start:end].strip("\n"), None) for start, end in pairwise(starts)],
        [TocEntry(title, level, position) for position, (_, title, level) in enumerate(headings, 1)],
    )
