"""Reads the manual's pages and code blocks."""

import re
from typing import NamedTuple

from benchmarks import ROOT
from scripts.generate_docs import pages

PAGES = [*pages(), ROOT / "CHANGELOG.md"]
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    comment: str
    language: str
    code: str


def page_id(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    return [Block(*groups) for groups in BLOCK.findall(page.read_text())]
