"""Decides which language a request is spoken in."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tts.errors import InputError
from tts.models.base import Model
from tts.models.registry import FAMILIES, OFFERED, default_models, open_model
from tts.synthesis.request import Request
from tts.text.languages import language_code, language_name

# Authoring tools write English by default. The other codes mean undetermined, several, none and uncoded.
IGNORED_DECLARATIONS = ("en", "eng", "und", "mul", "zxx", "mis")


def all_languages() -> list[str]:
    """Return the codes of the languages that a model speaks by default, in the order of their English names."""
    codes = {code for name in OFFERED for code in open_model(name).capabilities.languages}
    return sorted(codes.union(*(each.default_configs for each in FAMILIES.values())), key=language_name)


def models_speaking(language: str, names: Iterable[str]) -> list[str]:
    """Return those of the named models that speak the language. The ones that `auto` prefers come first."""
    defaults = default_models(language)
    speaking = [name for name in dict.fromkeys(names) if language in open_model(name).capabilities.languages]
    return sorted(speaking, key=lambda name: defaults.index(name) if name in defaults else len(defaults))


def no_model_message(language: str) -> str:
    known = ", ".join(sorted(all_languages()))
    return f"No model speaks the language {language_name(language)}. The languages are {known}."


def check_language(model: Model, language: str | None) -> None:
    """Raise `InputError`, naming the models that would do, if `model` does not speak the language."""
    if not language or language in model.capabilities.languages:
        return
    offered = models_speaking(language, [*default_models(language), *OFFERED])
    own = model.capabilities.languages[0]
    instead = f"set the language to {own} to have the text read as {language_name(own)}"
    if offered:
        cause = f"The model {Path(model.name).name} does not speak {language_name(language)}"
        raise InputError(f"{cause}. Use the model {' or '.join(offered[:2])}, or {instead}.", "language")
    raise InputError(f"{no_model_message(language)} You can {instead}.", "language")


def document_language(declared: str, model_name: str) -> str:
    """Return the language code that a document's metadata asks for, or "" if the model's own language applies.

    The declaration is ignored if the user has already selected a language, by naming the configuration or the folder
    of a model that speaks only one.
    """
    name = language_code(declared)
    if name in IGNORED_DECLARATIONS or not re.fullmatch("[a-z]{2,3}", name):
        return ""
    model = None if model_name == "auto" else open_model(model_name)
    if model and len(model.capabilities.languages) == 1 and (":" in model_name or Path(model.name).is_absolute()):
        return ""
    from babel.core import get_global  # Slow to import, and most documents do not need it.

    return language_code(get_global("language_aliases").get(name, name))


def with_document_language(request: Request, declared: str, model_name: str) -> Request:
    """Apply `document_language`, unless the request names a language itself."""
    return replace(request, language=request.language or document_language(declared, model_name))
