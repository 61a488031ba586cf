"""Starts a worker process for each system under test, sends it trials, and summarizes the results."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks import ROOT
from tts.web.metrics import UnderrunDetector

Result = dict[str, Any]


@dataclass(frozen=True)
class System:
    name: str
    arguments: list[Any]  # The adapter's name in `worker.main`, followed by the arguments of its constructor.
    environment: dict[str, str] = field(default_factory=dict)


class Worker:
    """A handle to a worker process.

    The constructor waits until the worker has generated its first sentence, which it starts without a warm-up. `info`
    holds the seconds from process start to the first audio and to the end of the warm-up, and what the system reports
    about itself.
    """

    def __init__(self, system: System, process: "subprocess.Popen[str]", started_at: float) -> None:
        self.system, self._process, self._started_at = system, process, started_at
        self._read()
        self.info: Result = {"first_audio_s": self.uptime}
        self.first_result = self._read()

    @property
    def uptime(self) -> float:
        return time.perf_counter() - self._started_at

    def warm_up(self) -> None:
        self.info |= self._request({}) | {"ready_s": self.uptime}

    def run(self, texts: list[str], arrival_window_s: float = 0.0) -> Result:
        """Run one concurrent client per text. The clients arrive evenly over `arrival_window_s`."""
        return self._request({"texts": texts, "arrival_window_s": arrival_window_s})

    def _request(self, command: dict[str, Any]) -> Result:
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return self._read()

    def _read(self) -> Result:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"The worker for {self.system.name} exited unexpectedly. Its error output is above.")
        return json.loads(line)


@contextmanager
def start_worker(system: System, warm_up: bool = True) -> Iterator[Worker]:
    command = [sys.executable, "-P", "-m", "benchmarks.worker", json.dumps(system.arguments)]
    env, started_at = os.environ | {"PYTHONPATH": str(ROOT)} | system.environment, time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as process:
        worker = Worker(system, process, started_at)
        if warm_up:
            worker.warm_up()
        yield worker


def summarize(results: list[Result]) -> Result:
    """Combine several runs of one trial.

    Latencies are the median and the 95th percentile over all streams. The real-time factor is the seconds of audio in
    all streams per second of wall-clock time. It and `seconds` are medians over the runs, and `underruns` is the total.
    """
    streams = [stream for result in results for stream in result["streams"]]
    throughputs = [
        sum(seconds for each in r["streams"] for _, seconds in each["chunks"]) / r["seconds"] for r in results
    ]

    def percentiles_ms(seconds: list[float]) -> list[float]:
        return (1000 * np.percentile(seconds, [50, 95])).round(1).tolist()

    def count_underruns(stream: Any) -> int:
        detector = UnderrunDetector()
        return sum(detector.is_underrun(0, received_at, seconds) for received_at, seconds in stream["chunks"])

    return {
        "first_audio_ms": percentiles_ms([stream["chunks"][0][0] for stream in streams]),
        "first_sound_ms": percentiles_ms([stream["first_sound"] for stream in streams]),
        "real_time_factor": round(float(np.median(throughputs)), 2),
        "seconds": round(float(np.median([result["seconds"] for result in results])), 2),
        "underruns": sum(map(count_underruns, streams)),
        "peak_mb": round(max(result["peak_mb"] for result in results)),
        "streams": len(streams),
    }
