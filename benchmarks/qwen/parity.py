"""Compare our Qwen implementation with qwen-tts, on the same weights and the same sampling noise.

Every code must be equal, and the audio must be within a tolerance. By default the script uses random weights at the
size of the 0.6B model.

It writes 5 GB into `TTS_CACHE_DIR`. `--compiled` checks the compiled step, and `--folders` takes real weights. The
tests run the same comparison on tiny checkpoints. qwen-tts gets its mel filters from transformers here, so librosa's
are not compared. Random weights have no outliers, so the tests also run SmolLM2-135M-Instruct, which has grouped
queries too, through our cache, kernels and compiled step, and compare its greedy tokens with those of transformers.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.porting.parity import noise_clip, report_parity
from benchmarks.porting.upstream import Case
from benchmarks.qwen.checkpoints import full_size_checkpoint
from benchmarks.qwen.upstream import QwenUpstream


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiled", action="store_true", help="also compile the step, which takes minutes")
    parser.add_argument("--folders", nargs=2, type=Path, metavar=("CUSTOM_VOICE", "BASE"), help="checkpoints to use")
    args = parser.parse_args()
    presets, base = args.folders or (full_size_checkpoint("custom_voice"), full_size_checkpoint("base"))
    cases = {
        "preset, greedy, longer than the codec's window": Case(
            presets, "Good morning.", "ryan", language="en", frames=75
        ),
        "preset, sampled, joining late": Case(presets, preset="eric", temperature=0.9, frames=4),
        "clone": Case(base, clip=noise_clip(1.5), frames=4),
        "clone with a transcript, joining late": Case(base, clip=noise_clip(1.5), transcript="Yes, it is.", frames=4),
    }
    sys.exit(not report_parity(QwenUpstream(), cases, args.compiled))


if __name__ == "__main__":
    main()
