"""Finds a model by the name that a user gives it."""

import logging
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import TypeVar

from tts.errors import InputError, ModelError
from tts.models.abilities import DESIGN, relative_of
from tts.models.mini import model as mini
from tts.models.pocket import model as pocket
from tts.models.qwen import model as qwen
from tts.models.segments import Family, Model

log = logging.getLogger(__name__)

# A bare function stands for a `Family` that has only `named`.
FAMILIES: dict[str, Family | Callable[[str], Model]] = {
    "mini": mini.FAMILY,
    "pocket": pocket.FAMILY,
    "qwen": qwen.FAMILY,
}
BEST, ALWAYS_THERE = "pocket", "mini"  # what `auto` tries, and what it falls back on

Ready = TypeVar("Ready")


def _families() -> dict[str, Family]:
    return {name: each if isinstance(each, Family) else Family(each) for name, each in FAMILIES.items()}


OFFERED = tuple(f"{name}:{config}".rstrip(":") for name, each in _families().items() for config in each.offered)


def design_model_for(model: Model | None = None) -> str:
    """The name of a model that makes a voice from a description: a relative of `model`, if it has one."""
    candidates = chain(filter(None, [model]), (each.named("") for each in _families().values()))
    return next(filter(None, (relative_of(each, DESIGN) for each in candidates)))


def open_model(name: str) -> Model:
    """`family`, `family:config` or a folder. Nothing is fetched or loaded yet."""
    families, (family, _, config) = _families(), name.partition(":")
    if family in families:
        return families[family].named(config)
    if not (name and (folder := Path(name).expanduser().resolve()).is_dir()):
        raise InputError(f"Unknown model {name!r}. Use auto, {', '.join(OFFERED)}, or a folder that exists.")
    if model := next(filter(None, (each.in_folder(folder) for each in families.values())), None):
        return model
    marks = ", or ".join(each.folder_holds for each in families.values() if each.folder_holds)
    raise ModelError(f"{folder} holds no model that Shiftvoice knows. Name a folder with {marks}.")


def with_fallback(name: str, prepare: Callable[[Model], Ready]) -> tuple[Ready, list[str]]:
    """`prepare(model)`, and notices for the user. Only `auto` may give a lesser model than the best."""
    if name != "auto":
        return prepare(open_model(name)), []
    try:
        return prepare(open_model(BEST)), []
    except ModelError as error:
        notice = f"Using the built-in {ALWAYS_THERE} model, since {BEST} is not available. {error}"
    log.warning("%s", notice)
    return prepare(open_model(ALWAYS_THERE)), [notice]


def open_for_text(name: str) -> Model:
    """The model that `name` would load, for work that needs no weights."""

    def within_reach(model: Model) -> Model:
        if name == "auto":
            model.tokenize("")  # fetches the tokenizer, which is small
        return model

    return with_fallback(name, within_reach)[0]
