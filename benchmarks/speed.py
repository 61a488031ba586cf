"""Shiftvoice beside its peers and its last release: each in its own process, taking turns, on the same work."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import tts
from benchmarks import smoothness
from benchmarks import systems as named
from benchmarks.contest import Result, System, last_release, started, summarize
from benchmarks.machine import memory_bandwidth
from benchmarks.parity import ROOT, full_size_random
from benchmarks.qwen import speed as qwen_speed
from benchmarks.report import SECTIONS, write_report
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text
from tts.models.segments import Segment
from tts.settings import Settings


@dataclass(frozen=True)
class Trial:
    name: str
    texts: list[str]
    rounds: int
    only: tuple[str, ...] = ()  # or else all
    spread: float = 0.0  # seconds over which the listeners arrive


def contest(systems: Sequence[System], trials: Sequence[Trial]) -> Result:
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        contenders = [stack.enter_context(started(system)) for system in systems]
        report: Result = {"warm": {each.system.name: each.facts for each in contenders}}
        for trial in trials:
            print(trial.name, file=sys.stderr)
            for contender in contenders * trial.rounds:
                if not trial.only or contender.system.name in trial.only:
                    time.sleep(0.2)  # the last one's threads spin for a moment
                    results[trial.name][contender.system.name].append(contender.run(trial.texts, trial.spread))
    report["trials"] = {trial: {name: summarize(runs) for name, runs in by.items()} for trial, by in results.items()}
    return report


def built(*systems: System) -> None:
    """So that their next start is warm, and no process that is measured has ever built anything."""
    for system in systems:
        with started(system):
            pass


def measure_pocket(model: str, short: bool) -> Result:
    ours = [System(named.EXACT, ["ours", model, "exact"]), System(named.FAST, ["ours", model, "fast"])]
    ours.append(System(named.RELEASE, ["ours", model, "exact"], last_release()))
    peers = [System(named.PEER, ["pocket-tts", model, False]), System(named.PEER_INT8, ["pocket-tts", model, True])]
    if not short:
        small = str(full_size_random("english_7m_2026-10"))
        ours.append(System(named.SMALL, ["ours", small, "exact"]))
        peers.append(System(named.SMALL_PEER, ["pocket-tts", small, False]))
    built(*ours)
    crowded = (named.EXACT, named.FAST, named.RELEASE)
    trials = [
        Trial("1 stream", [TWENTY_WORDS], 3 if short else 7),
        Trial("8 streams", SENTENCES[:8], 1 if short else 3, crowded),
        Trial("16 streams", SENTENCES[:16], 1 if short else 2, (*crowded[short : 3 - short], named.PEER_INT8)),
    ]
    report = contest([*ours, *peers, *_ptts_at_its_best()], trials)
    return report | {"bandwidth": memory_bandwidth(), "paged_share": paged_share(model)}


def _ptts_at_its_best() -> list[System]:
    """Always on the random weights, which cost the same to run."""
    folder, cores = Settings.from_env().cache_dir / "random-pocket-ptts", os.cpu_count() or 1
    if not (folder / "config.json").exists():
        command = [sys.executable, "-m", "benchmarks.upstream.ptts_folder", str(full_size_random()), str(folder)]
        subprocess.run(command, check=True, cwd=ROOT)

    def speed(system: System) -> float:
        with started(system) as contender:
            return float(summarize([contender.run([SENTENCES[0]])])["speed"])

    counts = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})
    return [
        max((System(name, ["ptts", str(folder), weights, threads]) for threads in counts), key=speed)
        for name, weights in ((named.PTTS, "f32"), (named.PTTS_INT8, "q8_0"))
    ]


def measure_mini() -> Result:
    ours = [System(named.MINI, ["ours", "mini", "exact"]), System(named.MINI_FAST, ["ours", "mini", "fast"])]
    eager = System(named.MINI_EAGER, ["ours", "mini", "exact"], {"TTS_COMPILE": "off"})
    built(*ours)
    tuned = (named.MINI, named.MINI_FAST, named.PIPER)
    trials = [
        Trial("1 stream", [TWENTY_WORDS], 7),
        Trial("16 streams", SENTENCES[:16], 2, tuned),
        Trial("32 over 5 s", [TWENTY_WORDS] * 32, 1, tuned, spread=5),
        Trial("20 sentences", [long_text(20)], 5, tuned),
        Trial("200 sentences", [" ".join([long_text(20)] * 10)], 1, (named.MINI,)),
    ]
    return contest([*ours, eager, System(named.PIPER, ["piper"])], trials)


def measure_smoothness(model: str) -> Result:
    with tempfile.TemporaryDirectory() as cache:
        return smoothness.measure(model, cache)


def paged_share(model: str) -> dict[str, float]:
    """The cache that 16 rows with one voice take, as a share of 16 unpaged rows."""
    with tts.load(model, tune=False) as synthesizer:
        shares = {}
        for name, text in (("20 words", TWENTY_WORDS), ("the longest segment", TWENTY_WORDS * 3)):
            batch, prompt = (
                synthesizer.model.create_runner(synthesizer.runtime.network, 40),
                synthesizer.model.tokenize(text),
            )
            prompt = replace(prompt, tokens=prompt.tokens[: synthesizer.model.max_tokens])
            for row in range(16):
                batch.admit(row, Segment(prompt, synthesizer.runtime.default_voice, (0, row), 0.3))
            cache = batch.runner.step.cache
            shares[name] = round(cache.pool.in_use * cache.page_size / (16 * cache.columns), 3)
        return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="the others keep their figures")
    parser.add_argument("--short", action="store_true", help="Pocket's ratios in fewer rounds, printed and not saved")
    parser.add_argument("--model", help="the Pocket weights; by default full-size random ones")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "speed")
    args = parser.parse_args()
    model = args.model or str(full_size_random())
    if args.short:
        print(SECTIONS["pocket"][1](measure_pocket(model, short=True)))
        return
    parts: dict[str, Callable[[], Result]] = {
        "pocket": lambda: measure_pocket(model, short=False) | {"random_weights": not args.model},
        "smoothness": lambda: measure_smoothness(model),
        "mini": measure_mini,
        "qwen": qwen_speed.measure,
    }
    for name in args.only:
        write_report(name, parts[name](), args.out)


if __name__ == "__main__":
    main()
