"""Every setting that the environment can give, read in one place."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import platformdirs

from tts.errors import InputError

PRECISIONS = ("exact", "fast")
COMPILE_MODES = ("aot", "jit", "off")
CHECKOUT_VOICES = Path(__file__).parent.parent / "voices"


def _default_voices_dir() -> Path:
    in_checkout = (CHECKOUT_VOICES.parent / "app.py").exists() and CHECKOUT_VOICES.is_dir()
    return CHECKOUT_VOICES if in_checkout else platformdirs.user_data_path("shiftvoice") / "voices"


@dataclass(frozen=True)
class Settings:
    """A field `name` is set by the variable `TTS_NAME`. The host and the port go by Gradio's names."""

    model: str = "auto"
    precision: str = "exact"
    compile: str = "aot"
    device: str = "auto"
    batch_sizes: tuple[int, ...] = ()  # empty: chosen for the device
    cache_dir: Path = field(default_factory=lambda: platformdirs.user_cache_path("shiftvoice"))
    voices_dir: Path = field(default_factory=_default_voices_dir)

    api_key: str | None = field(default=None, repr=False)
    host: str = "127.0.0.1"
    port: int | None = None  # None: the first free one from 7860
    allowed_origins: tuple[str, ...] = ()
    allowed_hosts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # that visitors may load beside the default; empty: all that are offered
    unload_seconds: float = 900.0
    max_requests: int = 64
    max_wait_seconds: float | None = None
    idle_seconds: float = 120.0
    drain_seconds: float = 20.0
    stuck_seconds: float = 30.0
    voice_map: Mapping[str, str] = field(default_factory=dict)
    open_browser: bool = False
    zero_gpu: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("precision", PRECISIONS), ("compile", COMPILE_MODES)):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"Unknown {name} setting {value!r}. Choose one of {', '.join(choices)}.")
        if self.device not in ("auto", "cpu", "cuda"):
            raise InputError(f"Unknown device {self.device!r}. Choose auto, cpu or cuda.")

    @classmethod
    def from_env(cls, **overrides: Any) -> Self:
        """The environment's settings, under those of `overrides` that are not None."""
        values: dict[str, Any] = {"host": "0.0.0.0"} if os.environ.get("SPACE_ID") else {}
        for name, (variable, parse, expected) in _VARIABLES.items():
            if text := os.environ.get(variable, "").strip():
                try:
                    values[name] = parse(text)
                except ValueError as error:
                    raise InputError(f"{variable} is {text!r}, but must be {expected}.") from error
        return cls(**values | {name: value for name, value in overrides.items() if value is not None})


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not (value := kind(text)) > 0:
            raise ValueError(text)
        return value

    return parse


def _not_negative(text: str) -> float:
    return 0.0 if float(text) == 0 else _positive(float)(text)


def _flag(text: str) -> bool:
    return text.lower() in ("1", "t", "true")


def _folder(text: str) -> Path:
    return Path(text).expanduser().absolute()


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _pairs(text: str) -> dict[str, str]:
    return {name.strip(): voice.strip() for name, voice in (pair.split("=") for pair in text.split(","))}


_VARIABLES: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "model": ("TTS_MODEL", str, ""),
    "precision": ("TTS_PRECISION", str, ""),
    "compile": ("TTS_COMPILE", str, ""),
    "device": ("TTS_DEVICE", str, ""),
    "batch_sizes": ("TTS_BATCH_SIZES", lambda text: tuple(map(_positive(int), text.split(","))), "a list like 1,4,8"),
    "cache_dir": ("TTS_CACHE_DIR", _folder, ""),
    "voices_dir": ("TTS_VOICES_DIR", _folder, ""),
    "api_key": ("TTS_API_KEY", str, ""),
    "host": ("GRADIO_SERVER_NAME", str, ""),
    "port": ("GRADIO_SERVER_PORT", _positive(int), "a port number"),
    "allowed_origins": ("TTS_ALLOWED_ORIGINS", _names, ""),
    "allowed_hosts": ("TTS_ALLOWED_HOSTS", _names, ""),
    "models": ("TTS_MODELS", _names, ""),
    "unload_seconds": ("TTS_UNLOAD_SECONDS", _positive(float), "a number above 0"),
    "max_requests": ("TTS_MAX_REQUESTS", _positive(int), "a whole number above 0"),
    "max_wait_seconds": ("TTS_MAX_WAIT_SECONDS", _not_negative, "a number, 0 or more"),
    "idle_seconds": ("TTS_IDLE_SECONDS", _positive(float), "a number above 0"),
    "drain_seconds": ("TTS_DRAIN_SECONDS", _positive(float), "a number above 0"),
    "stuck_seconds": ("TTS_STUCK_SECONDS", _positive(float), "a number above 0"),
    "voice_map": ("TTS_VOICE_MAP", _pairs, "a list like alloy=john,nova=ljspeech"),
    "open_browser": ("TTS_OPEN_BROWSER", _flag, ""),
    "zero_gpu": ("SPACES_ZERO_GPU", _flag, ""),
}
