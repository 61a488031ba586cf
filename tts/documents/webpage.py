"""A saved web page, or a book in one HTML file."""

from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from tts.documents.blocks import Contents
from tts.documents.clutter import find_clutter
from tts.documents.document import Sieve
from tts.documents.limits import MOST_UNPACKED, TOO_MUCH_MARKUP
from tts.documents.markup import Writer, parse
from tts.files import read_bytes


def read_webpage(path: Path, sieve: Sieve, encoding: str | None) -> Contents:
    tree = parse(read_bytes(path, MOST_UNPACKED, TOO_MUCH_MARKUP), encoding)
    tab = tree.css_first("head > title")
    contents = Contents(
        author=_meta(tree, "author", "dc.creator", "citation_author"),
        language=(tree.root and tree.root.attributes.get("lang")) or "",
        date=_meta(tree, "article:published_time", "date", "dcterms.created")[:10],
    )
    if body := tree.body:
        Writer(contents, sieve, find_clutter(tree, body, set(), on_the_web=True)).write(body)
    headlines = [entry.title for entry in contents.entries if entry.level == 1]
    declared = _meta(tree, "dc.title", "og:title") or (tab.text() if tab else "")
    contents.title = headlines[0] if len(headlines) == 1 else declared  # a tab's title has the site's name too
    return contents


def _meta(tree: LexborHTMLParser, *names: str) -> str:
    found = (tree.css_first(f'meta[name="{name}" i], meta[property="{name}"]') for name in names)
    return next((node.attributes.get("content") or "" for node in found if node), "")
