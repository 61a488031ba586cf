"""Compare our Breeze TTS 2 with its makers' runtime, on the same weights and the same sampling noise.

Every code must be equal, and the audio must be within a tolerance. By default the script writes 7 GB of random weights
at full size into `TTS_CACHE_DIR`. It needs 20 GB of memory. The tests run more cases, on tiny weights.
"""

from pathlib import Path

from benchmarks.breeze.checkpoints import random_checkpoint
from benchmarks.porting.parity import main, noise_clip
from benchmarks.porting.upstream import Case, Upstream


class BreezeUpstream(Upstream):
    oracle, packages = "benchmarks.breeze.oracle", ("breeze-tts", "qwen-tts")


def cases(folder: Path) -> dict[str, Case]:
    clone = {"clip": noise_clip(1.5), "transcript": "Yes, it is."}
    return {
        "plain, greedy": Case(folder, frames=6),
        "design, sampled, joining late": Case(folder, instructions="A low voice.", temperature=0.9, frames=3),
        "clone with instructions": Case(folder, instructions="Whisper.", frames=3, **clone),  # type: ignore[arg-type]
    }


if __name__ == "__main__":
    main(__doc__, "random-breeze", random_checkpoint, BreezeUpstream, cases)
