"""Hands a request to another model of the family, where only that one has its language or can speak its clone."""

from tts.models.abilities import CLONING, languages_of, relative_of
from tts.models.segments import Model
from tts.synthesis.request import Request
from tts.text import LANGUAGES, voices_named
from tts.text.scan.tags import known_voice
from tts.voices.catalogue import Catalogue
from tts.voices.library import PRIVATE_PREFIX


def cloning_variant(model: Model) -> str:
    return relative_of(model, CLONING) or model.name


def variant_for_request(request: Request, catalogue: Catalogue) -> str:
    """The name of the model that should speak. This loads nothing."""
    model = catalogue.model
    language = request.language or ""
    if language in LANGUAGES and language not in languages_of(model) and (native := relative_of(model, language)):
        return native
    if (cloning := cloning_variant(model)) == model.name:
        return model.name
    own = catalogue.files()
    names = {request.voice_name, *(voices_named(request.text, own) if isinstance(request.text, str) else ())}
    is_clone = any(
        isinstance(name, str) and (known_voice(name, own) or name.startswith(PRIVATE_PREFIX)) for name in names
    )
    return cloning if is_clone else model.name
