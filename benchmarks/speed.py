"""Shiftvoice beside pocket-tts and Piper: each in its own process, taking turns, on the same text and weights."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import tts
from benchmarks.machine import describe_machine, memory_bandwidth
from benchmarks.parity import ROOT, full_size_random
from benchmarks.report import EXACT, FAST, MINI, MINI_EAGER, MINI_FAST, PEER, PEER_INT8, PIPER, write_report
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text
from tts.models.protocols import Segment
from tts.web.metrics import Playback


@dataclass(frozen=True)
class System:
    name: str
    arguments: list[Any]
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    name: str
    texts: list[str]
    rounds: int
    spread: float = 0.0  # seconds over which the listeners arrive
    only: tuple[str, ...] = ()


def trials(rounds: int) -> list[Trial]:
    minis = (MINI, MINI_FAST, PIPER)
    crowds = [Trial(f"{count} streams", SENTENCES[:count], rounds if count <= 8 else 1) for count in (4, 8, 16, 32)]
    return [
        Trial("1 stream", [TWENTY_WORDS], 3 * rounds + 1),
        *crowds,
        Trial("32 over 5 s", [TWENTY_WORDS] * 32, rounds, spread=5, only=minis),
        Trial("20 sentences", [long_text(20)], 3 * rounds + 1, only=minis),
        Trial("200 sentences", [long_text(20) + f" {long_text(20)}" * 9], rounds, only=(MINI,)),
    ]


class Contender:
    def __init__(self, system: System, process: "subprocess.Popen[str]", began: float) -> None:
        self.system, self._process = system, process
        self._read()
        first_audio = time.perf_counter() - began
        self.facts = self._read() | {"first_audio_s": first_audio, "ready_s": time.perf_counter() - began}

    def run(self, trial: Trial) -> dict[str, Any]:
        print(json.dumps({"texts": trial.texts, "spread": trial.spread}), file=self._process.stdin, flush=True)
        return self._read()

    def _read(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"{self.system.name} has failed.")
        return json.loads(line)


@contextmanager
def started(system: System) -> Iterator[Contender]:
    command, began = [sys.executable, "-m", "benchmarks.contender", json.dumps(system.arguments)], time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT, env=os.environ | system.settings
    ) as process:
        yield Contender(system, process, began)


def summarize(results: list[dict[str, Any]]) -> dict[str, Any]:
    streams = [np.array(stream) for result in results for stream in result["streams"]]
    speeds = [sum(seconds for stream in r["streams"] for _, seconds in stream) / r["seconds"] for r in results]

    def until(seconds: float) -> list[float]:
        times = [1000 * stream[stream[:, 1].cumsum().searchsorted(seconds), 0] for stream in streams]
        return np.percentile(times, [50, 95]).round(1).tolist()

    def underruns(stream: Any) -> int:
        playback = Playback()
        return sum(playback.ran_dry(0, came, seconds) for came, seconds in stream.tolist())

    return {
        "first_ms": until(0),
        "half_second_ms": until(0.5),
        "speed": round(float(np.median(speeds)), 2),
        "seconds": round(float(np.median([result["seconds"] for result in results])), 2),
        "underruns": sum(map(underruns, streams)),
        "peak_mb": round(max(result["peak_mb"] for result in results)),
        "listeners": len(streams),
    }


def paged_share(model: str) -> dict[str, float]:
    """The cache that 16 rows with one voice take, as a share of 16 unpaged rows."""
    with tts.load(model, tune=False) as synthesizer:
        shares = {}
        for name, text in (("20 words", TWENTY_WORDS), ("the longest segment", TWENTY_WORDS * 3)):
            batch, prompt = synthesizer.model.open_batch(synthesizer.runtime.network, 40), synthesizer.model.plan(text)
            prompt = replace(prompt, tokens=prompt.tokens[: synthesizer.model.max_tokens])
            for row in range(16):
                batch.admit(row, Segment(prompt, synthesizer.runtime.default_voice, (0, row), 0.3))
            cache = batch.runner.step.cache
            shares[name] = round(cache.pool.in_use * cache.page_size / (16 * cache.columns), 3)
        return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="the Pocket weights; by default full-size random ones")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--cache", type=Path, help="build here; a folder that starts empty gives the cold start's time")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "speed")
    args = parser.parse_args()
    model = args.model or str(full_size_random())
    cache = {"TTS_CACHE_DIR": str(args.cache)} if args.cache else {}
    systems = [
        System(EXACT, ["ours", model, "exact"], cache),
        System(FAST, ["ours", model, "fast"], cache),
        System(PEER, ["pocket-tts", model, False]),
        System(PEER_INT8, ["pocket-tts", model, True]),
        System(MINI, ["ours", "mini", "exact"], cache),
        System(MINI_FAST, ["ours", "mini", "fast"], cache),
        System(MINI_EAGER, ["ours", "mini", "exact"], {"TTS_COMPILE": "off"}),
        System(PIPER, ["piper"]),
    ]
    report: dict[str, Any] = {"machine": describe_machine(), "random_weights": not args.model, "cold": {}}
    for system in systems:
        if args.cache and system.name in (EXACT, FAST, MINI):  # mini's two precisions share their packages
            with started(system) as contender:
                report["cold"][system.name] = contender.facts

    results: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        contenders = [stack.enter_context(started(system)) for system in systems]
        report |= {"warm": {each.system.name: each.facts for each in contenders}, "bandwidth": memory_bandwidth()}
        for trial in trials(args.rounds):
            print(trial.name, file=sys.stderr)
            for contender in contenders * trial.rounds:
                name = contender.system.name
                if name in trial.only if trial.only else name != MINI_EAGER or len(trial.texts) == 1:
                    time.sleep(0.2)  # the last one's threads spin for a moment
                    results[trial.name][name].append(contender.run(trial))
    report["trials"] = {trial: {name: summarize(runs) for name, runs in by.items()} for trial, by in results.items()}
    report["paged_share"] = paged_share(model)
    write_report(report, args.out)


if __name__ == "__main__":
    main()
