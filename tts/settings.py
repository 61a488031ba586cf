"""The settings, which come from environment variables.

`make docs` copies each field's docstring into docs/reference/settings.md.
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


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


class Settings(BaseSettings):
    """Immutable settings. Create them with `from_env`. A blank variable counts as unset, and lists use commas."""

    model_config = SettingsConfigDict(
        frozen=True, alias_generator=variable_of, case_sensitive=True, enable_decoding=False
    )

    model: str = "auto"
    """The default model, by name or as a path."""
    precision: Precision = "exact"
    """`exact`, or `fast` for reduced precision."""
    compile: Literal["aot", "jit", "off"] = "aot"
    """`aot` compiles the decode step in a background process and caches it. `jit` calls `torch.compile` in the serving
    process at each start, and pauses speech meanwhile. `off` uses plain PyTorch."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto`, `cpu` or `cuda`. If the GPU cannot be used, `auto` uses the CPU with a notice, and `cuda` is an error.
    On ZeroGPU, `cuda` turns off the fallback to the CPU."""
    batch_sizes: tuple[PositiveInt, ...] = ()
    """The batch sizes of a decode step. A CPU runs any size up to the largest, which by default is about four for each
    core, from 8 to 64. The default is `1,4,16,64,128` on a GPU, as memory allows, and `1,16` on ZeroGPU."""
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("shiftvoice"))
    """Holds compiled kernels and steps, a packed copy of each model's weights, build logs and the checksums of model
    files. It is safe to delete, and only you should be able to write to it. By default `shiftvoice/` in the user's
    cache folder."""
    voices_dir: Path = Field(default_factory=_default_voices_dir)
    """Holds your saved voices. By default `voices/` in a checkout, or else in the data folder."""
    books_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("shiftvoice") / "books")
    """Holds the speech that is kept for audiobooks, and the page's books. By default `books/` in the data folder."""
    flush_seconds: FlushSeconds = 0.2
    """How long streamed text may pause after a complete sentence before that sentence is spoken."""

    api_key: str | None = Field(default=None, repr=False)
    """The key that clients of the server must send."""
    host: str = Field(default_factory=lambda: "0.0.0.0" if os.environ.get("SPACE_ID") else "127.0.0.1")
    """The address that the server listens on. By default `127.0.0.1`, or `0.0.0.0` on a Space."""
    port: Port | None = None
    """The server's port. By default the first free one from 7860."""
    wyoming_port: Port | None = None
    """Also serve Home Assistant's Wyoming protocol, on this port."""
    wyoming_discovery: bool = False
    """Announce the Wyoming port over mDNS. This needs `pip install zeroconf`."""
    wyoming_saved_voices: bool = False
    """Offer saved voices over Wyoming, which has no authentication, although `TTS_API_KEY` is set."""
    list_saved_voices: bool = False
    """List the names of saved voices to clients that send no key, as Open WebUI does."""
    log_level: LogLevel = "info"
    """The server's log level: `debug`, `info`, `warning` or `error`."""
    allowed_origins: tuple[str, ...] = ()
    """The other web pages that may call the server, such as `http://localhost:3000`. `*` is a wildcard."""
    allowed_hosts: tuple[str, ...] = ()
    """The public names that the server answers to, such as `tts.example.com`. `*` is a wildcard."""
    models: tuple[str, ...] = ()
    """The models that clients may load besides the default, such as `mini,pocket:french`. No others are downloaded. By
    default mini, each language of Pocket, every Piper voice, and Qwen and VoxCPM2 if the server has its own GPU."""
    max_loaded_models: PositiveInt = 8
    """The most models that a server keeps loaded, besides its default. The least recently used one makes room for
    another. If all are speaking, the request gets status 429."""
    unload_seconds: PositiveFloat = 900.0
    """A model other than the default is unloaded after this long without use. Its clones are kept."""
    max_requests: PositiveInt = 64
    """The most concurrent requests, over all routes. Further ones get status 429."""
    max_wait_seconds: NonNegativeFloat | None = None
    """Refuse a request that would be queued for this long, with status 429 or `BusyError`. `0` refuses every request
    that would wait."""
    idle_seconds: PositiveFloat = 120.0
    """The timeout for a request that does not arrive, a socket that sends no words, or a client that reads nothing."""
    drain_seconds: PositiveFloat = 20.0
    """How long running requests may continue after SIGTERM."""
    stuck_seconds: PositiveFloat = 30.0
    """`/health` fails while an engine step has taken longer than this."""
    voice_map: Mapping[str, str] = {}
    """Other names for voices on the `/v1` routes, such as `alloy=john,nova=ljspeech`."""
    open_browser: bool = False
    """Open the page when the server starts. `make run` turns this on."""
    zero_gpu: bool = False
    """Hugging Face sets this on a ZeroGPU Space."""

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
    def _lower_case(cls, value: object) -> str:
        return str(value).lower()

    @field_validator("voice_map", mode="before")
    @classmethod
    def _split_pairs(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if any(item.count("=") != 1 for item in _items(value)):
            raise ValueError("write a list like alloy=john,nova=ljspeech")
        return {name.strip(): voice.strip() for name, voice in (item.split("=") for item in _items(value))}

    @field_validator("batch_sizes", "allowed_origins", "allowed_hosts", "models", mode="before")
    @classmethod
    def _split_list(cls, value: object) -> object:
        return _items(value) if isinstance(value, str) else value

    @field_validator("*", mode="before")  # Validators of this mode run from the bottom up, so this one is first.
    @classmethod
    def _strip(cls, value: object) -> object:
        if isinstance(value, str) and not (value := value.strip()):
            raise PydanticUseDefault
        return value
