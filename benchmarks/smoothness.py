"""What a listener gets on a first start, beside a busy program and in a crowd, with the last release beside it."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from benchmarks.contest import Contender, Result, System, started, summarize
from benchmarks.systems import EXACT
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text

FIRST_SECONDS = 30
CROWD, CROWD_SECONDS = 60, 3
BUSY_LOOP = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"


def measure(model: str, cache: str, rounds: int = 8) -> Result:
    """`cache` starts empty, and is left tuned."""
    ours = System(EXACT, ["ours", model, "exact"], {"TTS_CACHE_DIR": cache})
    report: Result = {"first start": _first_start(ours), "warm start": _warm_start(ours)}
    with started(ours) as running:
        report["busy"] = {"own session": _busy(running, rounds, True), "same session": _busy(running, rounds, False)}
        report["burst"] = _burst(running)
    return report


def _one_sentence(contender: Contender) -> Result:
    time.sleep(0.2)  # the last one's threads spin for a moment
    return contender.run([TWENTY_WORDS])


def _first_start(system: System) -> Result:
    with started(system, warm_up=False) as contender:
        results = [contender.first_result]
        while contender.age < FIRST_SECONDS:
            results.append(contender.run([TWENTY_WORDS]))
        contender.warm_up()
        tuned = summarize([contender.run([TWENTY_WORDS]) for _ in range(8)])
    return {"facts": contender.facts, "early": summarize(results), "compiled": tuned}


def _warm_start(system: System) -> Result:
    runs = []
    for _ in range(3):
        with started(system, warm_up=False) as contender:
            runs.append(contender.facts)
    return {"seconds": median(facts["first_audio_s"] for facts in runs), "path": runs[-1]["first_path"]}


@contextmanager
def _busy_core(own_session: bool) -> Iterator[None]:
    """Linux shares the processor between sessions first, so a program in another terminal takes more."""
    with subprocess.Popen([sys.executable, "-c", BUSY_LOOP], start_new_session=own_session) as process:
        try:
            yield
        finally:
            process.kill()


def _busy(contender: Contender, rounds: int, own_session: bool) -> Result:
    idle, busy = [], []
    for _ in range(rounds):
        time.sleep(0.3)
        idle.append(_one_sentence(contender))
        with _busy_core(own_session):
            busy.append(_one_sentence(contender))
    return {"idle": summarize(idle), "busy": summarize(busy)}


def _burst(contender: Contender) -> Result:
    """The best total speed is of full batches: eight listeners at once, or one long text."""
    full = [SENTENCES[:8], [long_text(16)]]
    before = [contender.run(texts) for texts in full]
    crowd = summarize([contender.run(SENTENCES[:CROWD], CROWD_SECONDS)])
    best = max(summarize([result, contender.run(texts)])["speed"] for result, texts in zip(before, full, strict=True))
    return {"burst": crowd, "best": best}
