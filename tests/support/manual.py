"""Reads the manual's pages and code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    comment: str
    language: str
    code: str


def page_id(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    return [Block(*groups) for groups in BLOCK.findall(page.read_text())]
