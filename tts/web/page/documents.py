"""A document as the page takes it: chapters that each fit in one request."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from tts.documents import OMISSIONS
from tts.documents.apart import open_apart
from tts.errors import InputError
from tts.text.scan.tags import LONGEST_TAG, tags_in
from tts.text.scan.tokens import VoiceChange
from tts.web.context import MAX_CHARACTERS
from tts.web.pool import ModelPool

CUTS = ("\n\n", ". ", "。", "\n", " ")  # the best place to end a part comes first


def open_chapters(path: Path, keep: Collection[str], stopped: Callable[[], bool], models: ModelPool) -> dict[str, Any]:
    try:
        document = open_apart(path, stopped, keep)
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
    chapters, voices = [], {voice.name for model in models.names for voice in models.catalogue(model).voices()}
    for number, chapter in enumerate(document.chapters, 1):
        parts, title = list(split_chapter(chapter.text, voices)), chapter.title or f"Chapter {number}"
        for part, text in enumerate(parts, 1):
            name = f"{title} ({part} of {len(parts)})" if len(parts) > 1 else title
            chapters.append({"title": name, "text": text, "matter": chapter.matter})
    return {
        "title": document.title,
        "author": document.author,
        "languages": models.document_languages(document.language),
        "chapters": chapters,
        "notice": document.notice,
        "omissions": {kind: label for kind, label in OMISSIONS.items() if kind in keep or kind in document.left_out},
    }


def split_chapter(text: str, voices: Collection[str]) -> Iterator[str]:
    """Each part opens in the voice that the one before it ended in."""
    start, opening, room = 0, "", MAX_CHARACTERS - LONGEST_TAG
    while len(opening) + len(text) - start > MAX_CHARACTERS:
        found = ((text.rfind(cut, start + room // 2, start + room), len(cut)) for cut in CUTS)
        end = next((at + size for at, size in found if at >= 0), start + room)
        yield (part := opening + text[start:end])
        named = [tag.name for tag in tags_in(part, voices) if isinstance(tag, VoiceChange)]
        start, opening = end, f"[voice {named[-1]}] " if named else ""
    if text[start:].strip():
        yield opening + text[start:]
