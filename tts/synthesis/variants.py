"""Chooses the variant of a model that can serve a request, such as Pocket's French model or Qwen's cloning one."""

from tts.models.base import CLONING, Model
from tts.synthesis.request import Request
from tts.text import LANGUAGES, voices_named
from tts.text.scan.tags import known_voice
from tts.voices.catalogue import Catalogue
from tts.voices.library import UNSAVED_PREFIX


def cloning_variant(model: Model) -> str:
    return model.variant_for(CLONING) or model.name


def variant_for_request(request: Request, catalogue: Catalogue) -> str:
    """Return the name of the model that should speak the request. This loads no weights."""
    model = catalogue.model
    language = request.language or ""
    is_foreign = language in LANGUAGES and language not in model.capabilities.languages
    if is_foreign and (native := model.variant_for(language)):
        return native
    if (cloning := cloning_variant(model)) == model.name:
        return model.name
    own = catalogue.files()
    names = {request.voice_name, *(voices_named(request.text, own) if isinstance(request.text, str) else ())}
    is_clone = any(
        isinstance(name, str) and (known_voice(name, own) or name.startswith(UNSAVED_PREFIX)) for name in names
    )
    return cloning if is_clone else model.name
