"""A saved web page, or a book in one HTML file."""

from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from tts.documents.blocks import ParsedDocument
from tts.documents.document import OmissionFilter
from tts.documents.limits import MAX_UNPACKED_BYTES, TOO_MUCH_MARKUP
from tts.documents.main_content import find_omitted_elements
from tts.documents.markup import BlockWriter, parse_html
from tts.files import read_bytes


def read_webpage(path: Path, omissions: OmissionFilter, encoding: str | None) -> ParsedDocument:
    tree = parse_html(read_bytes(path, MAX_UNPACKED_BYTES, TOO_MUCH_MARKUP), encoding)
    tab = tree.css_first("head > title")
    parsed = ParsedDocument(
        author=_meta(tree, "author", "dc.creator", "citation_author"),
        language=(tree.root and tree.root.attributes.get("lang")) or "",
        date=_meta(tree, "article:published_time", "date", "dcterms.created")[:10],
    )
    if body := tree.body:
        BlockWriter(parsed, omissions, find_omitted_elements(tree, body, set(), is_web_page=True)).write(body)
    headlines = [entry.title for entry in parsed.entries if entry.level == 1]
    declared = _meta(tree, "dc.title", "og:title") or (tab.text() if tab else "")
    parsed.title = headlines[0] if len(headlines) == 1 else declared  # a tab's title has the site's name too
    return parsed


def _meta(tree: LexborHTMLParser, *names: str) -> str:
    found = (tree.css_first(f'meta[name="{name}" i], meta[property="{name}"]') for name in names)
    return next((node.attributes.get("content") or "" for node in found if node), "")
