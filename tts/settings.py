"""Every setting that the environment can give, read in one place."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import platformdirs
from annotated_types import Ge, Gt, Le

from tts.errors import InputError

Count = Annotated[int, Gt(0)]
Seconds = Annotated[float, Gt(0)]
Port = Annotated[int, Gt(0), Le(65_535)]
FlushSeconds = Annotated[float, Ge(0), Le(60)]
LogLevel = Literal["debug", "info", "warning", "error"]
Precision = Literal["exact", "fast"]
PRECISIONS = get_args(Precision)
CHECKOUT_VOICES = Path(__file__).parent.parent / "voices"
OTHERS_VARIABLES = {"host": "GRADIO_SERVER_NAME", "port": "GRADIO_SERVER_PORT", "zero_gpu": "SPACES_ZERO_GPU"}


def variable_of(name: str) -> str:
    return OTHERS_VARIABLES.get(name, f"TTS_{name.upper()}")


def _default_voices_dir() -> Path:
    in_checkout = (CHECKOUT_VOICES.parent / "app.py").exists() and CHECKOUT_VOICES.is_dir()
    return CHECKOUT_VOICES if in_checkout else platformdirs.user_data_path("shiftvoice") / "voices"


@dataclass(frozen=True)
class Settings:
    """Plain values, which are checked as `from_env` reads them. A list is written with commas."""

    model: str = "auto"
    precision: Precision = "exact"
    compile: Literal["aot", "jit", "off"] = "aot"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    batch_sizes: tuple[Count, ...] = ()  # empty: chosen for the device
    cache_dir: Path = field(default_factory=lambda: platformdirs.user_cache_path("shiftvoice"))
    voices_dir: Path = field(default_factory=_default_voices_dir)
    books_dir: Path = field(default_factory=lambda: platformdirs.user_data_path("shiftvoice") / "books")
    flush_seconds: FlushSeconds = 0.2

    api_key: str | None = field(default=None, repr=False)
    host: str = field(default_factory=lambda: "0.0.0.0" if os.environ.get("SPACE_ID") else "127.0.0.1")
    port: Port | None = None  # None: the first free one from 7860
    wyoming_port: Port | None = None
    wyoming_discovery: bool = False
    wyoming_saved_voices: bool = False  # Wyoming has no authentication, so a server with a key must opt in.
    list_saved_voices: bool = False  # to clients with no key too
    log_level: LogLevel = "info"
    allowed_origins: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # that visitors may load beside the default; empty: all that are offered
    unload_seconds: Seconds = 900.0
    max_requests: Count = 64
    max_wait_seconds: Annotated[float, Ge(0)] | None = None
    idle_seconds: Seconds = 120.0
    drain_seconds: Seconds = 20.0
    stuck_seconds: Seconds = 30.0
    voice_map: Mapping[str, str] = field(default_factory=dict)
    open_browser: bool = False
    zero_gpu: bool = False

    @classmethod
    def from_env(cls, **overrides: Any) -> Self:
        """The environment's settings, under those of `overrides` that are not None."""
        from pydantic import BeforeValidator, ValidationError, create_model  # slow, and `import tts` needs none of it
        from pydantic_core import PydanticUseDefault
        from pydantic_settings import BaseSettings

        class Environment(BaseSettings, alias_generator=variable_of, case_sensitive=True, enable_decoding=False):
            pass

        def as_written(value: object, about: Any) -> object:
            if isinstance(value, str) and not value.strip():
                raise PydanticUseDefault
            return _parsed(value.strip(), defaults[about.field_name]) if isinstance(value, str) else value

        defaults, parse = vars(cls()), BeforeValidator(as_written)
        typed: dict[str, Any] = {each.name: (Annotated[each.type, parse], defaults[each.name]) for each in fields(cls)}
        given = {variable_of(name): value for name, value in overrides.items() if value is not None}
        try:
            return cls(**dict(create_model("Settings", __base__=Environment, **typed)(**given)))
        except ValidationError as error:
            first = error.errors()[0]
            variable = str(first["loc"][0])
            name = next((name for name in overrides if variable in given and variable_of(name) == variable), variable)
            raise InputError(f"{name} cannot be {first['input']!r:.60}. {first['msg']}.") from None


def _parsed(text: str, like: object) -> object:
    items = [item.strip() for item in text.split(",") if item.strip()]
    match like:
        case Path():
            return Path(text).expanduser().absolute()
        case str() if like in get_args(LogLevel):
            return text.lower()
        case tuple():
            return items
        case Mapping() if any(item.count("=") != 1 for item in items):
            raise ValueError("write a list like alloy=john,nova=ljspeech")
        case Mapping():
            return {name.strip(): value.strip() for name, value in (item.split("=") for item in items)}
    return text
