"""Finds a Qwen3-TTS checkpoint's files: one of five releases on the hub, or a folder with the same layout."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tts.errors import ModelError
from tts.models import hub
from tts.models.files import ModelFiles
from tts.models.fingerprints import id_of_files
from tts.models.qwen.constants import Kind

if TYPE_CHECKING:
    from pydantic import BaseModel

    from tts.models.qwen.config import Config

WEIGHTS, CODEC_WEIGHTS = "model.safetensors", "speech_tokenizer/model.safetensors"
CONFIG, CODEC_CONFIG = "config.json", "speech_tokenizer/config.json"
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

Section = TypeVar("Section", bound="BaseModel")


class Source(ModelFiles):
    kind: Kind
    small: bool  # True for 0.6B, and False for 1.7B.
    weight_bytes: int

    def file(self, path: str) -> Path:
        raise NotImplementedError

    def checkpoint_id(self) -> str:
        """Return a value that changes whenever any weight does."""
        return id_of_files(map(self.file, (CONFIG, CODEC_CONFIG, WEIGHTS, CODEC_WEIGHTS)))

    def presets(self) -> list[str]:
        return list(self.config.talker_config.spk_id)

    def variant(self, kind: Kind) -> str:
        """Return the name of the checkpoint of that kind which is nearest in size."""
        names = [name for name, release in RELEASES.items() if release.kind == kind]
        return min(names, key=lambda name: RELEASES[name].small != self.small)

    @cached_property
    def config(self) -> "Config":
        from tts.models.qwen.config import Config

        return self.read(Config, CONFIG)

    def read(self, section: type[Section], path: str) -> Section:
        from pydantic import ValidationError

        file = self.file(path)
        try:
            return section.model_validate_json(file.read_text("utf-8-sig", "replace"))
        except ValidationError as error:
            fault = error.errors()[0]
            self.reject(file, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": "))


class HubSource(Source):
    is_from_hub = True

    def __init__(self, release: Release) -> None:
        self._release, self.kind, self.small = release, release.kind, release.small
        self.weight_bytes = release.weight_bytes

    def file(self, path: str) -> Path:
        return hub.fetch(hub.HubFile(self._release.repo, path, self._release.revision))

    def checkpoint_id(self) -> str:
        return self._release.revision

    def presets(self) -> list[str]:
        """Return the presets without a download."""
        return list(PRESETS) if self.kind == "custom_voice" else []


class FolderSource(Source):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.kind, self.small = self.config.tts_model_type, self.config.tts_model_size == "0b6"
        self.weight_bytes = sum(
            file.stat().st_size for file in (folder / WEIGHTS, folder / CODEC_WEIGHTS) if file.exists()
        )

    def file(self, path: str) -> Path:
        if not (file := self._folder / path).is_file():
            raise ModelError(f"{self._folder} lacks {path}. Copy the whole folder from the hub.")
        return file

    def variant(self, kind: Kind) -> str:
        """Prefer a folder beside this one that has the hub's name for that kind."""
        beside = self._folder.with_name(self._folder.name.replace(TITLES[self.kind], TITLES[kind]))
        return str(beside) if beside != self._folder and beside.is_dir() else super().variant(kind)
