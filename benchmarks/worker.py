"""One system under test, in its own process. It takes trials as JSON lines, and tells what each listener got."""

import json
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.systems import Piper, PocketTts, Ptts, Shiftvoice, SpeakFn
from benchmarks.texts import TWENTY_WORDS


def run_client(speak: SpeakFn, text: str, arrival: float) -> list[tuple[float, float]]:
    """When each chunk came, counted from the listener's arrival, and its length."""
    time.sleep(max(0, arrival - time.perf_counter()))
    return [(time.perf_counter() - arrival, seconds) for seconds in speak(text)]


def run_trial(speak: SpeakFn, texts: list[str], arrival_window_s: float) -> dict[str, Any]:
    if (peak := Path("/proc/self/clear_refs")).exists():
        peak.write_text("5")  # starts the count of peak memory afresh
    start = time.perf_counter() + 0.02
    arrivals = [start + arrival_window_s * index / len(texts) for index in range(len(texts))]
    with ThreadPoolExecutor(len(texts)) as pool:
        streams = list(pool.map(run_client, [speak] * len(texts), texts, arrivals))
    return {"streams": streams, "seconds": time.perf_counter() - start, "peak_mb": peak_megabytes()}


def peak_megabytes() -> float:
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # macOS counts bytes


def main() -> None:
    kind, *arguments = json.loads(sys.argv[1])
    kinds: dict[str, Any] = {"shiftvoice": Shiftvoice, "pocket-tts": PocketTts, "ptts": Ptts, "piper": Piper}
    system = kinds[kind](*arguments)
    info = {"initial_path": system.synthesizer.path} if isinstance(system, Shiftvoice) else {}

    def speak_and_report(text: str) -> Iterator[float]:
        chunks = system.speak(text)
        yield next(chunks)
        print(json.dumps(info), flush=True)
        yield from chunks

    print(json.dumps(run_trial(speak_and_report, [TWENTY_WORDS], 0)), flush=True)
    for command in map(json.loads, sys.stdin):  # a trial, or nothing: warm up
        result = run_trial(system.speak, **command) if command else getattr(system, "warm_up", dict)()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
