"""Compare our VoxCPM2 with the voxcpm package, on the same weights and the same noise.

The audio must be within a tolerance. The cases are short, because the model's quantizer turns a near tie into a
lasting difference. By default the script writes 5 GB of random weights at full size into `TTS_CACHE_DIR`. It needs
16 GB of memory. The tests run more cases, on tiny weights.
"""

from pathlib import Path
from typing import Any

from benchmarks.porting.parity import main, noise_clip
from benchmarks.porting.upstream import Case, Upstream
from benchmarks.voxcpm.checkpoints import random_checkpoint
from tts.audio.pcm import Resampler
from tts.models.voxcpm.constants import CLIP_SAMPLE_RATE, SAMPLE_RATE


class VoxCpmUpstream(Upstream):
    oracle, packages = "benchmarks.voxcpm.oracle", ("voxcpm", "qwen-tts")  # The second has its version of transformers.

    def adapt(self, case: Case) -> dict[str, Any]:
        return (
            {} if case.clip is None else {"clip": Resampler(SAMPLE_RATE, CLIP_SAMPLE_RATE).push(case.clip, last=True)}
        )


def cases(folder: Path) -> dict[str, Case]:
    clip = noise_clip(1.1, SAMPLE_RATE)
    return {
        "plain": Case(folder, temperature=1, frames=4),
        "clone with instructions, joining late": Case(folder, clip=clip, instructions="Whisper", frames=2),
        "clone with a transcript": Case(folder, clip=clip, transcript="Yes, it is.", temperature=1, frames=2),
    }


if __name__ == "__main__":
    main(__doc__, "random-voxcpm", random_checkpoint, VoxCpmUpstream, cases)
