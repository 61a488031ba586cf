"""What the engine needs from a model family. Latents and stop rules stay behind these."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from numpy.typing import NDArray

from tts.audio.pcm import Samples
from tts.text import Sentence

if TYPE_CHECKING:
    from torch import nn

    from tts.models.step import StepExecutor


@dataclass(frozen=True)
class EncodedVoice:
    """A voice as one model takes it. Plain arrays, so that it can be sent to a ZeroGPU worker."""

    key: str  # equal for equal voices
    state: NDArray[Any] | None = field(default=None, compare=False, repr=False)
    loudness: float | None = None  # its usual RMS while speaking, where that is known

    @classmethod
    def of(cls, state: NDArray[Any], loudness: float | None = None) -> Self:
        return cls(hashlib.sha256(state.data).hexdigest(), state, loudness)


@dataclass(frozen=True)
class Prompt:
    tokens: tuple[int, ...]
    expected_seconds: float
    tail_steps: int = 0  # steps to run on after the model signals the end


@dataclass(frozen=True)
class Conditioning:
    """How to speak, for a model that can be told."""

    instructions: tuple[int, ...] = ()  # tokens
    language: str = ""  # its code; if empty, the model goes by the text


@dataclass(frozen=True)
class Segment:
    """A sentence or clause that fits the cache. Its speech depends on nothing outside it."""

    prompt: Prompt
    voice: EncodedVoice
    seed: tuple[int, int]  # the request's seed, and the segment's place in the request
    temperature: float
    sentence: Sentence = field(default=Sentence(()), compare=False)  # its words, with their places in the text
    pause: float | None = None  # seconds of silence that a tag asked for before it
    conditioning: Conditioning = Conditioning()


@dataclass(frozen=True)
class SegmentOutput:
    """The next samples of one segment."""

    samples: Samples
    last: bool = False
    capped: bool = False  # the length cap ended the segment, not the model
    token_starts: tuple[float, ...] = ()  # seconds into the segment, as far as the model knows them; all on the last
    segment: Segment | None = None  # set by the scheduler, without its voice's state


@dataclass(frozen=True)
class Cost:
    """A model may have one of these as its `cost`. The times are first guesses, which a Space corrects as it runs."""

    alone: float = 0.25  # seconds of a GPU for a second of speech, in a row of its own
    batched: float = 0.08  # and for a second in any further row
    suits_cpu: bool = True  # whether a CPU is fast enough to stand in for the GPU
    weight_bytes: int = 0  # where they are enough to trouble a small machine


class Batch(Protocol):
    """Owns every mutable tensor. One thread calls it."""

    runner: StepExecutor

    def has_room(self, segment: Segment) -> bool: ...

    def admit(self, row: int, segment: Segment) -> None:
        """Give `segment` a free row. This is quick: the work on its text is done in steps."""

    def needs_own_step(self, row: int) -> bool:
        """Whether the row's next work, such as a part of its prefill, cannot be shared with other rows."""

    def step(self, rows: Sequence[int]) -> dict[int, SegmentOutput]:
        """Advance one row that needs its own step, or several that do not. Not every step gives audio."""

    def release(self, row: int) -> None: ...


@runtime_checkable
class WideBatch(Protocol):
    """A batch that can also take several rows' own steps at once."""

    def along_with(self, row: int) -> list[int]:
        """The other rows that `step` can take after `row`, which needs its own step."""


@runtime_checkable
class StridingBatch(Protocol):
    """A batch that gains from making several frames before it vocodes them."""

    def stride(self, rows: Sequence[int], has_time: Callable[[], bool]) -> dict[int, SegmentOutput]:
        """As `step` for rows that need none of their own, but it may make another frame whenever it `has_time`.

        With time in hand it may also keep back audio, but never a row's last. A later call then returns that too.
        """


class Model(Protocol):
    """A model's rules and files. Making one loads no weights and imports no torch."""

    name: str  # as `tts.load` takes it
    family: str  # as voice manifests name it
    language: str  # of a request that names none. `abilities` has what else a model may declare.
    sample_rate: int
    default_voice: str
    default_temperature: float
    max_tokens: int  # of one segment's prompt

    def tokenize(self, text: str) -> Prompt: ...

    def word_starts(self, words: Sequence[str], prompt: Prompt) -> list[int] | None:
        """The token at which each word starts, and one more for the end, if the model times its tokens."""

    def load_network(self, int8: bool = False) -> nn.Module:
        """The weights in float32 on the CPU, fetched on first use. `int8` lets a large backbone be rounded."""

    def create_runner(self, network: nn.Module, rows: int) -> Batch: ...

    def preset_names(self) -> list[str]: ...

    def encode_preset(self, network: nn.Module, name: str) -> EncodedVoice: ...


@runtime_checkable
class Fingerprinted(Protocol):
    def fingerprint(self, network: nn.Module) -> str:
        """Return a value that changes with any weight. Saved voice states and book recordings are tied to it."""


@runtime_checkable
class Cloning(Fingerprinted, Protocol):
    """For a model whose design can take a voice from a clip."""

    def encode_clip(self, network: nn.Module, clip: Samples) -> EncodedVoice: ...

    def cloning_error(self, network: nn.Module) -> str | None:
        """Why `encode_clip` would refuse, and what to do about it."""


@runtime_checkable
class UsesTranscripts(Protocol):
    def encode_transcribed(self, network: nn.Module, clip: Samples, transcript: str) -> EncodedVoice:
        """`encode_clip`, for a model that clones more closely when it knows the clip's words."""


@runtime_checkable
class Directed(Protocol):
    def tokenize_instructions(self, text: str) -> tuple[int, ...]:
        """For `Conditioning`. Empty if this checkpoint cannot follow them."""


@runtime_checkable
class ReadsPhonemes(Protocol):
    def phonemes_of(self, prompt: Prompt) -> str:
        """Return the IPA that the prompt's tokens stand for."""


@runtime_checkable
class HasRelatives(Protocol):
    def relative(self, need: str) -> str | None:
        """The name of the family's model for `need`: a language's code, `cloning` or `design`. It may be its own."""


@runtime_checkable
class ReadsExports(Protocol):
    def encode_file(self, network: nn.Module, path: Path) -> EncodedVoice:
        """A voice that the model's own tools exported as safetensors."""


@dataclass(frozen=True)
class Family:
    """How a family's models are found."""

    named: Callable[[str], Model]  # from what follows the colon in `family:config`, or ""
    offered: tuple[str, ...] = ("",)  # the configurations that a server lists
    in_folder: Callable[[Path], Model | None] = lambda _: None  # None for a folder that is not of this family
    folder_holds: str = ""  # what marks such a folder, in words
