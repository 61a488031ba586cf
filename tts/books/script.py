"""Exports a book as a script that can be edited. `tts.documents.script` describes the format."""

import io
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from tts.books.casting import Casting
from tts.books.output import make_cover
from tts.books.sources import catalogue_for, open_book
from tts.documents import Document
from tts.documents.script import render_script
from tts.errors import InputError, Notice
from tts.files import atomic_write, check_is_new, reading

SUFFIXES = (".md", ".markdown")


def export_script(
    source: str | os.PathLike[str] | Document,
    output: str | os.PathLike[str],
    *,
    dialogue_voice: str | None = None,
    cast: Mapping[str, str] | None = None,
    keep: str | Collection[str] = (),
    language: str | None = None,
    model: str | None = None,
) -> list[Notice]:
    """Write a book as Markdown that gives the same audiobook, with the cover beside it. Thread-safe.

    Args:
        source: A document, or its path. With a path, the script also reuses the speech that is kept for that file.
        output: The path of a new `.md` file.
        dialogue_voice, cast, keep: As for `tts.make_audiobook`. The script shows the voices as tags.
        language: The language to declare, in place of the document's.
        model: The model that has the voices, as for `tts.load`. It is not loaded.

    Returns:
        The notices.

    Raises:
        InputError: The document, a voice or a character is invalid, or the output exists.
    """
    document, casting = open_book(source, keep), Casting(dialogue_voice, cast or {})
    notices = [Notice(document.notice, "unread")] * bool(document.notice)
    if casting.voices:
        catalogue, request = catalogue_for(document, model, text=casting.text_naming_voices, language=language)
        cast_book = casting.apply(document, catalogue, request.language)
        document, notices = cast_book.document, notices + cast_book.notices
    return notices + write_script(replace(document, language=language or document.language), Path(output))


def write_script(document: Document, path: Path) -> list[Notice]:
    """Write the script and its cover, and return the notices. An existing file may have edits, so it is refused."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"A script is Markdown, so {path.name} must end in .md.")
    check_is_new(path)
    cover_name = _write_cover(document.cover, path) if document.cover else ""
    with atomic_write(path, overwrite=False) as file:
        file.write(render_script(document, cover_name).encode())
    if document.cover and not cover_name:
        return [Notice("The cover image could not be read, so the script has no cover.", "ignored")]
    return []


def _write_cover(picture: bytes, script: Path) -> str:
    """Return the file's name, or "" if the picture is unreadable."""
    from PIL import Image

    if not make_cover(picture):
        return ""
    with Image.open(io.BytesIO(picture)) as image:
        path = script.with_name(f"{script.stem.replace(':', ' ')}.cover.{str(image.format).lower()}")
    if os.path.lexists(path):
        with reading(path) as existing:
            if existing.read(len(picture) + 1) != picture:
                raise InputError(f"{path} already exists, and is another picture. Choose another name for the script.")
    with atomic_write(path) as file:
        file.write(picture)
    return path.name
