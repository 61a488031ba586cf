"""Measure Pocket's underruns and throughput under adverse conditions, as a section of `benchmarks.speed`.

The conditions are a cold start with an empty cache folder, another process that keeps one core busy, and bursts of
HTTP clients.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import httpx
import numpy as np

from benchmarks.harness import Result, System, Worker, start_worker, summarize
from benchmarks.serving import optimized_server, speech_body
from benchmarks.systems import POCKET_EXACT, Chunks
from benchmarks.texts import SENTENCES, TWENTY_WORDS, long_text
from benchmarks.worker import run_trial
from tts.models.registry import open_model

COLD_START_SECONDS = 30
BURSTS, BURST_CLIENTS, BURST_SECONDS = 5, 60, 3
BUSY_LOOP = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"


def measure(model: str, rounds: int = 8) -> Result:
    with tempfile.TemporaryDirectory() as cache_dir:
        # The cold start runs first, and fills this cache for the other measurements.
        ours = System(POCKET_EXACT, ["shiftvoice", model, "exact"], {"TTS_CACHE_DIR": cache_dir})
        report: Result = {"cold start": _cold_start(ours)}
        with start_worker(ours) as worker:
            report["busy"] = {"own session": _busy(worker, rounds, True), "same session": _busy(worker, rounds, False)}
        with patch.dict(os.environ, ours.environment):
            report["burst"] = _bursts(model)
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


def _bursts(model: str) -> Result:
    """Measure bursts of clients, and between them the throughput with full batches (eight clients or a long text)."""
    sample_rate = open_model(model).sample_rate
    workloads = (SENTENCES[:BURST_CLIENTS], BURST_SECONDS), (SENTENCES[:8], 0), ([long_text(16)], 0)
    with optimized_server(model) as url, httpx.Client(base_url=url, timeout=120) as client:

        def speak(text: str) -> Chunks:
            with client.stream("POST", "/v1/audio/speech", json=speech_body(text)) as response:
                for data in response.raise_for_status().iter_raw():
                    yield np.frombuffer(data, np.int16, len(data) // 2) / 2**15, sample_rate

        rounds = [[run_trial(speak, texts, window) for texts, window in workloads] for _ in range(BURSTS)]
    burst, *full_batches = (summarize(list(runs)) for runs in zip(*rounds, strict=True))
    return {"burst": burst, "max_throughput": max(each["real_time_factor"] for each in full_batches)}
