"""Opens a book, and finds the model that would read it, for the functions that need no weights."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from tts.books.recordings import folder_name
from tts.documents import Document, open_document
from tts.models.registry import open_for_text
from tts.synthesis.languages import with_document_language
from tts.synthesis.request import Request
from tts.synthesis.variants import settings_for
from tts.voices.catalogue import Catalogue


def open_book(source: str | os.PathLike[str] | Document, keep: str | Collection[str] = ()) -> Document:
    return source if isinstance(source, Document) else with_own_speech(open_document(source, keep), Path(source))


def with_own_speech(document: Document, path: Path) -> Document:
    """Add the work folder of the file at `path` to those whose speech a script of it can reuse."""
    return replace(document, speech_folders=(folder_name(path.stem, path), *document.speech_folders))


def catalogue_for(document: Document, model: str | None, **options: Any) -> tuple[Catalogue, Request]:
    """Return the voices of the model that would read the document, and the request with the document's language."""
    from tts.settings import Settings

    settings = Settings.from_env(model=model)
    request = with_document_language(Request(**options), document.language, settings.model)
    return Catalogue(open_for_text(settings_for(request, settings).model), settings.voices_dir), request
