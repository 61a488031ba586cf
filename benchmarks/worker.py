"""The worker process, which runs one system under test and times the audio that each client receives.

`harness.start_worker` starts it with the system's arguments as a JSON list. The worker first generates one sentence. It
prints a JSON line when the first chunk arrives, and another with that trial's result. It then reads commands from
standard input, one JSON object per line, and prints one line for each. An empty object means warm up. Any other object
holds the arguments of `run_trial`.
"""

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
    """Send a request at `arrival`. Return the seconds from then until each chunk, and the chunk's duration."""
    time.sleep(max(0, arrival - time.perf_counter()))
    return [(time.perf_counter() - arrival, seconds) for seconds in speak(text)]


def run_trial(speak: SpeakFn, texts: list[str], arrival_window_s: float) -> dict[str, Any]:
    """Run one concurrent client per text. The clients arrive evenly over `arrival_window_s`."""
    if (peak := Path("/proc/self/clear_refs")).exists():
        peak.write_text("5")  # This resets the kernel's peak resident memory counter (VmHWM).
    start = time.perf_counter() + 0.02
    arrivals = [start + arrival_window_s * index / len(texts) for index in range(len(texts))]
    with ThreadPoolExecutor(len(texts)) as pool:
        streams = list(pool.map(run_client, [speak] * len(texts), texts, arrivals))
    return {"streams": streams, "seconds": time.perf_counter() - start, "peak_mb": peak_megabytes()}


def peak_megabytes() -> float:
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # macOS reports bytes.


def main() -> None:
    kind, *arguments = json.loads(sys.argv[1])
    adapters: dict[str, Any] = {"shiftvoice": Shiftvoice, "pocket-tts": PocketTts, "ptts": Ptts, "piper": Piper}
    system = adapters[kind](*arguments)
    info = {"initial_path": system.synthesizer.path} if isinstance(system, Shiftvoice) else {}

    def speak_and_report(text: str) -> Iterator[float]:
        chunks = system.speak(text)
        yield next(chunks)
        print(json.dumps(info), flush=True)
        yield from chunks

    print(json.dumps(run_trial(speak_and_report, [TWENTY_WORDS], 0)), flush=True)
    for command in map(json.loads, sys.stdin):
        result = run_trial(system.speak, **command) if command else getattr(system, "warm_up", dict)()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
