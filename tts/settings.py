"""The settings, which come from environment variables. docs/use.md describes each one.

This module imports pydantic, which is slow, so `import tts` must not import it.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import platformdirs
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, SettingsConfigDict

from tts.errors import InputError
from tts.files import CHECKOUT

Port = Annotated[int, Field(gt=0, le=65_535)]
FlushSeconds = Annotated[float, Field(ge=0, le=60)]
LogLevel = Literal["debug", "info", "warning", "error"]
Precision = Literal["exact", "fast"]
PRECISIONS = get_args(Precision)
THIRD_PARTY_VARIABLES = {"host": "GRADIO_SERVER_NAME", "port": "GRADIO_SERVER_PORT", "zero_gpu": "SPACES_ZERO_GPU"}


def variable_of(name: str) -> str:
    """Return the environment variable for a setting."""
    return THIRD_PARTY_VARIABLES.get(name, f"TTS_{name.upper()}")


def _default_voices_dir() -> Path:
    in_checkout = (CHECKOUT / "app.py").exists() and (CHECKOUT / "voices").is_dir()
    return (CHECKOUT if in_checkout else platformdirs.user_data_path("shiftvoice")) / "voices"


class Settings(BaseSettings):
    """Immutable settings. Create them with `from_env`. A blank variable counts as unset, and lists use commas."""

    model_config = SettingsConfigDict(
        frozen=True, alias_generator=variable_of, case_sensitive=True, enable_decoding=False
    )

    model: str = "auto"
    precision: Precision = "exact"
    compile: Literal["aot", "jit", "off"] = "aot"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    batch_sizes: tuple[PositiveInt, ...] = ()  # If this is empty, the device's defaults apply.
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("shiftvoice"))
    voices_dir: Path = Field(default_factory=_default_voices_dir)
    books_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("shiftvoice") / "books")
    flush_seconds: FlushSeconds = 0.2

    api_key: str | None = Field(default=None, repr=False)
    host: str = Field(default_factory=lambda: "0.0.0.0" if os.environ.get("SPACE_ID") else "127.0.0.1")
    port: Port | None = None  # None selects the first free port from 7860.
    wyoming_port: Port | None = None
    wyoming_discovery: bool = False
    wyoming_saved_voices: bool = False  # Wyoming has no authentication, so a server with a key must opt in.
    list_saved_voices: bool = False  # Whether clients that send no key can list the saved voices.
    log_level: LogLevel = "info"
    allowed_origins: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # Clients may load these besides the default. If this is empty, the server chooses.
    unload_seconds: PositiveFloat = 900.0
    max_requests: PositiveInt = 64
    max_wait_seconds: NonNegativeFloat | None = None
    idle_seconds: PositiveFloat = 120.0
    drain_seconds: PositiveFloat = 20.0
    stuck_seconds: PositiveFloat = 30.0
    voice_map: Mapping[str, str] = {}
    open_browser: bool = False
    zero_gpu: bool = False

    @classmethod
    def from_env(cls, **overrides: Any) -> Self:
        """Read the environment. An override that is not None replaces its variable. Raise `InputError` if invalid."""
        given = {variable_of(name): value for name, value in overrides.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            variable = str(first["loc"][0])
            name = next((name for name in overrides if variable in given and variable_of(name) == variable), variable)
            raise InputError(f"{name} cannot be {first['input']!r:.60}. {first['msg']}.") from None

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some settings changed. The new values are not validated."""
        return self.model_copy(update=changes)

    @field_validator("cache_dir", "voices_dir", "books_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("log_level", mode="before")
    @classmethod
    def _lower_case(cls, value: str) -> str:
        return value.lower()

    @field_validator("voice_map", mode="before")
    @classmethod
    def _split_pairs(cls, value: object) -> object:
        if not isinstance(value, list):
            return value
        if any(item.count("=") != 1 for item in value):
            raise ValueError("write a list like alloy=john,nova=ljspeech")
        return {name.strip(): voice.strip() for name, voice in (item.split("=") for item in value)}

    # Validators with mode="before" run from the bottom up.

    @field_validator("batch_sizes", "allowed_origins", "allowed_hosts", "models", "voice_map", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value

    @field_validator("*", mode="before")
    @classmethod
    def _strip(cls, value: object) -> object:
        if isinstance(value, str) and not (value := value.strip()):
            raise PydanticUseDefault
        return value
