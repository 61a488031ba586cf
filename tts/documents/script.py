"""A script is Markdown that states a book's chapters and metadata exactly, so that nothing is inferred from it.

Format 1 has a YAML header with the key `shiftvoice-script`. Each chapter starts with a comment on a line of its own:
`<!-- chapter: TITLE -->`, or `front` or `back` in place of `chapter`. The title is escaped as in HTML.
"""

import html
import re
from pathlib import Path

import yaml

from tts.documents.blocks import ParsedDocument, with_backslashes
from tts.documents.document import Chapter, Document, Matter
from tts.errors import InputError
from tts.files import read_bytes
from tts.text.characters import one_line

VERSION_KEY, VERSION = "shiftvoice-script", "1"
MAX_COVER_BYTES = 50 * 2**20
COVER_TOO_LARGE = "The cover is over the limit of 50 MB. Use a smaller image."

_HEADER = rf"(?s)\s*---[ \t]*\n(?=(?:(?!\n---).){{0,9999}}?\b{VERSION_KEY}:)(.{{1,10000}}?)\n---[ \t]*\n"
_CHAPTER = r"(?mi)^<!-- *(chapter|front|back) *:(.*?)-->[ \t]*$"
_MATTERS: dict[str, Matter] = {"chapter": "body", "front": "front", "back": "back"}
_FILE_NAME = r"[^/\\:\0]+"  # A script names only its neighbours, so an uploaded one cannot reach other files.


def render_script(document: Document, cover_name: str) -> str:
    """Return the script's text. `cover_name` is that of an image beside it, or ""."""
    fields = {"title": document.title, "author": document.author, "lang": document.language, "date": document.date}
    fields |= {"cover": cover_name, "speech": "/".join(document.speech_folders)}
    header = {VERSION_KEY: int(VERSION)} | {key: value for key, value in fields.items() if value}
    parts = [f"---\n{yaml.safe_dump(header, allow_unicode=True, sort_keys=False, width=10_000)}---"]
    for chapter in document.chapters:
        kind = "chapter" if chapter.matter == "body" else chapter.matter
        text = re.sub(_CHAPTER, r" \g<0>", with_backslashes(chapter.text))  # An indented comment starts no chapter.
        parts += [f"<!-- {kind}: {html.escape(chapter.title, quote=False)} -->", text]
    return "\n\n".join(parts) + "\n"


def parse_script(text: str, path: Path) -> ParsedDocument | None:
    """Return the book in the text of the file at `path`, or None if that is ordinary Markdown."""
    if not (header := re.match(_HEADER, text)):
        return None
    fields = _parse_header(header[1], path)
    title, author, language, date = (fields.get(key, "") for key in ("title", "author", "lang", "date"))
    parsed = ParsedDocument(title=title, author=author, language=language, date=date)
    parsed.speech_folders = tuple(re.findall(rf"{_FILE_NAME}\.speech", fields.get("speech", "")))
    if name := fields.get("cover"):
        if re.fullmatch(_FILE_NAME, name) and (cover := path.parent / name).is_file():
            parsed.cover = read_bytes(cover, MAX_COVER_BYTES, COVER_TOO_LARGE)
        else:
            parsed.remark = f"The cover {name!r:.80} is not beside the script, so the book has none."
    opening, *rest = re.split(_CHAPTER, text[header.end() :])
    sections = [("chapter", "", opening), *zip(rest[::3], rest[1::3], rest[2::3], strict=True)]
    parsed.chapters = [
        Chapter(one_line(html.unescape(title)), section.strip("\n"), _MATTERS[kind.lower()])
        for kind, title, section in sections
    ]
    return parsed


def _parse_header(header: str, path: Path) -> dict[str, str]:
    try:
        fields = yaml.load(header, yaml.BaseLoader)  # This loader builds only strings, lists and dictionaries.
    except (yaml.YAMLError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not all(isinstance(value, str) for value in fields.values()):
        fix = "Write one `key: value` on each line, and put a value that has a colon in quotation marks."
        raise InputError(f"The header of the script {path.name} cannot be read. {fix}")
    if fields.get(VERSION_KEY) != VERSION:
        raise InputError(f"The script {path.name} was written by a newer Shiftvoice. Upgrade to read it.")
    return fields
