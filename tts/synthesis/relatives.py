"""Hands a request to another model of the family, where only that one has its language or can speak its clone."""

from tts.models.abilities import CLONING, languages_of, relative_of
from tts.synthesis.request import Request
from tts.text import voices_named
from tts.voices.catalogue import Catalogue
from tts.voices.library import PRIVATE_PREFIX


def model_for(request: Request, catalogue: Catalogue) -> str:
    """The name of the model that should speak. This loads nothing."""
    model = catalogue.model
    if request.language and request.language not in languages_of(model):
        model_name = relative_of(model, request.language)
        if model_name:
            return model_name
    if (cloning := relative_of(model, CLONING)) in (None, model.name):
        return model.name
    names = {request.voice_name, *(voices_named(request.text) if isinstance(request.text, str) else ())}
    own = catalogue.files()
    is_clone = any(isinstance(name, str) and (name in own or name.startswith(PRIVATE_PREFIX)) for name in names)
    return cloning if cloning and is_clone else model.name
