"""Compares our Pocket with pocket-tts, step by step and as audio, on the same weights and the same noise."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

import tts
from benchmarks.texts import SENTENCES
from tts.audio.pcm import Samples
from tts.models.pocket.config import LATENT_SIZE
from tts.models.segments import Cloning, EncodedVoice, Segment
from tts.settings import Settings

ROOT = Path(__file__).parent.parent
STEP_TOLERANCE = 2e-5
JOINS_LATE = 5  # steps between one row's start and the next one's


@dataclass(frozen=True)
class Case:
    text: str
    voice: str | Samples  # a preset, or a clip to clone
    audio: Samples
    latents: Samples
    logits: Samples


@dataclass(frozen=True)
class Errors:
    """The largest over all cases, each as a share of the largest value in upstream's result."""

    latent: float
    logit: float
    audio: float
    same_length: bool


def random_checkpoint(folder: Path, *options: str) -> Path:
    if not (folder / "config.yaml").exists():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.upstream.random_checkpoint", folder, *options], check=True, cwd=ROOT
        )
    return folder


def full_size_random(config: str = "english") -> Path:
    """Its speech never ends before the length cap, so that every run makes the same amount."""
    folder = Settings.from_env().cache_dir / f"random-pocket-{config}".removesuffix("-english")
    return random_checkpoint(folder, "--config", config, "--end-bias=-1000")


def ask_upstream(model: str, requests: Sequence[tuple[str, str | Samples]]) -> list[Case]:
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


def compare(synthesizer: tts.Synthesizer, cases: Sequence[Case], forced: bool) -> Errors:
    """Runs the cases as rows that join one after another, in the synthesizer's own idle batch.

    forced: feed upstream's latent back, not ours, so that each step's error stands alone.
    """
    found: list[Errors] = []
    synthesizer.runtime.driver.call(lambda: found.append(_compare(synthesizer, cases, forced)))
    return found[0]


def _voice(synthesizer: tts.Synthesizer, voice: str | Samples) -> EncodedVoice:
    if isinstance(voice, str):
        return synthesizer.library.encoded(voice)
    return cast(Cloning, synthesizer.model).encode_clip(synthesizer.runtime.network, voice)


@torch.inference_mode()
def _compare(synthesizer: tts.Synthesizer, cases: Sequence[Case], forced: bool) -> Errors:
    model = synthesizer.model
    batch: Any = synthesizer.runtime.engine.batch
    outputs: list[list[Any]] = [[] for _ in cases]
    audio: list[list[Samples]] = [[] for _ in cases]
    running: list[int] = []
    advance = batch._advance

    def advance_and_keep(state: Any, output: Samples) -> None:
        row = next(row for row in running if batch._rows[row] is state)
        outputs[row].append(output[: LATENT_SIZE + 1])
        advance(state, output)
        if forced:
            state.previous = cases[row].latents[min(state.frames, len(cases[row].latents)) - 1]

    batch._advance, step = advance_and_keep, 0
    try:
        while running or step <= JOINS_LATE * (len(cases) - 1):
            row, phase = divmod(step, JOINS_LATE)
            if phase == 0 and row < len(cases):
                voice = _voice(synthesizer, cases[row].voice)
                batch.admit(row, Segment(model.tokenize(cases[row].text), voice, (0, row), model.default_temperature))
                running.append(row)
                while batch.needs_own_step(row):
                    batch.step([row])
            for row, piece in (batch.step(running) if running else {}).items():
                audio[row].append(piece.samples)
                if piece.last:
                    running.remove(row)
                    batch.release(row)
            step += 1
    finally:
        del batch._advance

    ours = [(np.array(steps), np.concatenate(frames)) for steps, frames in zip(outputs, audio, strict=True)]
    pairs = list(zip(ours, cases, strict=True))
    return Errors(
        latent=max(_error(steps[:, :-1], case.latents) for (steps, _), case in pairs),
        logit=max(_error(steps[:, -1], case.logits) for (steps, _), case in pairs),
        audio=max(_error(samples, case.audio) for (_, samples), case in pairs),
        same_length=all(len(samples) == len(case.audio) for (_, samples), case in pairs),
    )


def _error(ours: Samples, theirs: Samples) -> float:
    common = min(len(ours), len(theirs))
    return float(np.abs(ours[:common] - theirs[:common]).max() / np.abs(theirs).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="pocket, pocket:<config> or a folder; by default full-size random weights")
    model = parser.parse_args().model or str(full_size_random())
    synthesizer = tts.load(model, "exact", tune=False)
    presets = synthesizer.model.preset_names()
    voices: list[str | Samples] = [synthesizer.model.default_voice, presets[-1]]
    if not synthesizer.library.cloning_error():
        voices.append(synthesizer.speak(SENTENCES[10], seed=0).samples[: 3 * synthesizer.sample_rate])
    cases = ask_upstream(model, list(zip(SENTENCES, voices, strict=False)))

    print("| Path | Fed back | Latent | End logit | Audio | Same length |\n|---|---|---|---|---|---|")
    worst = 0.0
    for precision, tuned in (("exact", False), ("exact", True), ("fast", True)):
        if precision == "fast":
            synthesizer = tts.load(model, precision, tune=False)
        if tuned:
            synthesizer.warm_up()
        for forced in (True, False):
            e = compare(synthesizer, cases, forced)
            fed = "upstream's latent" if forced else "our own"
            figures = " | ".join(f"{error:.1e}" for error in (e.latent, e.logit, e.audio))
            print(f"| {precision}, {synthesizer.path} | {fed} | {figures} | {e.same_length} |", flush=True)
            if forced and precision == "exact":
                worst = max(worst, e.latent, e.logit, e.audio, 0.0 if e.same_length else 1.0)
    if worst > STEP_TOLERANCE:
        raise SystemExit(f"FAILED: a step differs by {worst:.1e}, over the tolerance of {STEP_TOLERANCE:.0e}.")


if __name__ == "__main__":
    main()
