"""Builds the prompt, in which each position holds a token or a patch.

| Job                 | Prompt                                                                           |
| Plain               | text, AUDIO_START                                                                |
| Design              | (instructions)text, AUDIO_START                                                  |
| Clone               | REFERENCE_START, clip, REFERENCE_END, and then the Plain or the Design prompt     |
| With its transcript | REFERENCE_START, clip, REFERENCE_END, transcript + text, AUDIO_START, clip        |

With a transcript, the speech continues the clip, and the model would read any instructions aloud. So a segment that has
instructions uses the Clone prompt.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tts.models.segments import EncodedVoice, Segment
from tts.models.voxcpm.constants import PATCH_SHAPE

AUDIO_START, REFERENCE_START, REFERENCE_END = CONTROL_TOKENS = 101, 103, 104
PATCH = -1  # In place of a token, at a position that holds a patch.

MAX_TEXT_TOKENS = 600  # In a script that the vocabulary lacks, a character takes three tokens.
MAX_INSTRUCTION_TOKENS = 256
MAX_JOINED_TOKENS = 900  # For the text together with its instructions or its transcript.
MAX_CLIP_PATCHES = 188  # 30 s
MAX_PATCHES = 400  # 64 s, which is three times the longest segment's usual duration.
MAX_PREFIX = MAX_CLIP_PATCHES + 2
MAX_BODY = MAX_JOINED_TOKENS + 1 + MAX_CLIP_PATCHES + MAX_PATCHES

Patches = NDArray[np.float32]  # [patches, 4, 64]


def patch_cap(tokens: int) -> int:
    """Return the length cap. The makers' rule counts the tokens of the text and the instructions."""
    return min(6 * tokens + 10, MAX_PATCHES)


def without_parentheses(text: str) -> str:
    """Replace parentheses with commas, because the model takes text in parentheses as an instruction."""
    text = re.sub(r"^[\s(（]+|[\s)）]+(?=[.,;:!?。，；：！？]|$)|(?<=[.,;:!?。，；：！？])[)）]+", "", text)
    text = re.sub(r"(?<=[.,;:!?。，；：！？\"'“‘])(\s*)[(（]+", r"\1", text)
    return " ".join(re.sub(r"(\s*[()（）])+", ", ", text).split())


def as_code_points(text: str) -> tuple[int, ...]:
    """Instructions and transcripts are tokenized together with each segment's text, so they are stored in this form."""
    return tuple(map(ord, text))


def _no_patches() -> Patches:
    return np.zeros((0, *PATCH_SHAPE), np.float32)


@dataclass(frozen=True, eq=False)
class Speaker:
    """A voice as the prompt takes it. Without a clip, each segment gets a random speaker."""

    reference: Patches = field(default_factory=_no_patches)  # The clip, padded at its end.
    transcript: str = ""
    lead_in: Patches = field(default_factory=_no_patches)  # With a transcript: the clip, padded at its start.

    def packed(self) -> NDArray[np.float32]:
        """Code points are below 2^24, so float32 holds them exactly."""
        header = [len(self.transcript), len(self.reference), *as_code_points(self.transcript)]
        return np.concatenate([header, self.reference.ravel(), self.lead_in.ravel()], dtype=np.float32)

    @classmethod
    def of(cls, voice: EncodedVoice) -> Self:
        assert voice.state is not None
        characters, patches = map(int, voice.state[:2])
        transcript, latents = np.split(voice.state[2:], [characters])
        reference, lead_in = np.split(latents.reshape(-1, *PATCH_SHAPE), [patches])
        return cls(reference, "".join(chr(int(each)) for each in transcript), lead_in)


@dataclass(frozen=True, eq=False)
class Layout:
    tokens: NDArray[np.int64]  # [T], with `PATCH` at each patch.
    patches: Patches  # One for each `PATCH`, in order.
    prefix: int  # The leading positions that depend only on the voice.
    lead_in: Patches  # The patches that the speech continues.
    cap: int

    def patches_within(self, start: int, end: int) -> Patches:
        is_patch = self.tokens == PATCH
        return self.patches[is_patch[:start].sum() : is_patch[:end].sum()]


def lay_out(segment: Segment, encode: Callable[[str], tuple[int, ...]]) -> Layout:
    """Return the segment's prompt. No space separates the text from what comes before it."""
    speaker, text, lead_in = Speaker.of(segment.voice), segment.prompt.text, _no_patches()
    instructions = "".join(map(chr, segment.conditioning.instructions))
    tokens = encode(instructions + text)
    cap = patch_cap(len(tokens))
    if (
        speaker.transcript
        and not instructions
        and len(joined := encode(speaker.transcript + text)) <= MAX_JOINED_TOKENS
    ):
        tokens, lead_in = joined, speaker.lead_in
    prefix = [REFERENCE_START, *[PATCH] * len(speaker.reference), REFERENCE_END] if len(speaker.reference) else []
    positions = np.array([*prefix, *tokens, AUDIO_START, *[PATCH] * len(lead_in)])
    return Layout(positions, np.concatenate([speaker.reference, lead_in]), len(prefix), lead_in, cap)
