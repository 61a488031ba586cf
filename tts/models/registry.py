"""Finds a model by the name that a user gives it."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tts.errors import InputError, ModelError
from tts.models.mini.model import MiniModel
from tts.models.pocket.model import PocketModel
from tts.models.pocket.releases import DEFAULT_CONFIG, LANGUAGES
from tts.models.protocols import Model

log = logging.getLogger(__name__)

FAMILIES: dict[str, Callable[[str], Model]] = {"mini": MiniModel.named, "pocket": PocketModel.named}
BEST, ALWAYS_THERE = "pocket", "mini"
OFFERED = (*FAMILIES, *(f"pocket:{language}" for language in LANGUAGES if language != DEFAULT_CONFIG))  # by a server

Ready = TypeVar("Ready")


def open_model(name: str) -> Model:
    """`family`, `family:config` or a folder. Nothing is fetched or loaded yet."""
    family, _, config = name.partition(":")
    if family in FAMILIES:
        return FAMILIES[family](config)
    if name and (folder := Path(name).expanduser()).is_dir():
        return PocketModel.in_folder(folder)
    raise InputError(f"Unknown model {name!r}. Use auto, mini, pocket, pocket:<config>, or a folder that exists.")


def with_fallback(name: str, prepare: Callable[[Model], Ready]) -> tuple[Ready, list[str]]:
    """`prepare(model)`, and notices for the user. Only `auto` may give a lesser model than the best."""
    if name != "auto":
        return prepare(open_model(name)), []
    try:
        return prepare(open_model(BEST)), []
    except ModelError as error:
        notice = f"Using the built-in mini model, since Pocket TTS is not available. {error}"
    log.warning("%s", notice)
    return prepare(open_model(ALWAYS_THERE)), [notice]


def open_for_text(name: str) -> Model:
    """The model that `name` would load, for work that needs no weights."""

    def within_reach(model: Model) -> Model:
        if name == "auto":
            model.plan("")  # fetches the tokenizer, which is small
        return model

    return with_fallback(name, within_reach)[0]
