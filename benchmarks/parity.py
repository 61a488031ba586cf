"""Compare our Pocket implementation with pocket-tts, on the same weights and the same sampling noise.

The script compares each step's latent and end-of-speech logit, and the audio, for each precision and execution path. It
fails if a teacher-forced run in `exact` precision exceeds the tolerance or has a different length.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tts
from benchmarks import ROOT
from benchmarks.texts import SENTENCES
from tts.audio.pcm import Samples
from tts.models.pocket.config import LATENT_SIZE
from tts.models.segments import EncodedVoice, Phase, Segment
from tts.settings import Settings

STEP_TOLERANCE = 2e-5
ROW_STAGGER_STEPS = 5  # Each row joins the batch this many steps after the previous one.


@dataclass(frozen=True)
class Case:
    """One request, and the outputs that pocket-tts generated for it."""

    text: str
    voice: str | Samples  # The name of a preset, or a clip to clone.
    audio: Samples
    latents: Samples
    logits: Samples


@dataclass(frozen=True)
class Errors:
    """The maximum absolute errors over all cases, each relative to the largest magnitude in upstream's output."""

    latent: float
    logit: float
    audio: float
    same_length: bool


def random_checkpoint(folder: Path, *options: str) -> Path:
    """Write a Pocket checkpoint with random weights, unless the folder already holds one."""
    if not (folder / "config.yaml").exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.upstream.random_checkpoint", folder, *options], check=True, cwd=ROOT
        )
    return folder


def full_size_checkpoint(config: str = "english") -> Path:
    """Return a random checkpoint that always runs to the length cap, so every run generates the same amount."""
    folder = Settings.from_env().cache_dir / f"random-pocket-{config}".removesuffix("-english")
    return random_checkpoint(folder, "--config", config, "--end-bias=-1000")


def ask_upstream(model: str, requests: Sequence[tuple[str, str | Samples]]) -> list[Case]:
    """Run pocket-tts in a subprocess on (text, voice) pairs, and return its outputs."""
    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), []
        for index, (text, voice) in enumerate(requests):
            if not isinstance(voice, str):
                np.save(folder / f"{index}.npy", voice)
                voice = str(folder / f"{index}.npy")
            cases.append({"text": text, "voice": voice, "seed": [0, index]})
        (folder / "cases.json").write_text(json.dumps(cases))
        command = [sys.executable, "-m", "benchmarks.upstream.oracle", model, folder / "cases.json", folder / "out.npz"]
        subprocess.run(list(map(str, command)), check=True, cwd=ROOT)
        with np.load(folder / "out.npz") as out:
            return [
                Case(text, voice, *(out[f"{index}/{key}"] for key in ("audio", "latents", "logits")))
                for index, (text, voice) in enumerate(requests)
            ]


def compare(synthesizer: tts.Synthesizer, cases: Sequence[Case], teacher_forcing: bool) -> Errors:
    """Run the cases as staggered rows of the synthesizer's own model runner, which must be idle.

    With `teacher_forcing`, each step's input is upstream's previous latent instead of ours, so errors do not
    accumulate.
    """
    results: list[Errors] = []
    synthesizer.runtime.driver.call(lambda: results.append(_compare(synthesizer, cases, teacher_forcing)))
    return results[0]


def _voice(synthesizer: tts.Synthesizer, voice: str | Samples) -> EncodedVoice:
    if isinstance(voice, str):
        return synthesizer.library.encoded(voice)
    return synthesizer.model.encode_clip(synthesizer.runtime.network, voice)


@torch.inference_mode()
def _compare(synthesizer: tts.Synthesizer, cases: Sequence[Case], teacher_forcing: bool) -> Errors:
    model = synthesizer.model
    runner: Any = synthesizer.runtime.engine.runner
    outputs: list[list[Any]] = [[] for _ in cases]
    audio: list[list[Samples]] = [[] for _ in cases]
    running: list[int] = []
    advance = runner._advance

    def advance_and_record(state: Any, output: Samples) -> None:
        row = next(row for row in running if runner.states[row] is state)
        outputs[row].append(output[: LATENT_SIZE + 1])
        advance(state, output)
        if teacher_forcing:
            state.previous = cases[row].latents[min(state.frames, len(cases[row].latents)) - 1]

    runner._advance, step = advance_and_record, 0
    try:
        while running or step <= ROW_STAGGER_STEPS * (len(cases) - 1):
            row, offset = divmod(step, ROW_STAGGER_STEPS)
            if offset == 0 and row < len(cases):
                voice = _voice(synthesizer, cases[row].voice)
                runner.allocate(
                    row, Segment(model.tokenize(cases[row].text), voice, (0, row), model.default_temperature)
                )
                running.append(row)
                while runner.phase(row) is not Phase.DECODE:
                    runner.execute(runner.phase(row), [row])
            for row, result in (runner.execute(Phase.DECODE, running) if running else {}).items():
                audio[row].append(result.samples)
                if result.last:
                    running.remove(row)
                    runner.release(row)
            step += 1
    finally:
        del runner._advance

    ours = [(np.array(steps), np.concatenate(frames)) for steps, frames in zip(outputs, audio, strict=True)]
    pairs = list(zip(ours, cases, strict=True))
    return Errors(
        latent=max(_relative_error(steps[:, :-1], case.latents) for (steps, _), case in pairs),
        logit=max(_relative_error(steps[:, -1], case.logits) for (steps, _), case in pairs),
        audio=max(_relative_error(samples, case.audio) for (_, samples), case in pairs),
        same_length=all(len(samples) == len(case.audio) for (_, samples), case in pairs),
    )


def _relative_error(ours: Samples, theirs: Samples) -> float:
    common = min(len(ours), len(theirs))
    return float(np.abs(ours[:common] - theirs[:common]).max() / np.abs(theirs).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="pocket, pocket:<config> or a folder (default: full-size random weights)")
    model = parser.parse_args().model or str(full_size_checkpoint())
    synthesizer = tts.load(model, "exact", tune=False)
    presets = synthesizer.model.preset_names()
    voices: list[str | Samples] = [synthesizer.model.default_voice, presets[-1]]
    if not synthesizer.library.cloning_error():
        voices.append(synthesizer.speak(SENTENCES[10], seed=0).samples[: 3 * synthesizer.sample_rate])
    cases = ask_upstream(model, list(zip(SENTENCES, voices, strict=False)))

    print("| Path | Feedback | Latent error | EOS error | Audio error | Same length |\n|---|---|---|---|---|---|")
    worst = 0.0
    for precision, optimized in (("exact", False), ("exact", True), ("fast", True)):
        if precision == "fast":
            synthesizer = tts.load(model, precision, tune=False)
        if optimized:
            synthesizer.warm_up()
        for teacher_forcing in (True, False):
            errors = compare(synthesizer, cases, teacher_forcing)
            feedback = "teacher forcing" if teacher_forcing else "free-running"
            figures = " | ".join(f"{error:.1e}" for error in (errors.latent, errors.logit, errors.audio))
            print(f"| {precision}, {synthesizer.path} | {feedback} | {figures} | {errors.same_length} |", flush=True)
            if teacher_forcing and precision == "exact":
                worst = max(worst, errors.latent, errors.logit, errors.audio, 0.0 if errors.same_length else 1.0)
    if worst > STEP_TOLERANCE:
        raise SystemExit(f"FAILED: a step differs by {worst:.1e}, above the tolerance of {STEP_TOLERANCE:.0e}.")


if __name__ == "__main__":
    main()
