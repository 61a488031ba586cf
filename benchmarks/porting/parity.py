"""Runs cases on our model runner, and compares the results with the makers'."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.porting.upstream import Case, Upstream
from tts.audio.pcm import Samples
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck
from tts.compilation.stages import build_package, has_package, install_package
from tts.models.base import ANYONE, Model
from tts.models.codec_lm.step import CODES, FrameStep
from tts.models.registry import open_model
from tts.models.runner import ModelRunner
from tts.models.segments import Conditioning, Phase, Segment
from tts.models.step import Arrays, Output
from tts.settings import Settings

AUDIO_TOLERANCE = 1e-4
ROW_STAGGER_STEPS = 2  # Each row joins the batch this many steps after the previous one.


@dataclass
class Generation:
    codes: list[NDArray[np.int64]] = field(default_factory=list)  # Empty for a model without codes.
    samples: list[Samples] = field(default_factory=list)


def segment_of(model: Model, network: Any, case: Case) -> Segment:
    if case.clip is None:
        voice = model.encode_preset(network, case.preset or ANYONE)
    else:
        voice = model.encode_clip(network, case.clip, case.transcript)
    instructions = model.tokenize_instructions(case.instructions) if case.instructions else ()
    conditioning = Conditioning(instructions, case.language)
    return Segment(model.tokenize(case.text), voice, case.seed, case.temperature, conditioning=conditioning)


@torch.inference_mode()
def speak(model: Model, runner: ModelRunner[Any, Any], cases: Sequence[Case]) -> list[Generation]:
    """Generate the cases as staggered rows of `runner`, and return each one's codes and audio."""
    generations, rows, steps = [Generation() for _ in cases], list[int](), 0
    codes: dict[bytes, NDArray[np.int64]] = {}  # By their samples, since the step's rows need not be the runner's.

    def record_codes(inputs: Arrays) -> Output:
        outputs = runner.executor.run(inputs)
        codes.update((row[: CODES.start].tobytes(), row[CODES].astype(np.int64)) for row in outputs)
        return outputs

    runner.executor.interceptor = record_codes if isinstance(runner.step, FrameStep) else None
    while rows or steps < ROW_STAGGER_STEPS * len(cases):
        if steps % ROW_STAGGER_STEPS == 0 and (row := steps // ROW_STAGGER_STEPS) < len(cases):
            runner.allocate(row, segment_of(model, runner.step.network, cases[row]))
            rows.append(row)
            while runner.phase(row) is not Phase.DECODE:
                runner.execute(runner.phase(row), [row])
        for row, output in (runner.execute(Phase.DECODE, rows) if rows else {}).items():
            generation = generations[row]
            if len(output.samples):
                generation.samples.append(output.samples)
            if (key := output.samples.tobytes()) in codes:
                generation.codes.append(codes[key])
            if output.last or len(generation.samples) == cases[row].frames:
                rows.remove(row)
                runner.release(row)
        steps += 1
    runner.executor.interceptor = None
    return generations


def compare(ours: Generation, theirs: dict[str, Any]) -> tuple[bool, float]:
    """Return whether any codes are all equal, and the maximum audio error relative to upstream's peak."""
    audio, expected = np.concatenate(ours.samples), theirs["audio"]
    error = np.abs(audio - expected).max() / np.abs(expected).max() if len(audio) == len(expected) else np.inf
    return np.array_equal(ours.codes, theirs.get("codes", [])), float(error)


def noise_clip(seconds: float, sample_rate: int = 24_000) -> Samples:
    return np.random.default_rng(0).standard_normal(int(seconds * sample_rate), np.float32) / np.float32(10)


def optimized_runner(model: Model, compiled: bool = False) -> ModelRunner[Any, Any]:
    """Return a model runner on our CPU kernels, with the compiled step if `compiled` is set."""
    config, plain = BuildConfig.of(model, Settings.from_env(precision="exact"), "cpu"), model.load_network()
    runner = model.create_runner(config.backend.optimized_layers(plain), config.rows)
    if compiled:
        if not has_package(config, model, runner.executor):
            build_package(config, model, runner, SelfCheck(model, plain, config))
        install_package(config, model, runner.executor)
    return runner


def report_parity(upstream: Upstream, cases: Mapping[str, Case], compiled: bool) -> bool:
    """Print how each case compares, and return True if all of them match."""
    expected, passed = {name: upstream.generate(case) for name, case in cases.items()}, True
    upstream.close()  # Both models may not fit in memory at once.
    for folder in dict.fromkeys(case.folder for case in cases.values()):
        own, model = {name: case for name, case in cases.items() if case.folder == folder}, open_model(str(folder))
        for name, ours in zip(own, speak(model, optimized_runner(model, compiled), list(own.values())), strict=True):
            same, error = compare(ours, expected[name])
            codes = f"codes {'equal' if same else 'DIFFERENT'}, " if ours.codes else ""
            print(f"{name}: {codes}relative audio error {error:.1e}")
            passed &= same and error < AUDIO_TOLERANCE
    return passed


def main(
    description: str,
    random_name: str,
    write_checkpoint: Callable[..., Path],
    upstream: Callable[[], Upstream],
    cases: Callable[[Path], Mapping[str, Case]],
) -> None:
    """Run the parity script of a family that has one checkpoint. `random_name` names its folder of random weights."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--compiled", action="store_true", help="also compile the step, which takes minutes")
    parser.add_argument("--folder", type=Path, help="a checkpoint to use, such as the real one")
    args = parser.parse_args()
    folder = args.folder or write_checkpoint(Settings.from_env().cache_dir / random_name, tiny=False)
    sys.exit(not report_parity(upstream(), cases(folder), args.compiled))
