"""The Pocket TTS family. It imports torch only in the methods that need weights."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError

from tts.audio.level import active_rms
from tts.audio.pcm import Samples
from tts.errors import InputError, ModelError
from tts.models import hub
from tts.models.base import Capabilities, Model
from tts.models.fingerprints import fingerprint_of, id_of_files
from tts.models.pocket import config
from tts.models.pocket.prompt import prepare, read_tokenizer
from tts.models.pocket.releases import DEFAULT_CONFIG, DEFAULT_VOICES, GATED_REPO, RELEASES
from tts.models.pocket.sources import FolderSource, HubSource, Source
from tts.models.segments import EncodedVoice, Prompt
from tts.text.alphabet import LATIN
from tts.text.languages import LANGUAGE_CODES, scripts_of

SECONDS_PER_TOKEN = 0.22
COMMUNITY_FILES = ("config.yaml", "README.md", "*.safetensors", "*.json", "*.model")  # What a hub repository provides.
NO_ENCODER = (
    "These are Kyutai's open weights, whose voice encoder is zeroed, so they cannot clone. Accept the terms at "
    f"https://huggingface.co/{GATED_REPO}, run `hf auth login` or set HF_TOKEN, and start again."
)


class PocketModel(Model):
    family = "pocket"
    offered_configs = tuple("" if language == DEFAULT_CONFIG else language for language in DEFAULT_VOICES)
    folder_description = "Pocket's config.yaml"
    sample_rate = config.SAMPLE_RATE
    max_tokens = config.MAX_TOKENS

    def __init__(self, name: str, source: Source) -> None:
        self.name, self._source = name, source
        language = self.default_language = source.language
        voice = next((voice for name, voice in DEFAULT_VOICES.items() if LANGUAGE_CODES[name] == language), None)
        scripts = LATIN if voice else scripts_of(language)  # Kyutai's own languages need no lookup, which is slow.
        self.capabilities = Capabilities(languages=(language,), scripts=scripts, supports_cloning=True)
        self.default_temperature = source.rules.temperature
        if not (presets := source.preset_names()):
            raise ModelError(f"{name} has no voices. Put at least one NAME.safetensors under embeddings/.")
        self.default_voice = voice if voice and voice in presets else presets[0]

    @classmethod
    def named(cls, config: str) -> Self:
        if "/" in config:
            return cls(f"pocket:{config}", FolderSource(hub.fetch_repo(config, COMMUNITY_FILES), config))
        name = "pocket" if config in ("", DEFAULT_CONFIG) else f"pocket:{config}"
        return cls(name, HubSource(config or DEFAULT_CONFIG))

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        return cls(str(folder), FolderSource(folder)) if (folder / "config.yaml").exists() else None

    def variant_for(self, purpose: str) -> str | None:
        """Return the language's own model, with 24 layers if this one has them. A folder has no variants."""
        language = next((name for name in DEFAULT_VOICES if LANGUAGE_CODES[name] == purpose), None)
        if language is None or not self._source.is_from_hub:
            return None
        deep = f"{language}_24l"
        return self.named(deep if self.name.endswith("_24l") and deep in RELEASES else language).name

    def tokenize(self, text: str) -> Prompt:
        prepared, tail = prepare(text, self._source.rules)
        tokens = self._encode(prepared)
        return Prompt(tuple(tokens), SECONDS_PER_TOKEN * len(tokens), tail)

    def load_network(self, int8: bool = False) -> Any:
        file = self._weights_file
        from tts.models.pocket.network import PocketNetwork

        network = PocketNetwork(self._source.architecture, self._source.read_tensors(file), str(file), int8)
        network.checkpoint_id = self._source.checkpoint_id()
        return network

    def weights_version(self) -> str | None:
        # The identifier covers a folder's configuration, but does not tell the hub's gated and open files apart.
        return f"{id_of_files([self._weights_file])}-{self._source.checkpoint_id()}"

    def create_runner(self, network: Any, rows: int) -> Any:
        from tts.models.pocket.runner import PocketRunner

        return PocketRunner(network, rows, self._source.rules.end_threshold)

    def preset_names(self) -> list[str]:
        return self._source.preset_names()

    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        tensors = self._source.read_tensors(self._source.preset(name))
        try:
            return self._voice_from_tensors(network, tensors, name)
        except InputError as error:
            if not self._source.is_from_hub:
                raise
            fix = "Use another voice or model, and report this. If HF_ENDPOINT names a mirror, unset it."
            raise ModelError(f"Kyutai's voice {name!r} does not match the weights of {self.name}. {fix}") from error

    def encode_export(self, network: Any, path: Path) -> EncodedVoice:
        from safetensors.torch import load  # `load_file` refuses a path that is not UTF-8.

        try:  # Do not use `read_tensors`, which may delete a file that it cannot parse.
            return self._voice_from_tensors(network, load(path.read_bytes()), path.stem)
        except SafetensorError as error:
            raise InputError(f"{path.name} is not a voice that pocket-tts exported. Export it again.") from error

    def encode_clip(self, network: Any, clip: Samples, transcript: str = "") -> EncodedVoice:
        from tts.models.pocket.voice_state import from_clip

        return EncodedVoice.of(from_clip(network, clip), active_rms(clip, self.sample_rate))

    def cloning_error(self, network: Any) -> str | None:
        return None if network.can_clone else NO_ENCODER

    def fingerprint(self, network: Any) -> str:
        parts = (network.backbone.embed_tokens.weight[:8], network.backbone.norm.weight, network.latent_std)
        return fingerprint_of(parts, network.checkpoint_id)

    @cached_property
    def _weights_file(self) -> Path:
        self.tokenize("")  # Download the small file first, so that an unreachable hub fails quickly.
        return self._source.weights()

    @cached_property
    def _encode(self) -> Callable[[str], list[int]]:
        file = self._source.tokenizer()
        try:
            return read_tokenizer(file)
        except Exception as error:  # The tokenizer libraries raise plain `Exception`.
            self._source.reject(file, error)

    def _voice_from_tensors(self, network: Any, tensors: Any, name: str) -> EncodedVoice:
        from tts.models.pocket import voice_state

        state = voice_state.from_export(network, tensors, name)
        if not voice_state.belongs_to(network, state):
            raise voice_state.made_for_another_model(name)
        return EncodedVoice.of(state)
