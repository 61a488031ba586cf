"""Starts the systems under test, gives them trials, and sums up what their listeners got."""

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
    arguments: list[Any]
    environment: dict[str, str] = field(default_factory=dict)


class Worker:
    """It has spoken one sentence, from the first moment that it could."""

    def __init__(self, system: System, process: "subprocess.Popen[str]", started_at: float) -> None:
        self.system, self._process, self._started_at = system, process, started_at
        self.info = self._read() | {"first_audio_s": self.uptime}
        self.first_result = self._read()

    @property
    def uptime(self) -> float:
        return time.perf_counter() - self._started_at

    def warm_up(self) -> None:
        self.info |= self._request({}) | {"ready_s": self.uptime}

    def run(self, texts: list[str], arrival_window_s: float = 0.0) -> Result:
        """One listener for each text, arriving over `spread` seconds."""
        return self._request({"texts": texts, "arrival_window_s": arrival_window_s})

    def _request(self, command: dict[str, Any]) -> Result:
        print(json.dumps(command), file=self._process.stdin, flush=True)
        return self._read()

    def _read(self) -> Result:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"{self.system.name} has failed.")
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
    streams = [np.array(stream) for result in results for stream in result["streams"]]
    throughputs = [sum(seconds for stream in r["streams"] for _, seconds in stream) / r["seconds"] for r in results]

    def time_to_audio_ms(seconds: float) -> list[float]:
        times = [1000 * stream[stream[:, 1].cumsum().searchsorted(seconds), 0] for stream in streams]
        return np.percentile(times, [50, 95]).round(1).tolist()

    def count_underruns(stream: Any) -> int:
        detector = UnderrunDetector()
        return sum(detector.is_underrun(0, received_at, seconds) for received_at, seconds in stream.tolist())

    return {
        "first_audio_ms": time_to_audio_ms(0),
        "half_second_ms": time_to_audio_ms(0.5),
        "real_time_factor": round(float(np.median(throughputs)), 2),
        "seconds": round(float(np.median([result["seconds"] for result in results])), 2),
        "underruns": sum(map(count_underruns, streams)),
        "peak_mb": round(max(result["peak_mb"] for result in results)),
        "streams": len(streams),
    }
