"""Decides which language a request is spoken in."""

import re
from dataclasses import replace
from pathlib import Path

from tts.errors import InputError
from tts.models.abilities import languages_of
from tts.models.protocols import Model
from tts.models.registry import OFFERED, open_model
from tts.synthesis.request import Request
from tts.text.options import LANGUAGE_CODES


def language_name(code: str) -> str:
    """Return the English name of a language that some model speaks, or else the quoted code."""
    return next((name.title() for name, known in LANGUAGE_CODES.items() if known == code), f"{code!r:.20}")


def check_language(model: Model, language: str | None) -> None:
    """Raise `InputError`, naming the models that would do, if `model` does not speak the language."""
    if not language or language in languages_of(model):
        return
    offered = [other.name for other in map(open_model, OFFERED) if language in languages_of(other)]
    own = languages_of(model)[0]
    instead = f"set the language to {own} to have the text read as {language_name(own)}"
    if offered:
        cause = f"The model {Path(model.name).name} does not speak {language_name(language)}"
        raise InputError(f"{cause}. Use the model {' or '.join(offered[:2])}, or {instead}.", "language")
    cause = f"No model speaks the language {language_name(language)}"
    raise InputError(f"{cause}. The languages are {', '.join(LANGUAGE_CODES.values())}. You can {instead}.", "language")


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
