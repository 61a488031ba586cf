"""The models and voices that the page lists, and what each model can do."""

import logging
from pathlib import Path
from typing import Any

from tts.errors import DownloadError, ModelError
from tts.models.abilities import cost_of
from tts.models.hub import LARGE_BYTES
from tts.synthesis.relatives import cloner_for
from tts.synthesis.synthesizer import Synthesizer
from tts.web.context import RequestContext
from tts.web.pool import ModelPool
from tts.web.redaction import public_status

log = logging.getLogger(__name__)


def choices_of(models: ModelPool) -> dict[str, Any]:
    """This loads nothing."""
    return {
        "default": models.default_name,
        "models": [_described(models, name) for name in models.names],
        "can_design": models.can_design,
        "status": public_status(models.default),
    }


def load_model(ticket: RequestContext, name: object) -> Synthesizer:
    """A failure's own words are for whoever runs the server: they name its files and settings."""
    try:
        return ticket.synthesizer(name)
    except ModelError as error:
        log.warning("The model %s could not be loaded. %s", name, error)
        cause = "could not be downloaded" if isinstance(error, DownloadError) else "has missing or damaged files"
        raise ModelError(f"The model {name} {cause}. The server's log has the details.") from error


def _described(models: ModelPool, name: str) -> dict[str, Any]:
    try:
        catalogue = models.catalogue(name)
        voices = [(voice.name, voice.label) for voice in catalogue.voices()]
    except ModelError:  # choosing it tells the visitor
        return {"name": name, "voices": []}
    cloner, size = Path(cloner_for(catalogue.model)).name, cost_of(catalogue.model).weight_bytes
    if loaded := models.loaded.get(cloner):  # only its weights tell whether they have an encoder
        reason = loaded.library.cannot_clone()
    else:
        clones = cloner in models.names and models.catalogue(cloner).clones
        reason = None if clones else f"The model {name} cannot clone on this server."
    return {
        "name": name,
        "family": catalogue.model.family,
        "voices": voices,
        "cannot_clone": reason,
        "download": size if size >= LARGE_BYTES and name not in models.loaded else 0,
    }
