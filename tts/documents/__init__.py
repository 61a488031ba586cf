"""Parses a document file into chapters of text that `tts.text.read` can speak.

Each format has a parser that returns a `ParsedDocument`: a list of paragraphs and a table of contents. `open_document`
then removes Project Gutenberg's notices, detects headings if the parser found none, and splits the paragraphs into
chapters. Text that is left out, such as footnotes, goes through an `OmissionFilter`, which counts it for a notice.
"""

import os
import pkgutil
from collections.abc import Collection
from pathlib import Path

from tts.documents.blocks import ParsedDocument, with_backslashes
from tts.documents.boilerplate import remove_boilerplate
from tts.documents.chapters import split_chapters
from tts.documents.document import OMISSIONS, Chapter, Document, OmissionFilter
from tts.documents.headings import find_headings
from tts.documents.limits import check_text_length
from tts.errors import InputError
from tts.text.characters import one_line

__all__ = ["OMISSIONS", "SUFFIXES", "Chapter", "Document", "open_document", "read_document"]

# The parsers are listed by name, so that a format's library is imported only when that format is read.
PARSERS = {
    **dict.fromkeys((".txt", ".text"), "plain:read_plain"),
    **dict.fromkeys((".md", ".markdown"), "plain:read_markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "webpage:read_webpage"),
    **dict.fromkeys((".srt", ".vtt"), "subtitles:read_subtitles"),
    ".epub": "epub:read_epub",
    ".pdf": "pdf:read_pdf",
    ".docx": "word:read_word",
}
SUFFIXES = tuple(PARSERS)
MAX_METADATA_CHARS = 300


def open_document(
    path: str | os.PathLike[str], keep: str | Collection[str] = (), *, encoding: str | None = None
) -> Document:
    """Read a file as chapters. Thread-safe.

    Args:
        path: The file. Its suffix, one of `SUFFIXES`, gives the format.
        keep: Keys of `OMISSIONS` to read instead of leaving out, or "all".
        encoding: The character encoding of a text, Markdown, HTML or subtitle file. It is detected by default.
            EPUB, PDF and Word files state their own, so they ignore this.

    Returns:
        The chapters, the metadata, and a count of the words that were left out.

    Raises:
        InputError: The file is unreadable, unsupported, too large or without text, or an argument is unknown.
    """
    path, omissions = Path(path), OmissionFilter(keep)
    parser = pkgutil.resolve_name(f"{__name__}.{_parser_name(path)}")
    parsed: ParsedDocument = parser(path, omissions, encoding)
    check_text_length(sum(len(block.text) for block in parsed.blocks))
    remove_boilerplate(parsed, omissions)
    if not parsed.entries and all(block.marker is not None for block in parsed.blocks):
        parsed.entries = find_headings([block.text for block in parsed.blocks])
    parsed.title = one_line(parsed.title) or one_line(path.stem)
    fields = (parsed.title, parsed.author, parsed.language, parsed.date)
    title, author, language, date = (one_line(field)[:MAX_METADATA_CHARS] for field in fields)
    metadata = (title, author, language, date, parsed.cover, omissions.left_out, parsed.remark)
    document = Document(split_chapters(parsed), *metadata, speech_folders=parsed.speech_folders)
    if not document.chapters:
        fix = "If it has pictures of text, use OCR first."
        if document.notice:
            fix = f"{document.notice} Choose to keep that text if you want to hear it."
        raise InputError(f"{path.name!r} has no text to speak. {fix}")
    return document


def read_document(
    path: str | os.PathLike[str], keep: str | Collection[str] = (), *, encoding: str | None = None
) -> str:
    """Read a file as one text. Thread-safe.

    Args:
        path: The file, as for `open_document`.
        keep: Keys of `OMISSIONS` to read instead of leaving out, or "all".
        encoding: Overrides the detected encoding of a text-based format.

    Returns:
        Plain text and Markdown as they are. Other formats become Markdown, with backslashes for escapes.

    Raises:
        InputError: As for `open_document`.
    """
    return with_visible_escapes(open_document(path, keep, encoding=encoding).text, Path(path))


def with_visible_escapes(text: str, path: Path) -> str:
    """Convert the `Document.text` of the file at `path` to the form that `read_document` returns."""
    return text if _parser_name(path).startswith("plain") else with_backslashes(text)


def _parser_name(path: Path) -> str:
    """Return the "module:function" name of the parser for the file's suffix."""
    if (suffix := path.suffix.lower() or ".txt") not in PARSERS:  # A pipe has no suffix.
        raise InputError(
            f"Cannot read {suffix!r:.20} files. Save the document as .txt, .md, .html, .epub, .pdf, .docx, "
            ".srt or .vtt."
        )
    return PARSERS[suffix]
