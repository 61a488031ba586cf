"""Measure the time to first audio, throughput and memory of Shiftvoice and of other systems (`make bench`).

Each system runs in its own process and gets the same texts. The systems take turns, so that drift in the machine's
speed affects them equally. The results go to docs/performance.json, from which `make docs` updates the manual.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import tts
from benchmarks import ROOT, smoothness, startup
from benchmarks import systems as names
from benchmarks.harness import Result, System, start_worker, summarize
from benchmarks.machine import memory_bandwidth
from benchmarks.parity import full_size_checkpoint
from benchmarks.qwen import speed as qwen_speed
from benchmarks.report import RESULTS_FILE, store, trials_table
from benchmarks.targets import TARGETS
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text
from tts.models.segments import Segment
from tts.settings import Settings

DEFAULT_SECTIONS = ("pocket", "mini", "startup")


@dataclass(frozen=True)
class Trial:
    """A workload with one concurrent client per text."""

    name: str
    texts: list[str]
    rounds: int
    only: tuple[str, ...] = ()  # The names of the systems that run this trial. Empty means all of them.
    arrival_window_s: float = 0.0  # The clients arrive evenly over this time.


def compare_systems(systems: Sequence[System], trials: Sequence[Trial]) -> Result:
    """Start all systems, and run each trial on them in turn."""
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        workers = [stack.enter_context(start_worker(system)) for system in systems]
        report: Result = {"systems": {each.system.name: each.info for each in workers}}
        for trial in trials:
            print(trial.name, file=sys.stderr)
            for worker in workers * trial.rounds:
                if not trial.only or worker.system.name in trial.only:
                    time.sleep(0.2)  # Let the previous system's threads stop spinning.
                    results[trial.name][worker.system.name].append(worker.run(trial.texts, trial.arrival_window_s))
    report["trials"] = {
        trial: {name: summarize(runs) for name, runs in by_system.items()} for trial, by_system in results.items()
    }
    return report


def prebuild(*systems: System) -> None:
    """Start each system once to fill its cache, so that the measured process starts warm and compiles nothing."""
    for system in systems:
        with start_worker(system):
            pass


def measure_pocket(model: str) -> Result:
    ours = [
        System(names.POCKET_EXACT, ["shiftvoice", model, "exact"]),
        System(names.POCKET_FAST, ["shiftvoice", model, "fast"]),
    ]
    baselines = [
        System(names.POCKET_TTS, ["pocket-tts", model, False]),
        System(names.POCKET_TTS_INT8, ["pocket-tts", model, True]),
    ]
    prebuild(*ours)
    trials = [
        Trial("1 stream", [TWENTY_WORDS], 5),
        Trial("16 streams", SENTENCES[:16], 1, (names.POCKET_EXACT, names.POCKET_FAST, names.POCKET_TTS_INT8)),
    ]
    report = compare_systems([*ours, *baselines, *_fastest_ptts()], trials)
    return report | {"memory_bandwidth": memory_bandwidth(), "paged_cache_ratio": paged_cache_ratio(model)}


def _fastest_ptts() -> list[System]:
    """Return ptts in each weight format, with the thread count at which it is fastest.

    It always uses the random weights, which take as long to run as the real ones.
    """
    folder, cores = Settings.from_env().cache_dir / "random-pocket-ptts", os.cpu_count() or 1
    if not (folder / "config.json").exists():
        command = [sys.executable, "-m", "benchmarks.upstream.export_ptts", str(full_size_checkpoint()), str(folder)]
        subprocess.run(command, check=True, cwd=ROOT)

    def real_time_factor(system: System) -> float:
        with start_worker(system) as worker:
            return float(summarize([worker.run([SENTENCES[0]])])["real_time_factor"])

    counts = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})
    return [
        max((System(name, ["ptts", str(folder), weights, threads]) for threads in counts), key=real_time_factor)
        for name, weights in ((names.PTTS, "f32"), (names.PTTS_INT8, "q8_0"))
    ]


def measure_mini() -> Result:
    ours = [
        System(names.MINI_EXACT, ["shiftvoice", "mini", "exact"]),
        System(names.MINI_FAST, ["shiftvoice", "mini", "fast"]),
    ]
    eager = System(names.MINI_EAGER, ["shiftvoice", "mini", "exact"], {"TTS_COMPILE": "off"})
    prebuild(*ours)
    optimized = (names.MINI_EXACT, names.MINI_FAST, names.PIPER)
    trials = [
        Trial("1 stream", [TWENTY_WORDS], 9),
        Trial("16 streams", SENTENCES[:16], 1, optimized),
        Trial("32 streams within 5 s", [TWENTY_WORDS] * 32, 1, optimized, arrival_window_s=5),
        Trial("20 sentences", [long_text(20)], 5, optimized),
        Trial("200 sentences", [" ".join([long_text(20)] * 10)], 1, (names.MINI_EXACT,)),
    ]
    return compare_systems([*ours, eager, System(names.PIPER, ["piper"])], trials)


def measure_piper() -> Result:
    systems = [
        system
        for voice in names.PIPER_VOICES
        for system in (
            System(names.ours_with(voice), ["shiftvoice", f"piper:{voice}", "exact"]),
            System(names.piper_with(voice), ["piper", voice]),
        )
    ]
    prebuild(*systems[::2])
    return compare_systems(systems, [Trial("1 stream", [TWENTY_WORDS], 5), Trial("10 sentences", [long_text(10)], 2)])


def paged_cache_ratio(model: str) -> dict[str, float]:
    """Return the paged KV cache memory of 16 rows that share a voice, as a fraction of 16 unpaged rows."""
    with tts.load(model, tune=False) as synthesizer:
        ratios = {}
        for name, text in (("20 words", TWENTY_WORDS), ("the longest segment", TWENTY_WORDS * 3)):
            runner = synthesizer.model.create_runner(synthesizer.runtime.network, 40)
            prompt = synthesizer.model.tokenize(text)
            prompt = replace(prompt, tokens=prompt.tokens[: synthesizer.model.max_tokens])
            for row in range(16):
                runner.allocate(row, Segment(prompt, synthesizer.runtime.basic_voice, (0, row), 0.3))
            cache = runner.step.cache
            ratios[name] = round(cache.pool.in_use * cache.page_size / (16 * cache.columns), 3)
        return ratios


def _print_result(section: str, result: Result) -> None:
    if "trials" in result:
        print(trials_table(result), end="\n\n")
    print(TARGETS[section](result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=TARGETS,
        default=DEFAULT_SECTIONS,
        help=f"the sections to measure (default: {' '.join(DEFAULT_SECTIONS)}); the others keep their stored results",
    )
    parser.add_argument("--model", help="the Pocket weights (default: full-size random weights)")
    parser.add_argument("--out", type=Path, default=RESULTS_FILE, help="the JSON file for the results")
    args = parser.parse_args()
    model = args.model or str(full_size_checkpoint())
    parts: dict[str, Callable[[], Result]] = {
        "pocket": lambda: measure_pocket(model) | {"random_weights": not args.model},
        "smoothness": lambda: smoothness.measure(model),
        "mini": measure_mini,
        "piper": measure_piper,
        "startup": lambda: startup.measure(model),
        "qwen": qwen_speed.measure,
    }
    for name in args.only:
        store(name, result := parts[name](), args.out)
        _print_result(name, result)


if __name__ == "__main__":
    main()
