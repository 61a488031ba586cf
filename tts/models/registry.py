"""Finds a model by the name that a user gives it."""

import functools
import logging
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

from cachetools.func import ttl_cache

from tts.errors import DownloadError, InputError, ModelError
from tts.models.base import DESIGN, NON_COMMERCIAL, Model
from tts.models.breeze.model import BreezeModel
from tts.models.mini.model import MiniModel
from tts.models.piper.model import PiperModel
from tts.models.pocket.model import PocketModel
from tts.models.qwen.model import QwenModel
from tts.models.voxcpm.model import VoxCpmModel

log = logging.getLogger(__name__)

FAMILIES: dict[str, type[Model]] = {
    each.family: each for each in (MiniModel, PocketModel, QwenModel, VoxCpmModel, BreezeModel, PiperModel)
}
PREFERRED_MODEL, FALLBACK_MODEL = "pocket", "mini"  # `auto` tries these in this order.
LISTED = tuple(f"{name}:{config}".rstrip(":") for name, each in FAMILIES.items() for config in each.offered_configs)
# A model that is not for commercial use is never offered or chosen unless the user names it.
OFFERED = tuple(name for name in LISTED if FAMILIES[name.partition(":")[0]].commercial is not False)
AVAILABILITY_TTL_S = 600  # A server does not ask the hub for a refused model at every request.

Prepared = TypeVar("Prepared")


def design_model_for(model: Model | None = None) -> str:
    """Return the name of a model that designs a voice from a description, preferring a variant of `model`."""
    candidates = chain(filter(None, [model]), map(open_model, OFFERED))
    return next(filter(None, (each.variant_for(DESIGN) for each in candidates)))


def label_of(name: str) -> str:
    """Return the name of a listed model or of a family, with a mark if it is not for commercial use."""
    return f"{name} ({NON_COMMERCIAL})" if FAMILIES[name.partition(":")[0]].commercial is False else name


def open_model(name: str) -> Model:
    """Return the model for `family`, `family:config` or a path. This loads no weights."""
    family, _, config = name.partition(":")
    if family in FAMILIES:
        return FAMILIES[family].named(config)
    path = Path(name).expanduser().absolute()
    path = path.resolve() if path.is_dir() else path  # A link to a file may hide its suffix and its neighbours.
    found = (each.in_folder(path) if path.is_dir() else each.in_file(path) for each in FAMILIES.values())
    if name and path.exists() and (model := next(filter(None, found), None)):
        return model
    if not (name and path.is_dir()):
        names = ", ".join(map(label_of, LISTED))
        raise InputError(f"Unknown model {name!r}. Use auto, {names}, or the path of a model that exists.")
    files = ", or ".join(each.folder_description for each in FAMILIES.values() if each.folder_description)
    raise ModelError(f"{path} holds no model that Shiftvoice knows. Name a folder with {files}.")


def voice_models() -> list[str]:
    """Return the names of all models that are one voice each. Raise `DownloadError` if their list is unavailable."""
    return [f"{name}:{config}" for name, each in FAMILIES.items() for config in each.voice_configs()]


def default_models(language: str) -> list[str]:
    """Return the models that `auto` may choose for a language, the best first. This downloads nothing."""
    preferred = open_model(PREFERRED_MODEL).variant_for(language)
    fallback = FALLBACK_MODEL if language in open_model(FALLBACK_MODEL).capabilities.languages else None
    configs = {name: each.default_configs.get(language) for name, each in FAMILIES.items()}
    voices = (f"{name}:{config}" for name, config in configs.items() if config)
    return list(filter(None, [preferred, fallback, *voices]))


def fallback_models(language: str) -> list[str]:
    """Return the models that `auto` chooses for a foreign language only when a better one cannot be downloaded."""
    return [] if language == "en" else default_models(language)[1:]


def first_available(names: Sequence[str]) -> str:
    """Return the first model whose tokenizer can be fetched. The last is not tried, so that it reports its error."""
    chosen = next((name for name in names[:-1] if _is_available(name)), names[-1])
    if chosen != names[0]:
        _warn_once(f"Using {chosen}, because {names[0]} could not be downloaded. See docs/troubleshooting.md.")
    return chosen


@ttl_cache(ttl=AVAILABILITY_TTL_S)
def _is_available(name: str) -> bool:
    try:
        open_model(name).tokenize("")
    except ModelError as error:
        log.info("Could not load %s: %s", name, error)
        return False
    return True


def with_fallback(name: str, prepare: Callable[[Model], Prepared]) -> tuple[Prepared, list[str]]:
    """Return `prepare(model)` and any notices for the user. Only `auto` falls back if the model is unavailable."""
    if name != "auto":
        return prepare(open_model(name)), []
    try:
        return prepare(open_model(PREFERRED_MODEL)), []
    except ModelError as error:
        log.info("Could not load %s: %s", PREFERRED_MODEL, error)  # A server's log shows this level.
        notice = _fallback_notice(error)
    _warn_once(notice)
    return prepare(open_model(FALLBACK_MODEL)), [notice]


def _fallback_notice(error: ModelError) -> str:
    cause = "could not be loaded"
    if isinstance(error, DownloadError):
        cause = "could not be downloaded" + (f" (HTTP {error.status})" if error.status else "")
    return f"Using the built-in {FALLBACK_MODEL} model, because {PREFERRED_MODEL} {cause}. See docs/troubleshooting.md."


@functools.cache
def _warn_once(notice: str) -> None:
    """One command may resolve `auto` several times: to check the language, to list the voices, and to speak."""
    log.warning("%s", notice)


def open_for_text(name: str) -> Model:
    """Return the model that `name` would load, for work that needs no weights."""

    def check_available(model: Model) -> Model:
        if name == "auto":
            model.tokenize("")  # This downloads only the tokenizer, which is small.
        return model

    return with_fallback(name, check_available)[0]
