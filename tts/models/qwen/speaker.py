"""A voice as the talker takes it, and its packing into the single array of an `EncodedVoice`."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tts.models.codec_lm.constants import ABSENT, GROUPS
from tts.models.segments import EncodedVoice


@dataclass(frozen=True, eq=False)
class Speaker:
    """A preset has an id, and a clone has an embedding. With neither, each segment gets a random speaker."""

    preset: int = ABSENT
    vector: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    transcript: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    # The clip's codes, if there is a transcript.
    frames: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, GROUPS), np.int64))

    def packed(self) -> NDArray[np.float32]:
        """Ids are far below 2^24, so float32 holds them exactly."""
        sizes = [self.preset, len(self.vector), len(self.transcript)]
        return np.concatenate([sizes, self.vector, self.transcript, self.frames.ravel()]).astype(np.float32)

    @classmethod
    def of(cls, voice: EncodedVoice) -> Self:
        assert voice.state is not None
        preset, width, tokens = map(int, voice.state[:3])
        vector, transcript, frames = np.split(voice.state[3:], [width, width + tokens])
        return cls(preset, vector, transcript.astype(np.int64), frames.astype(np.int64).reshape(-1, GROUPS))
