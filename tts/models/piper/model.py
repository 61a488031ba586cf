"""The Piper family. It imports torch only in the methods that need weights."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tts.errors import ModelError
from tts.models.base import Capabilities, Cost, Model
from tts.models.fingerprints import id_of_files
from tts.models.phonemes.alignment import word_starts
from tts.models.piper.hub_index import DEFAULT_VOICES, VoiceName, all_voices
from tts.models.piper.phonemes import Phonemizer
from tts.models.piper.sources import FileSource, HubSource, Source
from tts.models.segments import EncodedVoice, Prompt
from tts.text.languages import scripts_of

SECONDS_PER_PHONEME = 0.06


class PiperModel(Model):
    """One voice file. Its speakers are the model's voices."""

    family = "piper"
    default_configs: ClassVar = {VoiceName.parse(name).language: name for name in DEFAULT_VOICES.split()}
    default_temperature = 1.0
    max_tokens = 300  # The model has no limit, but the whole segment is encoded before its first audio.

    def __init__(self, name: str, source: Source) -> None:
        self.name, self._source = name, source
        self.default_language, self.quality, self.licence_url = source.language, source.quality, source.licence_url
        self.commercial, self.locale = None if source.licence_url else True, source.locale

    @classmethod
    def named(cls, config: str) -> Self:
        name = f"{cls.family}:{config}" if config else cls.family
        return cls(name, HubSource(VoiceName.parse(config or cls.default_configs["en"])))

    @classmethod
    def in_file(cls, file: Path) -> Self | None:
        return cls(str(file), FileSource(file)) if file.suffix.lower() == ".onnx" else None

    @classmethod
    def voice_configs(cls) -> list[str]:
        return all_voices()

    # These three are computed on first use, so that constructing a model stays quick and downloads nothing.

    @cached_property
    def capabilities(self) -> Capabilities:  # type: ignore[override]
        return Capabilities(
            languages=(self.default_language,),
            scripts=scripts_of(self.default_language),
            reads_phonemes=True,
            is_autoregressive=False,
            runs_on_gpu=False,
            cost=Cost(streams_without_kernels=self.quality in ("x_low", "low", "medium")),
        )

    @cached_property
    def sample_rate(self) -> int:  # type: ignore[override]
        return self._source.config.sample_rate

    @cached_property
    def default_voice(self) -> str:  # type: ignore[override]
        return self.preset_names()[0]

    def variant_for(self, purpose: str) -> str | None:
        """Plain `piper` takes each language's default voice. A voice that is named has no variants."""
        is_plain = self.name == self.family and purpose in self.default_configs
        return f"{self.family}:{self.default_configs[purpose]}" if is_plain else None

    def tokenize(self, text: str) -> Prompt:
        tokens = self._phonemizer.tokens(text)
        seconds = SECONDS_PER_PHONEME * self._source.config.length_scale * len(tokens)
        return Prompt(tuple(tokens), seconds, unread=self._phonemizer.unread(text))

    def takes_ipa(self) -> bool:
        return self._source.config.phoneme_type == "espeak"

    def phonemes_of(self, prompt: Prompt) -> str:
        return "".join(self._phonemizer.symbols[token] for token in prompt.tokens)

    def word_starts(self, words: Sequence[str], prompt: Prompt) -> list[int]:
        symbols = self._phonemizer.symbols
        space = [symbols.index(" ")] if " " in symbols else []
        return word_starts([self._phonemizer.tokens(word) + space if word else [] for word in words], prompt.tokens)

    def load_network(self, int8: bool = False) -> Any:
        from google.protobuf.message import DecodeError

        from tts.models.piper.network import PiperNetwork
        from tts.models.vits.weights import read_onnx

        file = self._onnx_file
        try:
            network = PiperNetwork(read_onnx(file))
        except (OSError, DecodeError) as error:
            self._source.reject(file, error)
        except (ValueError, RuntimeError) as error:  # Torch raises the second for tensors whose shapes do not fit.
            advice = "Use a float32 voice as Piper's trainer exports it, without optimizing it further."
            raise ModelError(f"{file.name} cannot be streamed, because {error}. {advice}") from error
        if max(self._source.speakers().values()) >= len(network.vocoder.first_biases):
            raise ModelError(f"{file.name} has fewer speakers than its .json names. Use two files of the same voice.")
        network.checkpoint_id = self.weights_version()
        return network

    def weights_version(self) -> str:
        return id_of_files([self._onnx_file, self._source.file(".onnx.json")])

    def create_runner(self, network: Any, rows: int) -> Any:
        from tts.models.piper.runner import PiperRunner

        return PiperRunner(network, rows, self._source.config, self._phonemizer)

    def preset_names(self) -> list[str]:
        return list(self._source.speakers())

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        return EncodedVoice(name, np.array(self._source.speakers()[name]))

    @cached_property
    def _onnx_file(self) -> Path:
        self.tokenize("")  # A voice whose phonemizer is missing fails before the large download.
        return self._source.file(".onnx")

    @cached_property
    def _phonemizer(self) -> Phonemizer:
        return Phonemizer(self._source.config, self.default_language, Path(self.name).name)
