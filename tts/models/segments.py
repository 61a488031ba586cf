"""The plain values that pass between the text front end, the engine and a model. None of them holds a tensor."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Self

from numpy.typing import NDArray

from tts.audio.pcm import Samples
from tts.text import Sentence


class Phase(Enum):
    """The kind of work that a batch row needs next. One step runs one phase."""

    PREFILL = auto()  # Write the prompt into the KV cache.
    DECODE = auto()  # Generate the next frame. For some models, this step includes the vocoder.
    VOCODE = auto()  # Run the vocoder alone, to produce audio or to prime its state.


@dataclass(frozen=True)
class EncodedVoice:
    """A voice in the form that one model takes. It uses NumPy, so that it can be pickled for a ZeroGPU worker."""

    key: str  # Equal voices have equal keys.
    state: NDArray[Any] | None = field(default=None, compare=False, repr=False)
    loudness: float | None = None  # The usual RMS of its speech, if that is known.

    @classmethod
    def of(cls, state: NDArray[Any], loudness: float | None = None) -> Self:
        return cls(hashlib.sha256(state.data).hexdigest(), state, loudness)


@dataclass(frozen=True)
class Prompt:
    """The tokenized text of one segment."""

    tokens: tuple[int, ...]
    expected_seconds: float  # An estimate of the audio's duration, for scheduling.
    tail_steps: int = 0  # Decode steps to run after the model signals the end of speech.
    unread: str = ""  # Characters that the model has no token for. The request gets a notice about them.
    text: str = ""  # For a model that tokenizes the text again, together with its instructions or a transcript.


@dataclass(frozen=True)
class Conditioning:
    """How to speak, for a model that takes instructions or speaks several languages."""

    instructions: tuple[int, ...] = ()  # Tokens.
    language: str = ""  # A language code. If it is empty, the model infers the language from the text.


@dataclass(frozen=True)
class Segment:
    """A sentence or clause that fits the KV cache. It is the unit of scheduling, and alone determines its audio."""

    prompt: Prompt
    voice: EncodedVoice
    seed: tuple[int, int]  # The request's seed, and the segment's index in the request.
    temperature: float
    sentence: Sentence = field(default=Sentence(()), compare=False)  # Its words, with their offsets in the text.
    pause: float | None = None  # Seconds of silence that a tag requests before it.
    conditioning: Conditioning = Conditioning()
    trims_silence: bool = False  # The engine removes the silence before its first sound.

    @property
    def expected_playback_seconds(self) -> float:
        """The expected duration at the sentence's own speed, which SSML can set. It ignores the request's speed."""
        return self.prompt.expected_seconds / self.sentence.speed


@dataclass(frozen=True)
class SegmentOutput:
    """The next samples of one segment."""

    samples: Samples
    last: bool = False  # True if these samples end the segment.
    capped: bool = False  # True if the length cap ended the segment, and the model did not.
    # The start of each token so far, in seconds. A segment's last output has the starts of all its tokens.
    token_starts: tuple[float, ...] = ()
    # The scheduler sets these.
    segment: Segment | None = None  # Without the voice's state.
    trimmed_seconds: float = 0.0  # The leading silence that was removed. `token_starts` already allows for it.

    @property
    def playback_samples(self) -> int:
        """The length at the sentence's own speed. It ignores the request's speed."""
        return round(len(self.samples) / (self.segment.sentence.speed if self.segment else 1))
