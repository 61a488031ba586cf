"""Parses a PDF file. It stores only positioned characters, so paragraphs and headings are inferred from the layout.

Columns are read in the order in which they were drawn, unless they were drawn straight across. Ligatures and words that
are broken at the end of a line are restored. Where a TeX font does not name a ligature, its width and the next letter
decide which one it is.
"""

import re
import threading
from bisect import bisect_left
from collections import Counter
from contextlib import closing
from pathlib import Path

import pypdfium2.raw as pdfium
from pypdfium2 import PdfDocument, PdfiumError

from tts.documents.blocks import Block, ParsedDocument, TocEntry
from tts.documents.document import OmissionFilter
from tts.documents.headings import division_level
from tts.documents.limits import check_text_length
from tts.documents.pdf_lines import Line, extract_lines
from tts.documents.pdf_margins import remove_margins
from tts.documents.pdf_paragraphs import BULLET, Paragraph, group_paragraphs, paragraph_texts
from tts.documents.superscripts import flatten_superscripts
from tts.errors import InputError
from tts.files import reading

_DAMAGED = "The PDF file is damaged or incomplete, or is not a PDF. Download or export it again."
_ENCRYPTED = "The PDF is encrypted. Open it with its password, and save or print a copy without one."
_SCANNED = "The PDF is scanned: its pages are pictures, with no text in them. Run it through OCR first."
_GARBLED = "The PDF's fonts do not say which letters they draw. Run it through OCR, or export it again."
_NO_TITLE = r"(?i)untitled.*|anonymous|microsoft word.*|.*\.(?:docx?|dvi|pdf|tex|indd|qxd|odt|rtf|txt)"
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe.


def read_pdf(path: Path, omissions: OmissionFilter, _encoding: str | None) -> ParsedDocument:
    try:
        with reading(path) as file, _pdfium_lock, closing(PdfDocument(file)) as pdf:
            pages, image_pages = _read_pages(pdf)
            title, author, date = (pdf.get_metadata_value(key) for key in ("Title", "Author", "CreationDate"))
            outline = [
                (mark.get_title(), mark.level, target.get_index())
                for mark in pdf.get_toc()
                if (target := mark.get_dest()) and target.get_index() is not None
            ]
    except (PdfiumError, UnicodeError) as error:
        locked = getattr(error, "err_code", None) in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)
        raise InputError(_ENCRYPTED if locked else _DAMAGED) from error
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    if image_pages and sizes.total() < 20 * image_pages:
        raise InputError(_SCANNED)
    if not sizes:
        return ParsedDocument()
    if sum(sum(map(str.isalnum, line.text)) for page in pages for line in page) < sizes.total() / 5:
        raise InputError(_GARBLED)
    size = sizes.most_common(1)[0][0]
    paragraphs = group_paragraphs(remove_margins(pages, size, omissions), size)
    parsed = _build_blocks(paragraphs, size, omissions)
    if len(listed := _bookmark_entries(outline, paragraphs, parsed.blocks)) > 1:
        parsed.entries = listed
    parsed.title = parsed.title if re.fullmatch(_NO_TITLE, title) else title or parsed.title
    parsed.author = "" if re.fullmatch(_NO_TITLE, author) else author
    parsed.date = "-".join(found.groups()) if (found := re.match(r"D:(\d{4})(\d\d)(\d\d)", date)) else ""
    if image_pages:
        parsed.remark = f"Pages that are only pictures ({image_pages} of {len(pages)}) need OCR if they show text."
    return parsed


def _read_pages(pdf: PdfDocument) -> tuple[list[list[Line]], int]:
    """Return the lines of each page, and the number of pages that have an image but almost no text."""
    pages, image_pages, length = [], 0, 0
    for index in range(len(pdf)):
        with closing(pdf[index]) as page:
            pages.append(lines := extract_lines(page))
            page_chars = sum(len(line.text) for line in lines)
            image_pages += page_chars < 10 and any(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
        length += page_chars
        check_text_length(length)
    return pages, image_pages


def _build_blocks(paragraphs: list[Paragraph], size: float, omissions: OmissionFilter) -> ParsedDocument:
    """Convert each paragraph to exactly one block, and detect the headings and the title."""
    parsed, largest = ParsedDocument(), 1.15 * size
    is_checklist = any(paragraph.lines[0].text.startswith(("✗", "☐")) for paragraph in paragraphs)
    bullets = BULLET if is_checklist else f"{BULLET}|✓ "  # Ticks with no crosses among them are only bullets.
    for paragraph, text in zip(paragraphs, paragraph_texts(paragraphs), strict=True):
        text = " ".join(flatten_superscripts(text.replace("\n", " "), omissions).replace("∗", "*").split())
        marker, font_size = "- " * paragraph.is_row, paragraph.lines[0].size
        if paragraph.is_heading(size):
            marker, depth = "# ", len(re.findall(r"\.\d", text.partition(" ")[0])) + (division_level(text) or 2)
            parsed.entries.append(TocEntry(text, 10 * round(-2 * font_size) + depth, len(parsed.blocks)))
            if paragraph.page == 0 and font_size > largest and not division_level(text):
                parsed.title, largest = text, font_size
        elif bullet := re.match(bullets, text):
            marker, text = "- ", text[bullet.end() :]
        parsed.blocks.append(Block(text, marker))
    return parsed


def _bookmark_entries(
    outline: list[tuple[str, int, int]], paragraphs: list[Paragraph], blocks: list[Block]
) -> list[TocEntry]:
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
        entries.append(TocEntry(title, level, position))
    return entries
