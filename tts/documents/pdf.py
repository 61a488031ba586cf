"""Parses a PDF file. A PDF stores only positioned characters, so paragraphs and headings are inferred from the layout."""

import re
import threading
from bisect import bisect_left
from collections import Counter
from contextlib import closing
from pathlib import Path

import pypdfium2.raw as pdfium
from pypdfium2 import PdfDocument, PdfiumError

from tts.documents.blocks import Block, Contents, Entry
from tts.documents.document import Sieve
from tts.documents.headings import division_level
from tts.documents.limits import MOST_TEXT, TOO_MUCH_TEXT
from tts.documents.pdf_lines import Line, lines_of
from tts.documents.pdf_margins import without_margins
from tts.documents.pdf_paragraphs import BULLET, Paragraph, paragraphs_of, texts_of
from tts.documents.superscripts import flatten_superscripts
from tts.errors import InputError
from tts.files import reading

_BROKEN = "The PDF file is damaged or incomplete, or is not a PDF. Download or export it again."
_LOCKED = "The PDF is encrypted. Open it with its password, and save or print a copy without one."
_SCANNED = "The PDF is scanned: its pages are pictures, with no text in them. Run it through OCR first."
_GARBLED = "The PDF's fonts do not say which letters they draw. Run it through OCR, or export it again."
_NO_TITLE = r"(?i)untitled.*|anonymous|microsoft word.*|.*\.(?:docx?|dvi|pdf|tex|indd|qxd|odt|rtf|txt)"
_one_at_a_time = threading.Lock()  # PDFium is not thread-safe.


def read_pdf(path: Path, sieve: Sieve) -> Contents:
    try:
        with reading(path) as file, _one_at_a_time, closing(PdfDocument(file)) as pdf:
            pages, pictured = _pages(pdf)
            title, author, date = (pdf.get_metadata_value(key) for key in ("Title", "Author", "CreationDate"))
            outline = [
                (mark.get_title(), mark.level, target.get_index())
                for mark in pdf.get_toc()
                if (target := mark.get_dest()) and target.get_index() is not None
            ]
    except (PdfiumError, UnicodeError) as error:
        locked = getattr(error, "err_code", None) in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        raise InputError(_LOCKED if locked else _BROKEN) from error
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    if pictured and sizes.total() < 20 * pictured:
        raise InputError(_SCANNED)
    if not sizes:
        return Contents()
    if sum(sum(map(str.isalnum, line.text)) for page in pages for line in page) < sizes.total() / 5:
        raise InputError(_GARBLED)
    size = sizes.most_common(1)[0][0]
    paragraphs = paragraphs_of(without_margins(pages, size, sieve), size)
    contents = _contents(paragraphs, size, sieve)
    if len(listed := _entries(outline, paragraphs, contents.blocks)) > 1:
        contents.entries = listed
    contents.title = contents.title if re.fullmatch(_NO_TITLE, title) else title or contents.title
    contents.author = "" if re.fullmatch(_NO_TITLE, author) else author
    contents.date = "-".join(found.groups()) if (found := re.match(r"D:(\d{4})(\d\d)(\d\d)", date)) else ""
    if pictured:
        contents.remark = f"Pages that are only pictures ({pictured} of {len(pages)}) need OCR if they show text."
    return contents


def _pages(pdf: PdfDocument) -> tuple[list[list[Line]], int]:
    """Return the lines of each page, and the number of pages that have an image but almost no text."""
    pages, pictured, length = [], 0, 0
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            pages.append(lines := lines_of(page))
            own = sum(len(line.text) for line in lines)
            pictured += own < 10 and any(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
        if (length := length + own) > MOST_TEXT:
            raise InputError(TOO_MUCH_TEXT)
    return pages, pictured


def _contents(paragraphs: list[Paragraph], size: float, sieve: Sieve) -> Contents:
    """Convert each paragraph to exactly one block, and detect the headings and the title."""
    contents, largest = Contents(), 1.15 * size
    is_checklist = any(paragraph.lines[0].text.startswith(("✗", "☐")) for paragraph in paragraphs)
    bullets = BULLET if is_checklist else f"{BULLET}|✓ "  # Ticks with no crosses among them are only bullets.
    for paragraph, text in zip(paragraphs, texts_of(paragraphs), strict=True):
        text = " ".join(flatten_superscripts(text.replace("\n", " "), sieve).replace("∗", "*").split())
        marker, own_size = "- " * paragraph.is_row, paragraph.lines[0].size
        if paragraph.is_heading(size):
            marker, depth = "# ", len(re.findall(r"\.\d", text.partition(" ")[0])) + (division_level(text) or 2)
            contents.entries.append(Entry(text, 10 * round(-2 * own_size) + depth, len(contents.blocks)))
            if paragraph.page == 0 and own_size > largest and not division_level(text):
                contents.title, largest = text, own_size
        elif bullet := re.match(bullets, text):
            marker, text = "- ", text[bullet.end() :]
        contents.blocks.append(Block(text, marker))
    return contents


def _entries(outline: list[tuple[str, int, int]], paragraphs: list[Paragraph], blocks: list[Block]) -> list[Entry]:
    """Map each bookmark to the paragraph that has its title, or else to the top of its page."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text[:200]).casefold()

    pages, entries = [paragraph.page for paragraph in paragraphs], []
    for title, level, page in outline:
        on_page, words = range(bisect_left(pages, page), bisect_left(pages, page + 1)), letters(title)
        matching = (at for at in on_page if words in letters(blocks[at].text)[: len(words) + 12])
        position = next(matching, on_page.start)
        if position > on_page.start and division_level(blocks[position - 1].text):
            position -= 1  # Include a line such as "Chapter 2" above the title.
        entries.append(Entry(title, level, position))
    return entries
