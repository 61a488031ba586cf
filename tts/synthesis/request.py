"""A validated request. Every interface builds one, and no later code checks its options again."""

import os
import re
import secrets
from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.errors import InputError
from tts.text.characters import one_line
from tts.text.languages import language_code
from tts.text.pronunciations import load_pronunciations
from tts.voices.manifests import Voice

MAX_SEED = 2**64 - 1
MAX_TEMPERATURE = 2.0
MAX_OPTION_CHARACTERS = 10_000


@dataclass(frozen=True)
class Request:
    """The arguments of `Synthesizer.stream`, which documents them. `Plan` checks what depends on the model."""

    text: str | Iterable[str] | AsyncIterable[str]
    voice: str | Voice | None = None
    seed: int | None = None  # Validation replaces None with a random seed.
    temperature: float | None = None
    _: KW_ONLY
    speed: float = 1.0
    normalize: bool = True
    pronunciations: Mapping[str, str] | os.PathLike[str] | None = None  # Validation reads a file into a mapping.
    level: bool = True
    instructions: str | None = None
    language: str | None = None  # Validation replaces it with a code, or with "" for the model's own language.

    def __post_init__(self) -> None:
        if isinstance(self.text, bytes | dict) or not isinstance(self.text, Iterable | AsyncIterable):
            raise InputError(f"The text must be a string, or an iterator of strings, not {type(self.text).__name__}.")
        if self.temperature is not None:
            _check_number("temperature", self.temperature, 0, MAX_TEMPERATURE)
        _check_number("speed", self.speed, MIN_SPEED, MAX_SPEED)
        if not isinstance(self.normalize, bool):
            raise InputError(f"normalize must be true or false, not {self.normalize!r:.40}.", "normalize")
        vars(self).update(seed=_seed(self.seed), pronunciations=_pronunciations(self.pronunciations))
        vars(self).update(instructions=_line("instructions", self.instructions), language=_language(self.language))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Build a request from an interface's arguments. Unknown names are ignored, and None selects the default."""
        return cls(**{each.name: given[each.name] for each in fields(cls) if given.get(each.name) is not None})

    @property
    def voice_name(self) -> object:
        """The voice's name, or None for the model's default. It is not validated yet."""
        return self.voice.name if isinstance(self.voice, Voice) else None if self.voice == "" else self.voice

    @property
    def is_live(self) -> bool:
        return not isinstance(self.text, str)


def _check_number(name: str, value: Any, minimum: float, maximum: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not minimum <= value <= maximum:  # type: ignore[operator]
        raise InputError(f"The {name} must be a number from {minimum:g} to {maximum:g}, not {value!r:.40}.", name)


def _line(name: str, text: object) -> str:
    if not isinstance(text, str | None) or len(text or "") > MAX_OPTION_CHARACTERS:
        raise InputError(f"The {name} must be text, of at most {MAX_OPTION_CHARACTERS:,} characters.", name)
    return one_line(text or "")


def _language(given: object) -> str:
    """Return the language's code. Whether a model speaks it is checked once the model is known."""
    code = language_code(_line("language", given))
    return "" if code == "auto" else code


def _seed(seed: Any) -> int:
    """Return a valid seed. Forms and JSON send one as a string or a float, so those are accepted too."""
    if seed is None or (isinstance(seed, str) and not seed.strip()):
        return secrets.randbelow(2**31)
    is_digits = isinstance(seed, str) and re.fullmatch(r"\s*\d{1,20}\s*", seed)
    if is_digits or (isinstance(seed, float) and seed.is_integer()):
        seed = int(seed)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        message = f"The seed must be a whole number from 0 to 2^64 - 1, not {seed!r:.40}."
        raise InputError(f"{message} Leave it out for a random one.", "seed")
    return int(seed)


def _pronunciations(pronunciations: object) -> Mapping[str, str]:
    if isinstance(pronunciations, os.PathLike):
        return load_pronunciations(Path(pronunciations))
    if not isinstance(pronunciations, Mapping | None):
        raise InputError("Pronunciations must map written forms to spoken ones, or be a `pathlib.Path` to such a list.")
    return pronunciations or {}
