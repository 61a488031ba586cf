"""Finds a Qwen3-TTS checkpoint's files: one of five releases on the hub, or a folder with the same layout."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tts.models.common.repository import CONFIG, FolderRepository, HubRepository, Repository

if TYPE_CHECKING:
    from tts.models.qwen.config import Config

Kind = Literal["custom_voice", "base", "voice_design"]

WEIGHTS, CODEC_WEIGHTS = "model.safetensors", "speech_tokenizer/model.safetensors"
CODEC_CONFIG = "speech_tokenizer/config.json"
TITLES: dict[Kind, str] = {"custom_voice": "CustomVoice", "base": "Base", "voice_design": "VoiceDesign"}
PRESETS = ("ryan", "aiden", "vivian", "serena", "uncle_fu", "eric", "dylan", "ono_anna", "sohee")


@dataclass(frozen=True)
class Release:
    kind: Kind
    small: bool
    revision: str

    @property
    def weight_bytes(self) -> int:
        """The approximate size of the weights."""
        return 2_500_000_000 if self.small else 4_500_000_000

    @property
    def repo(self) -> str:
        return f"Qwen/Qwen3-TTS-12Hz-{'0.6B' if self.small else '1.7B'}-{TITLES[self.kind]}"


RELEASES = {
    "qwen": Release("custom_voice", False, "0c0e3051f131929182e2c023b9537f8b1c68adfe"),
    "qwen:0.6b": Release("custom_voice", True, "85e237c12c027371202489a0ec509ded67b5e4b5"),
    "qwen:base": Release("base", False, "fd4b254389122332181a7c3db7f27e918eec64e3"),
    "qwen:0.6b-base": Release("base", True, "5d83992436eae1d760afd27aff78a71d676296fc"),
    "qwen:design": Release("voice_design", False, "5ecdb67327fd37bb2e042aab12ff7391903235d3"),
}


class Source(ABC):
    files: Repository
    kind: Kind
    small: bool  # True for 0.6B, and False for 1.7B.

    @abstractmethod
    def presets(self) -> list[str]:
        """Return the names of the presets, without a download."""

    def variant(self, kind: Kind) -> str:
        """Return the name of the checkpoint of that kind which is nearest in size."""
        names = [name for name, release in RELEASES.items() if release.kind == kind]
        return min(names, key=lambda name: RELEASES[name].small != self.small)

    @cached_property
    def config(self) -> "Config":
        from tts.models.qwen.config import Config

        return self.files.read_json(Config, CONFIG)


class HubSource(Source):
    def __init__(self, release: Release) -> None:
        self.files = HubRepository(release.repo, release.revision, release.weight_bytes)
        self.kind, self.small = release.kind, release.small

    def presets(self) -> list[str]:
        return list(PRESETS) if self.kind == "custom_voice" else []


class FolderSource(Source):
    def __init__(self, folder: Path) -> None:
        self._folder, self.files = folder, FolderRepository(folder)
        self.kind, self.small = self.config.tts_model_type, self.config.tts_model_size == "0b6"

    def presets(self) -> list[str]:
        return list(self.config.talker_config.spk_id)

    def variant(self, kind: Kind) -> str:
        """Prefer a folder beside this one that has the hub's name for that kind."""
        beside = self._folder.with_name(self._folder.name.replace(TITLES[self.kind], TITLES[kind]))
        return str(beside) if beside != self._folder and beside.is_dir() else super().variant(kind)
