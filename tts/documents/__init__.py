"""Opens text, Markdown, HTML and EPUB files as text that `read` can speak."""

from pathlib import Path

from tts.documents.epub import read_epub
from tts.documents.plain import read_markdown, read_plain
from tts.documents.webpage import read_webpage
from tts.errors import InputError

READERS = {
    **dict.fromkeys((".txt", ".text"), read_plain),
    **dict.fromkeys((".md", ".markdown"), read_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_webpage),
    ".epub": read_epub,
}
SUFFIXES = tuple(READERS)


def read_document(path: Path) -> str:
    """The text of a document. The headings, items and paragraphs of HTML and EPUB come out as Markdown."""
    if (suffix := path.suffix.lower() or ".txt") not in READERS:  # a pipe has no suffix
        raise InputError(f"Cannot read {suffix!r:.20} files. Save the document as .txt, .md, .html or .epub.")
    if not (text := READERS[suffix](path).strip()):
        raise InputError(f"{path.name!r} has no text to speak. If its pages are pictures, run it through OCR first.")
    return text
