"""Chooses the variant of a model that can serve a request, such as Pocket's French model or Qwen's cloning one."""

from typing import TYPE_CHECKING

from tts.models.base import CLONING, Model
from tts.models.registry import default_models, first_available, open_for_text
from tts.synthesis.languages import check_language
from tts.synthesis.request import Request
from tts.text import voices_named
from tts.text.languages import is_language
from tts.text.scan.tags import known_voice
from tts.voices.catalogue import Catalogue
from tts.voices.library import UNSAVED_PREFIX

if TYPE_CHECKING:
    from tts.settings import Settings


def cloning_variant(model: Model) -> str:
    return model.variant_for(CLONING) or model.name


def variant_for_request(request: Request, catalogue: Catalogue, is_auto: bool = False) -> str:
    """Return the name of the model that should speak the request. This loads no weights.

    If the model was chosen by `auto`, and not by name, a language that it lacks may select one of another family.
    """
    model = catalogue.model
    language = request.language or ""
    if language and is_language(language) and language not in model.capabilities.languages:
        if is_auto and (defaults := default_models(language)):
            return first_available(defaults)
        if native := model.variant_for(language):
            return native
    if (cloning := cloning_variant(model)) == model.name:
        return model.name
    own = catalogue.files()
    names = {request.voice_name, *(voices_named(request.text, own) if isinstance(request.text, str) else ())}
    is_clone = any(
        isinstance(name, str) and (known_voice(name, own) or name.startswith(UNSAVED_PREFIX)) for name in names
    )
    return cloning if is_clone else model.name


def settings_for(request: Request, settings: "Settings") -> "Settings":
    """Return settings that name the model variant for this request, so that no other variant is loaded."""
    if settings.model == "auto" and request.language != "en" and (defaults := default_models(request.language or "")):
        return settings.replace(model=first_available(defaults))
    if request.language or settings.model != "auto":
        catalogue = Catalogue(open_for_text(settings.model), settings.voices_dir)
        if (speaker := variant_for_request(request, catalogue)) != catalogue.model.name:
            return settings.replace(model=speaker)
        check_language(catalogue.model, request.language)
    return settings
