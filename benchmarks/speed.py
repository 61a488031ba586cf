"""Shiftvoice beside pocket-tts and Piper: each in its own process, taking turns, on the same text and weights."""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tts
from benchmarks import smoothness
from benchmarks.contest import System, started, summarize
from benchmarks.machine import describe_machine, memory_bandwidth
from benchmarks.parity import ROOT, full_size_random
from benchmarks.qwen import speed as qwen_speed
from benchmarks.report import (
    EXACT,
    FAST,
    MINI,
    MINI_EAGER,
    MINI_FAST,
    PEER,
    PEER_INT8,
    PIPER,
    SMALL,
    SMALL_PEER,
    write_report,
)
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text
from tts.models.protocols import Segment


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
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "speed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        report = measure(args.model or str(full_size_random()), cache, args.rounds)
    write_report(report | {"random_weights": not args.model}, args.out)


def measure(model: str, folder: str, rounds: int) -> dict[str, Any]:
    cache, small = {"TTS_CACHE_DIR": folder}, str(full_size_random("english_7m_2026-10"))
    systems = [
        System(EXACT, ["ours", model, "exact"], cache),
        System(FAST, ["ours", model, "fast"], cache),
        System(PEER, ["pocket-tts", model, False]),
        System(PEER_INT8, ["pocket-tts", model, True]),
        System(SMALL, ["ours", small, "exact"], cache),
        System(SMALL_PEER, ["pocket-tts", small, False]),
        System(MINI, ["ours", "mini", "exact"], cache),
        System(MINI_FAST, ["ours", "mini", "fast"], cache),
        System(MINI_EAGER, ["ours", "mini", "exact"], {"TTS_COMPILE": "off"}),
        System(PIPER, ["piper"]),
    ]
    report: dict[str, Any] = {"machine": describe_machine(), "smoothness": smoothness.measure(model, folder)}
    report["cold"] = {EXACT: report["smoothness"]["first start"]["facts"]}
    for system in systems:
        if system.name in (FAST, MINI):  # mini's two precisions share their package
            with started(system) as contender:
                report["cold"][system.name] = contender.facts

    results: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        contenders = [stack.enter_context(started(system)) for system in systems]
        report |= {"warm": {each.system.name: each.facts for each in contenders}, "bandwidth": memory_bandwidth()}
        for trial in trials(rounds):
            print(trial.name, file=sys.stderr)
            for contender in contenders * trial.rounds:
                name = contender.system.name
                if (
                    name in trial.only
                    if trial.only
                    else name not in (MINI_EAGER, SMALL, SMALL_PEER) or len(trial.texts) == 1
                ):
                    time.sleep(0.2)  # the last one's threads spin for a moment
                    results[trial.name][name].append(contender.run(trial.texts, trial.spread))
    report["trials"] = {trial: {name: summarize(runs) for name, runs in by.items()} for trial, by in results.items()}
    report["paged_share"] = paged_share(model)
    report["qwen"] = qwen_speed.measure()
    return report


if __name__ == "__main__":
    main()
