"""The base class of a model family, and the `Capabilities` that the rest of the product reads."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tts.audio.pcm import Samples
from tts.errors import InputError
from tts.models.segments import EncodedVoice, Prompt
from tts.text.alphabet import LATIN, Scripts

if TYPE_CHECKING:
    from tts.layers.network import Network
    from tts.models.runner import ModelRunner

CLONING, DESIGN = "cloning", "design"  # The purposes that `Model.variant_for` takes, besides a language code.
ANYONE = "anyone"  # The voice that names no speaker. A model that has it gives each segment a new one.
NON_COMMERCIAL = "non-commercial"


@dataclass(frozen=True)
class Cost:
    """What a model needs from the hardware. The GPU times are first estimates, which a Space corrects as it runs."""

    gpu_seconds_alone: float = 0.25  # GPU time per second of audio at batch size 1.
    gpu_seconds_batched: float = 0.08  # Additional GPU time per second of audio in each further row.
    is_realtime_on_cpu: bool = True
    weight_bytes: int = 0  # Set this if the weights may not fit in a small machine's memory.
    streams_without_kernels: bool = False  # On a small CPU, PyTorch's own layers are several times real time.


@dataclass(frozen=True)
class Capabilities:
    """What a model supports. The page, the APIs and the command line adapt to this."""

    languages: tuple[str, ...]  # Language codes.
    scripts: Scripts = LATIN  # The Unicode scripts that the tokenizer can read.
    supports_cloning: bool = False  # The family implements `encode_clip`. See also `Model.cloning_error`.
    needs_transcript: bool = False  # It cannot clone a clip without the clip's words.
    supports_instructions: bool = False  # The model implements `tokenize_instructions`.
    reads_phonemes: bool = False  # The model implements `phonemes_of`.
    is_autoregressive: bool = True  # If False, it has no decode step to compile. See `NonAutoregressiveRunner`.
    runs_on_gpu: bool = True  # If False, it runs on the CPU whatever the settings say.
    cost: Cost = Cost()


class Model(ABC):
    """One checkpoint's tokenizer, files and voices.

    Constructing a model downloads nothing and does not import torch. The weights are a separate object, the network,
    which `load_network` returns and which other methods take as an argument. All methods are thread-safe.
    """

    family: ClassVar[str]  # The name in the registry and in voice manifests.
    offered_configs: ClassVar[tuple[str, ...]] = ("",)  # The configurations that a server lists.
    default_configs: ClassVar[Mapping[str, str]] = {}  # By language, the configuration that `auto` may choose for it.
    # By name, the description from which a preset is designed on first use. The model must have the voice `ANYONE`.
    designed_presets: ClassVar[Mapping[str, str]] = {}
    folder_description: ClassVar[str] = ""  # The files that `in_folder` looks for, for an error message.

    name: str  # The name that `tts.load` takes.
    capabilities: Capabilities
    default_language: str  # A language code, or "" if the model infers the language from the text.
    default_voice: str
    default_temperature: float
    sample_rate: int
    max_tokens: int  # The longest prompt of one segment, as `size_of` measures it.
    quality = ""  # The makers' grade, if they publish a voice in several.
    locale = ""  # A tag such as "en-GB", if all its voices have that accent.
    licence_url = ""  # Set this if the voices have no manifests, because their licence comes with the model.
    commercial: bool | None = True  # Whether its speech may be used commercially. None if only its licence can tell.
    terms = ""  # What a user must know before choosing a model that is not commercial.

    @classmethod
    @abstractmethod
    def named(cls, config: str) -> Self:
        """Return the model `family:config`, or the default one for "". Raise `InputError` if there is none."""

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        """Return the model in `folder`, or None if the files there are not of this family."""
        return None

    @classmethod
    def in_file(cls, file: Path) -> Self | None:
        """Return the model that is the single `file`, or None if it is not of this family."""
        return None

    @classmethod
    def voice_configs(cls) -> list[str]:
        """Return the configurations that are each a voice for one language, the best first. This may download a list.

        There can be hundreds. So unlike `offered_configs`, the page and the command line show them by language.
        """
        return []

    def variant_for(self, purpose: str) -> str | None:
        """Return the name of the family's model for a language code, `CLONING` or `DESIGN`. It may be this model."""
        return None

    # Text.

    @abstractmethod
    def tokenize(self, text: str) -> Prompt:
        """Return the prompt for one segment of normalized text."""

    def size_of(self, prompt: Prompt, /) -> int:
        """Return the prompt's size, which `max_tokens` limits."""
        return len(prompt.tokens)

    def tokenize_instructions(self, text: str) -> tuple[int, ...]:
        """Return the tokens for `Conditioning.instructions`. Required if `supports_instructions` is set."""
        raise NotImplementedError

    def takes_ipa(self) -> bool:
        """Return whether `tokenize` understands the IPA that `Word.pronounced` marks."""
        return self.capabilities.reads_phonemes

    def phonemes_of(self, prompt: Prompt) -> str:
        """Return the IPA that the prompt's tokens stand for. Required if `reads_phonemes` is set."""
        raise NotImplementedError

    def word_starts(self, words: Sequence[str], prompt: Prompt) -> list[int] | None:
        """Return the index of each word's first token and then the end, or None if the model does not time tokens."""
        return None

    # Weights.

    @abstractmethod
    def load_network(self, int8: bool = False) -> "Network":
        """Download the weights if necessary, and load them on the CPU. `int8` allows a backbone to be quantized."""

    def weights_version(self) -> str | None:
        """Return a value that changes with any weight, or None if the optimized network must not be cached on disk.

        This must be quick once the files are downloaded. A cached network must work with `pickle`.
        """
        return None

    @abstractmethod
    def create_runner(self, network: Any, rows: int) -> "ModelRunner[Any, Any]":
        """Allocate the KV cache and all other state for `rows` batch rows."""

    def fingerprint(self, network: Any) -> str:
        """Return a value that changes with any weight. Saved voice states and book recordings are tied to it."""
        return network.checkpoint_id

    # Voices.

    @abstractmethod
    def preset_names(self) -> list[str]:
        """Return the names of the built-in voices."""

    @abstractmethod
    def encode_preset(self, network: Any, name: str) -> EncodedVoice:
        """Return the built-in voice `name`, which is one of `preset_names` and not of `designed_presets`."""

    @property
    def basic_voice(self) -> str:
        """A preset that needs no design, for checks and benchmarks. It is the default voice if possible."""
        return ANYONE if self.default_voice in self.designed_presets else self.default_voice

    def cloning_error(self, network: Any) -> str | None:
        """Return why these weights cannot clone although the family can, and what to do about it."""
        return None

    def encode_clip(self, network: Any, clip: Samples, transcript: str = "") -> EncodedVoice:
        """Return the voice in `clip`. Required if `supports_cloning` is set. A model may ignore the transcript."""
        raise NotImplementedError

    def encode_export(self, network: Any, path: Path) -> EncodedVoice:
        """Return a voice that the model's upstream tools exported as a safetensors file."""
        raise InputError(f"{path.name} was exported for another model. Clone its clip to use that voice.")
