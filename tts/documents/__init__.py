"""Opens text, Markdown, HTML and EPUB files as text that `read` can speak."""

import re
from pathlib import Path

from tts.errors import InputError
from tts.text.encoding import MOST_TEXT, TOO_MUCH_TEXT, decode_text, read_bytes

SUFFIXES = (".txt", ".text", ".md", ".markdown", ".html", ".htm", ".xhtml", ".epub")

_FRONT_MATTER = r"\s*---[ \t]*\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t-]).*\n){0,100}?---[ \t]*\n"


def read_document(path: Path) -> str:
    """The text of a document. The headings, items and paragraphs of HTML and EPUB come out as Markdown."""
    suffix = path.suffix.lower()
    if suffix and suffix not in SUFFIXES:  # a pipe has no suffix
        raise InputError(f"Cannot read {suffix!r:.20} files. Save the document as .txt, .md, .html or .epub.")
    if suffix == ".epub":
        from tts.documents.epub import epub_text

        text = epub_text(path)
    else:
        text = decode_text(read_bytes(path, 2 * MOST_TEXT + 2, TOO_MUCH_TEXT))  # UTF-16 takes two bytes a letter
        if len(text) > MOST_TEXT:
            raise InputError(TOO_MUCH_TEXT)
        if suffix in (".html", ".htm", ".xhtml"):
            from tts.documents.webpage import html_text

            text = html_text(text)
        elif suffix in (".md", ".markdown") and (front := re.match(_FRONT_MATTER, text)):
            text = text[front.end() :]
    if not (text := text.strip()):
        raise InputError(f"{path.name!r} has no text to speak. If its pages are pictures, run it through OCR first.")
    return text
