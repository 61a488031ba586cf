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
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.qwen.checkpoints import full_size_checkpoint
from benchmarks.qwen.upstream import Case, ask_upstream
from tts.audio.pcm import Samples
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck
from tts.compilation.stages import build_package, has_package, install_package
from tts.models.base import Model
from tts.models.qwen.constants import SAMPLE_RATE
from tts.models.qwen.model import ANYONE
from tts.models.registry import open_model
from tts.models.runner import ModelRunner
from tts.models.segments import Conditioning, Phase, Segment
from tts.settings import Settings

AUDIO_TOLERANCE = 1e-4
ROW_STAGGER_STEPS = 2  # Each row joins the batch this many steps after the previous one.


@dataclass
class Generation:
    codes: list[NDArray[np.int64]] = field(default_factory=list)
    samples: list[Samples] = field(default_factory=list)


def segment_of(model: Any, network: Any, case: Case) -> Segment:
    if case.clip is None:
        voice = model.encode_preset(network, case.preset or ANYONE)
    else:
        voice = model.encode_clip(network, case.clip, case.transcript)
    conditioning = Conditioning(
        model.tokenize_instructions(case.instructions) if case.instructions else (), case.language
    )
    return Segment(model.tokenize(case.text), voice, case.seed, case.temperature, conditioning=conditioning)


@torch.inference_mode()
def speak(model: Any, runner: Any, cases: Sequence[Case]) -> list[Generation]:
    """Generate the cases as staggered rows of `runner`, and return each one's codes and audio."""
    generations, rows, steps = [Generation() for _ in cases], list[int](), 0
    while rows or steps < ROW_STAGGER_STEPS * len(cases):
        if steps % ROW_STAGGER_STEPS == 0 and (row := steps // ROW_STAGGER_STEPS) < len(cases):
            runner.allocate(row, segment_of(model, runner.step.network, cases[row]))
            rows.append(row)
            while runner.phase(row) is not Phase.DECODE:
                runner.execute(runner.phase(row), [row])
        for row, output in (runner.execute(Phase.DECODE, rows) if rows else {}).items():
            if len(output.samples):
                generations[row].codes.append(runner.states[row].previous)
                generations[row].samples.append(output.samples)
            if output.last or len(generations[row].codes) == cases[row].frames:
                rows.remove(row)
                runner.release(row)
        steps += 1
    return generations


def compare(ours: Generation, theirs: dict[str, Any]) -> tuple[bool, float]:
    """Return whether all codes are equal, and the maximum audio error relative to upstream's peak."""
    audio, expected = np.concatenate(ours.samples), theirs["audio"]
    error = np.abs(audio - expected).max() / np.abs(expected).max() if len(audio) == len(expected) else np.inf
    return np.array_equal(ours.codes, theirs["codes"]), float(error)


def noise_clip(seconds: float) -> Samples:
    return np.random.default_rng(0).standard_normal(int(seconds * SAMPLE_RATE), np.float32) / np.float32(10)


def optimized_runner(model: Model, compiled: bool = False) -> ModelRunner[Any, Any]:
    """Return a model runner on our CPU kernels, with the compiled step if `compiled` is set."""
    config, plain = BuildConfig.of(model, Settings.from_env(precision="exact"), "cpu"), model.load_network()
    runner = model.create_runner(config.backend.optimized_layers(plain), config.rows)
    if compiled:
        if not has_package(config, model, runner.executor):
            build_package(config, model, runner, SelfCheck(model, plain, config))
        install_package(config, model, runner.executor)
    return runner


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
    expected, passed = dict(zip(cases, ask_upstream(list(cases.values())), strict=True)), True
    for folder in (presets, base):
        names = [name for name, case in cases.items() if case.folder == folder]
        model = open_model(str(folder))
        for name, ours in zip(
            names, speak(model, optimized_runner(model, args.compiled), [cases[n] for n in names]), strict=True
        ):
            same, error = compare(ours, expected[name])
            print(f"{name}: codes {'equal' if same else 'DIFFERENT'}, relative audio error {error:.1e}")
            passed &= same and error < AUDIO_TOLERANCE
    sys.exit(not passed)


if __name__ == "__main__":
    main()
