"""Parses uploaded documents: into one text for the Gradio API, or into chapters for the page."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import UploadFile

from tts.books.selection import number_chapters
from tts.documents import OMISSIONS, with_visible_escapes
from tts.documents.subprocess_parser import open_in_subprocess
from tts.errors import InputError
from tts.files import safe_name
from tts.text.scan.tags import LONGEST_TAG, tags_in
from tts.text.scan.tokens import VoiceChange
from tts.web.context import RequestContext, Result
from tts.web.events import MAX_CHARACTERS, check_length
from tts.web.pool import ModelPool

SEPARATORS = ("\n\n", ". ", "。", "\n", " ")  # A long chapter is split at the first of these that it has.

IsCancelled = Callable[[], bool]


async def parse_document(context: RequestContext, path: Path, parse: Callable[[Path, IsCancelled], Result]) -> Result:
    """Enter `context`, and run `parse` until it returns or the client disconnects. Errors give only the file's name."""
    with context:
        try:
            return await context.run(parse, path, lambda: context.cancelled)
        except InputError as error:
            raise InputError(str(error).replace(str(path), path.name)) from None


async def parse_upload(
    context: RequestContext, file: UploadFile, folder: Path, parse: Callable[[Path, IsCancelled], Result]
) -> Result:
    """Copy an upload into `folder` under a safe form of its name, and pass it to `parse_document`."""

    def copy_and_parse(path: Path, is_cancelled: IsCancelled) -> Result:
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        return parse(path, is_cancelled)

    name = PureWindowsPath(file.filename or "")  # This kind of path splits at both slashes and backslashes.
    suffix = f".{safe_name(name.suffix[:10])}" if name.suffix else ""
    return await parse_document(context, folder / (safe_name(name.stem) + suffix), copy_and_parse)


def document_key(path: Path) -> str:
    """Hash a document's contents. The page finds both its stored speech and its audiobook by this key."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


def read_text(path: Path, is_cancelled: IsCancelled) -> str:
    """Return the document's text, or raise `InputError` if it is too long for one request."""
    text = open_in_subprocess(path, is_cancelled).text
    check_length(len(text))
    return with_visible_escapes(text, path)


def open_chapters(path: Path, keep: Collection[str], is_cancelled: IsCancelled, models: ModelPool) -> dict[str, Any]:
    """Return the document as the page stores it, with chapters that each fit in one request."""
    document = open_in_subprocess(path, is_cancelled, keep)
    chapters, voices = [], {voice.name for model in models.names for voice in models.catalogue(model).voices()}
    for number, chapter in number_chapters(document).items():
        parts, title = list(split_chapter(chapter.text, voices)), chapter.title or f"Chapter {number}"
        for part, text in enumerate(parts, 1):
            name = f"{title} ({part} of {len(parts)})" if len(parts) > 1 else title
            chapters.append({"title": name, "text": text, "matter": chapter.matter})
    return {
        "key": document_key(path),
        "title": document.title,
        "author": document.author,
        "languages": models.document_languages(document.language),
        "chapters": chapters,
        "notice": document.notice,
        "omissions": {kind: label for kind, label in OMISSIONS.items() if kind in keep or kind in document.left_out},
    }


def split_chapter(text: str, voices: Collection[str]) -> Iterator[str]:
    """Yield parts that each fit in one request. Each part starts with the voice that the previous one ended with."""
    start, voice_tag, limit = 0, "", MAX_CHARACTERS - LONGEST_TAG
    while len(voice_tag) + len(text) - start > MAX_CHARACTERS:
        found = ((text.rfind(each, start + limit // 2, start + limit), len(each)) for each in SEPARATORS)
        end = next((at + size for at, size in found if at >= 0), start + limit)
        yield (part := voice_tag + text[start:end])
        named = [tag.name for tag in tags_in(part, voices) if isinstance(tag, VoiceChange)]
        start, voice_tag = end, f"[voice {named[-1]}] " if named and named[-1] else ""
    if text[start:].strip():
        yield voice_tag + text[start:]
