"""Measure Pocket's underruns and throughput under adverse conditions, as a section of `benchmarks.speed`.

The conditions are a cold start with an empty cache folder, another process that keeps one core busy, and a burst of
clients. The section also times a warm start, from process start to the first audio.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from benchmarks.harness import Result, System, Worker, start_worker, summarize
from benchmarks.systems import POCKET_EXACT
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text

COLD_START_SECONDS = 30
BURST_CLIENTS, BURST_SECONDS = 60, 3
BUSY_LOOP = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"


def measure(model: str, rounds: int = 8) -> Result:
    with tempfile.TemporaryDirectory() as cache_dir:
        # The cold start runs first, and fills this cache for the other measurements.
        ours = System(POCKET_EXACT, ["shiftvoice", model, "exact"], {"TTS_CACHE_DIR": cache_dir})
        report: Result = {"cold start": _cold_start(ours), "warm start": _warm_start(ours)}
        with start_worker(ours) as worker:
            report["busy"] = {"own session": _busy(worker, rounds, True), "same session": _busy(worker, rounds, False)}
            report["burst"] = _burst(worker)
    return report


def _one_sentence(worker: Worker) -> Result:
    time.sleep(0.2)  # Let the previous run's threads stop spinning.
    return worker.run([TWENTY_WORDS])


def _cold_start(system: System) -> Result:
    """Send requests back to back while the worker compiles, then measure it again once it has finished."""
    with start_worker(system, warm_up=False) as worker:
        results = [worker.first_result]
        while worker.uptime < COLD_START_SECONDS:
            results.append(worker.run([TWENTY_WORDS]))
        worker.warm_up()
        compiled = summarize([worker.run([TWENTY_WORDS]) for _ in range(8)])
    return {"info": worker.info, "early": summarize(results), "compiled": compiled}


def _warm_start(system: System) -> Result:
    runs = []
    for _ in range(3):
        with start_worker(system, warm_up=False) as worker:
            runs.append(worker.info)
    return {"seconds": median(info["first_audio_s"] for info in runs), "path": runs[-1]["initial_path"]}


@contextmanager
def _busy_core(own_session: bool) -> Iterator[None]:
    """Run a process that keeps one core busy.

    Linux divides CPU time between sessions before it divides it between threads. A process in its own session, such as
    one in another terminal, therefore takes a larger share.
    """
    with subprocess.Popen([sys.executable, "-c", BUSY_LOOP], start_new_session=own_session) as process:
        try:
            yield
        finally:
            process.kill()


def _busy(worker: Worker, rounds: int, own_session: bool) -> Result:
    idle, busy = [], []
    for _ in range(rounds):
        time.sleep(0.3)
        idle.append(_one_sentence(worker))
        with _busy_core(own_session):
            busy.append(_one_sentence(worker))
    return {"idle": summarize(idle), "busy": summarize(busy)}


def _burst(worker: Worker) -> Result:
    """Measure a burst of clients, and the maximum throughput with full batches (eight clients, or one long text)."""
    full_batches = [SENTENCES[:8], [long_text(16)]]
    before = [worker.run(texts) for texts in full_batches]
    burst = summarize([worker.run(SENTENCES[:BURST_CLIENTS], BURST_SECONDS)])
    best = max(
        summarize([result, worker.run(texts)])["real_time_factor"]
        for result, texts in zip(before, full_batches, strict=True)
    )
    return {"burst": burst, "max_throughput": best}
