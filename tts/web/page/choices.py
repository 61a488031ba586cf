"""Describes the models and the voices for the page, in terms that a visitor understands."""

import logging
import re
from pathlib import Path
from typing import Any

from tts.errors import ModelError
from tts.models.base import ANYONE, Model
from tts.models.hub import LARGE_BYTES
from tts.models.registry import PREFERRED_MODEL, default_models
from tts.synthesis.languages import all_languages
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.variants import cloning_variant
from tts.voices.manifests import Voice
from tts.web.pool import ModelPool
from tts.web.redaction import public_status

log = logging.getLogger(__name__)

_FOR_THE_OPERATOR = re.compile(r"\bHTTP \d|\bHF_[A-Z]|hf auth")


def describe_choices(models: ModelPool) -> dict[str, Any]:
    """List the models with their voices and capabilities, without loading any."""
    is_fallback = any(notice.kind == "model" for notice in models.default.load_notices)
    fallback = f"{PREFERRED_MODEL.title()} is not available here, so the smaller {models.default_name} model speaks."
    return {
        "default": models.default_name,
        "models": [_describe_model(models, name, is_fallback) for name in models.names],
        "automatic_languages": _automatic_languages(models),
        "fallback": fallback if is_fallback else "",
        "status": page_status(models.default),
    }


def page_status(synthesizer: Synthesizer, on_cpu: bool = False) -> dict[str, Any]:
    """Return `public_status` without the notices that only the operator can act on. The log has those."""
    status = public_status(synthesizer, on_cpu)
    return status | {"notices": [each for each in status["notices"] if not _FOR_THE_OPERATOR.search(each)]}


def for_visitor(message: str) -> str:
    """Replace an error about the hub or its token with a short one, and log the original."""
    if not _FOR_THE_OPERATOR.search(message):
        return message
    log.warning("%s", message)
    return "The server could not download a file that this needs. Choose another voice, or try again later."


def _automatic_languages(models: ModelPool) -> list[str]:
    """Return the languages for which the server can choose a model."""
    if not models.is_auto:
        return []
    listed = {code for name in models.main_names for code in models.catalogue(name).model.capabilities.languages}
    if not models.voice_models:  # The operator has listed the models, so any of them may be chosen.
        return sorted(listed)
    return [code for code in all_languages() if any(name in models.names for name in default_models(code))]


def _describe_model(models: ModelPool, name: str, is_fallback: bool) -> dict[str, Any]:
    try:
        catalogue = models.catalogue(name)
        voices = [_describe_voice(voice, catalogue.model) for voice in catalogue.voices()]
    except ModelError:  # The visitor gets the error when they choose this model.
        return {"name": name, "voices": [], "languages": [], "variant_languages": []}
    model, capabilities = catalogue.model, catalogue.model.capabilities
    size, is_loaded = capabilities.cost.weight_bytes, name in models.loaded
    is_voice_model, can_clone = name in models.voice_models, _can_clone(models, model)
    variants = {} if is_voice_model else {code: model.variant_for(code) for code in all_languages()}
    return {
        "name": name,
        "label": models.label_of(name),
        "family": model.family,
        "voices": voices,
        "locale": model.locale,
        "languages": capabilities.languages,
        "variant_languages": [code for code, each in variants.items() if each and Path(each).name in models.names],
        "is_listed_by_language": is_voice_model,
        "is_unavailable": is_fallback and not is_loaded and name.partition(":")[0] == PREFERRED_MODEL,
        "licence": model.licence_url,
        "terms": model.terms,
        "can_clone": can_clone,
        "can_design": not is_voice_model and models.can_design(name) and can_clone,
        "takes_instructions": capabilities.supports_instructions,
        "needs_transcript": capabilities.needs_transcript,
        "download": size if size >= LARGE_BYTES and not is_loaded else 0,
    }


def _can_clone(models: ModelPool, model: Model) -> bool:
    cloner = Path(cloning_variant(model)).name
    if loaded := models.loaded.get(cloner):  # Only the loaded weights show whether they include an encoder.
        return not loaded.library.cloning_error()
    return cloner in models.names and models.catalogue(cloner).model.capabilities.supports_cloning


def _describe_voice(voice: Voice, model: Model) -> dict[str, str]:
    description = voice.description or model.designed_presets.get(voice.name, "").rstrip(".")
    if not voice.built_in:
        description = "Saved on this server"
    elif voice.name == ANYONE:
        description = "A new speaker for each sentence"
    elif model.quality and not description:
        description = f"{model.quality.replace('x_', 'very ').capitalize()} quality"
    title = voice.title or (voice.name.replace("_", " ").title() if voice.built_in else voice.name)
    fields = {"id": voice.name, "title": title, "description": description, "language": voice.language}
    return {key: value for key, value in (fields | {"terms": voice.terms}).items() if value}
