"""Decides which language a request is spoken in."""

import re
from dataclasses import replace
from pathlib import Path

from tts.errors import InputError
from tts.models.abilities import languages_of
from tts.models.registry import OFFERED, open_model
from tts.models.segments import Model
from tts.synthesis.request import Request
from tts.text.options import LANGUAGE_CODES

# Authoring tools write English by default. The other codes mean undetermined, several, none and uncoded.
IGNORED_DECLARATIONS = ("en", "eng", "english", "und", "mul", "zxx", "mis")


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

    The declaration is ignored if the user has already selected a language, by naming the configuration or the folder
    of a model that speaks only one.
    """
    name = re.split("[-_]", declared.strip().lower())[0]
    if name in IGNORED_DECLARATIONS or not (name in LANGUAGE_CODES or re.fullmatch("[a-z]{2,3}", name)):
        return ""
    model = None if model_name == "auto" else open_model(model_name)
    if model and len(languages_of(model)) == 1 and (":" in model_name or Path(model.name).is_absolute()):
        return ""
    from babel.core import get_global  # Slow to import, and most documents do not need it.

    return LANGUAGE_CODES.get(name) or get_global("language_aliases").get(name, name).partition("_")[0]


def with_document_language(request: Request, declared: str, model_name: str) -> Request:
    """Apply `document_language`, unless the request names a language itself."""
    return replace(request, language=request.language or document_language(declared, model_name))
