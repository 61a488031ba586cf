"""From a request's text to lines that fit a model. This is done before any GPU is asked for."""

import functools
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from tts.errors import InputError
from tts.models.protocols import Model, Prompt
from tts.text import Pause, Sentence, TextOptions, read, read_stream
from tts.text.fit import fit
from tts.text.reader import Stopped

MAX_SEED = 2**64 - 1
MAX_TEMPERATURE = 2.0


@dataclass(frozen=True)
class Line:
    """A sentence, or as much of one as the model's cache takes."""

    sentence: Sentence
    prompt: Prompt


def plan_lines(
    model: Model, text: str | Iterable[str], options: TextOptions, stopped: Stopped = None
) -> Iterator[Line | Pause]:
    """Lazy, but a whole text that is bad is refused at the call."""
    if isinstance(text, str):
        return _lines(model, read(text, options, stopped))
    if isinstance(text, bytes | dict) or not isinstance(text, Iterable):
        raise InputError(f"The text must be a string, or an iterator of strings, not {type(text).__name__}.")
    return _lines(model, read_stream(_only_strings(text), options, stopped))


def _only_strings(pieces: Iterable[object]) -> Iterator[str]:
    for piece in pieces:
        if not isinstance(piece, str):
            raise InputError(f"Each piece of the text must be a string, not {type(piece).__name__}.")
        yield piece


def _lines(model: Model, script: Iterable[Sentence | Pause]) -> Iterator[Line | Pause]:
    plan = functools.lru_cache(8)(model.plan)
    for item in script:
        if isinstance(item, Pause):
            yield item
            continue
        for part in fit(item, lambda text: len(plan(text).tokens), model.max_tokens):
            if (prompt := plan(part.spoken)).tokens:
                yield Line(part, prompt)


def choose_seed(seed: Any) -> int:
    """Forms and JSON give a seed as text or as a float, so those count too. None or blank: a random one."""
    if seed is None or (isinstance(seed, str) and not seed.strip()):
        return secrets.randbelow(2**31)
    if (isinstance(seed, str) and re.fullmatch(r"\s*\d{1,20}\s*", seed)) or (
        isinstance(seed, float) and seed.is_integer()
    ):
        seed = int(seed)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(
            f"The seed must be a whole number from 0 to 2^64 - 1, not {seed!r:.40}. Leave it out for a random one."
        )
    return int(seed)


def choose_temperature(temperature: Any, model: Model) -> float:
    if temperature is None:
        return model.default_temperature
    if isinstance(temperature, bool) or not isinstance(temperature, Real) or not 0.0 <= temperature <= MAX_TEMPERATURE:  # type: ignore[operator]
        raise InputError(f"The temperature must be a number from 0 to {MAX_TEMPERATURE:g}, not {temperature!r:.40}.")
    return float(temperature)
