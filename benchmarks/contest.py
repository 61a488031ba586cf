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

from benchmarks.parity import ROOT
from tts.web.metrics import UnderrunDetector

Result = dict[str, Any]


@dataclass(frozen=True)
class System:
    name: str
    arguments: list[Any]
    settings: dict[str, str] = field(default_factory=dict)


class Contender:
    """It has spoken one sentence, from the first moment that it could."""

    def __init__(self, system: System, process: "subprocess.Popen[str]", began: float) -> None:
        self.system, self._process, self._began = system, process, began
        self.facts = self._read() | {"first_audio_s": self.age}
        self.first_result = self._read()

    @property
    def age(self) -> float:
        return time.perf_counter() - self._began

    def warm_up(self) -> None:
        self.facts |= self._ask({}) | {"ready_s": self.age}

    def run(self, texts: list[str], spread: float = 0.0) -> Result:
        """One listener for each text, arriving over `spread` seconds."""
        return self._ask({"texts": texts, "spread": spread})

    def _ask(self, order: dict[str, Any]) -> Result:
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return self._read()

    def _read(self) -> Result:
        assert self._process.stdout is not None
        if not (line := self._process.stdout.readline()):
            raise SystemExit(f"{self.system.name} has failed.")
        return json.loads(line)


@contextmanager
def started(system: System, warm_up: bool = True) -> Iterator[Contender]:
    command = [sys.executable, "-P", "-m", "benchmarks.contender", json.dumps(system.arguments)]
    environment, began = os.environ | {"PYTHONPATH": str(ROOT)} | system.settings, time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        contender = Contender(system, process, began)
        if warm_up:
            contender.warm_up()
        yield contender


def summarize(results: list[Result]) -> Result:
    streams = [np.array(stream) for result in results for stream in result["streams"]]
    speeds = [sum(seconds for stream in r["streams"] for _, seconds in stream) / r["seconds"] for r in results]

    def until(seconds: float) -> list[float]:
        times = [1000 * stream[stream[:, 1].cumsum().searchsorted(seconds), 0] for stream in streams]
        return np.percentile(times, [50, 95]).round(1).tolist()

    def underruns(stream: Any) -> int:
        playback = UnderrunDetector()
        return sum(playback.is_underrun(0, came, seconds) for came, seconds in stream.tolist())

    return {
        "first_ms": until(0),
        "half_second_ms": until(0.5),
        "speed": round(float(np.median(speeds)), 2),
        "seconds": round(float(np.median([result["seconds"] for result in results])), 2),
        "underruns": sum(map(underruns, streams)),
        "peak_mb": round(max(result["peak_mb"] for result in results)),
        "streams": len(streams),
    }
