"""The two parts of a prompt: the voice's reference, which rows share, and the segment's passage."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tts.models.codec_lm.constants import (
    GROUPS,
    MAX_CLIP_FRAMES,
    MAX_INSTRUCTION_TOKENS,
    MAX_TOKENS,
    MAX_TRANSCRIPT_TOKENS,
    frame_cap,
)
from tts.models.segments import EncodedVoice, Segment

OPENING = ("<bos>", "[S0]")  # The special tokens before each text. The second names the only speaker.
AROUND_INSTRUCTIONS = ("<ins_bos>", "<ins_eos>")
MAX_PREFIX = len(OPENING) + MAX_TRANSCRIPT_TOKENS + MAX_CLIP_FRAMES + 1
MAX_BODY = len(OPENING) + len(AROUND_INSTRUCTIONS) + MAX_INSTRUCTION_TOKENS + MAX_TOKENS + frame_cap(MAX_TOKENS)

Passage = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Reference:
    """A clip's transcript, with its opening, and then its codes. An empty reference gives a random speaker."""

    transcript: Passage = ()
    frames: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, GROUPS), np.int64))

    @classmethod
    def of_clip(cls, transcript: Passage, codes: NDArray[np.int64]) -> Self:
        """A frame of zeros marks the end of the clip."""
        return cls(transcript, np.concatenate([codes, np.zeros((1, GROUPS), np.int64)]))

    @classmethod
    def of(cls, voice: EncodedVoice) -> Self:
        assert voice.state is not None
        transcript, frames = np.split(voice.state[1:], voice.state[:1])
        return cls(tuple(transcript.tolist()), frames.reshape(-1, GROUPS))

    def packed(self) -> NDArray[np.int64]:
        return np.concatenate([[len(self.transcript), *self.transcript], self.frames.ravel()])

    @property
    def length(self) -> int:
        return len(self.transcript) + len(self.frames)


def passages_of(segment: Segment, opening: Passage) -> list[Passage]:
    """Return the passage of each branch. With instructions, the second is the contrast that guidance steers from."""
    text, instructions = segment.prompt.tokens, segment.conditioning.instructions
    return [opening + instructions + text, opening + text] if instructions else [opening + text]
