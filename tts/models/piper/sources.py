"""Finds a voice's two files, on the hub or at a path."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tts.errors import ModelError
from tts.models import hub
from tts.models.files import ModelFiles
from tts.models.piper.hub_index import VoiceName, speakers_of
from tts.models.piper.phonemes import END, GAP, START
from tts.text.languages import language_code

if TYPE_CHECKING:
    from tts.models.piper.config import VoiceConfig


class Source(ModelFiles, ABC):
    language: str
    quality: str
    licence_url = locale = ""

    @abstractmethod
    def file(self, suffix: str) -> Path:
        """Return the file that ends in `.onnx` or `.onnx.json`."""

    @abstractmethod
    def speakers(self) -> Mapping[str, int]:
        """Return the speakers' ids by name, with the default first. A lone speaker is named after the voice."""

    @cached_property
    def config(self) -> "VoiceConfig":
        from pydantic import ValidationError  # It is slow to import.

        from tts.models.piper.config import VoiceConfig

        file = self.file(".onnx.json")
        try:
            config = VoiceConfig.model_validate(json.loads(file.read_bytes()))
        except ValidationError as error:
            first = error.errors()[0]
            self.reject(file, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
        except (OSError, ValueError) as error:
            self.reject(file, error)
        if not config.phoneme_id_map.keys() >= {START, GAP, END}:
            self.reject(file, f"its phoneme_id_map lacks {START}, {GAP} or {END}")
        return config


class HubSource(Source):
    """A voice on the hub. Its speakers come from the index, so a server can list them without downloading it."""

    is_from_hub = True

    def __init__(self, voice: VoiceName) -> None:
        self._voice = voice
        self.language, self.quality, self.licence_url = voice.language, voice.quality, voice.licence_url
        self.locale = voice.locale.replace("_", "-")

    def file(self, suffix: str) -> Path:
        speakers_of(self._voice)  # This explains a misspelt name better than the hub's 404 would.
        return hub.fetch(self._voice.file(suffix))

    def speakers(self) -> Mapping[str, int]:
        return dict(sorted(speakers_of(self._voice).items(), key=lambda item: item[1])) or {self._voice.dataset: 0}


class FileSource(Source):
    def __init__(self, onnx_file: Path) -> None:
        self._onnx_file = onnx_file
        if not self.file(".onnx.json").is_file():
            raise ModelError(f"{onnx_file} needs its configuration. Put {onnx_file.name}.json in the same folder.")
        # Piper's trainer writes no language into the configuration, but eSpeak's voices are named after theirs.
        self.language, self.quality = language_code(self.config.locale or self.config.espeak_voice), self.config.quality
        if not re.fullmatch("[a-z]{2,3}", self.language):
            raise ModelError(f'{onnx_file}.json names no language. Add one, such as "language": {{"code": "pl_PL"}}.')

    def file(self, suffix: str) -> Path:
        return self._onnx_file.with_name(self._onnx_file.name + suffix.removeprefix(".onnx"))

    def speakers(self) -> Mapping[str, int]:
        config = self.config
        if config.num_speakers <= 1:
            return {self._onnx_file.stem: 0}
        speakers = config.speaker_id_map or {str(number): number for number in range(config.num_speakers)}
        return dict(sorted(speakers.items(), key=lambda item: (item[1] != config.default_speaker_id, item[1])))
