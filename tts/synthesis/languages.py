"""Decides which language a request is spoken in."""

import re
from dataclasses import replace
from pathlib import Path

from tts.synthesis.request import Request


def document_language(declared: str, model_name: str) -> str:
    """Return the language code that a document's metadata asks for, or "" if the model's own language applies.

    Authoring tools write "en" or "und" by default, so those are ignored. So is any declaration when the user has named
    a model configuration or a folder, which already selects a language.
    """
    code = re.match(r"(?i)(?!en)[a-z]{2}(?![a-z])", declared)
    model_selects_language = ":" in model_name or Path(model_name).is_dir()
    return code[0].lower() if code and not model_selects_language else ""


def with_document_language(request: Request, declared: str, model_name: str) -> Request:
    """Apply `document_language`, unless the request names a language itself."""
    return replace(request, language=request.language or document_language(declared, model_name))
