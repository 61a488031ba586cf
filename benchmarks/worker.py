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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.systems import Chunks, Piper, PocketTts, Ptts, Shiftvoice, SpeakFn
from benchmarks.texts import TWENTY_WORDS

AUDIBLE_AMPLITUDE = 0.01  # -40 dBFS


def run_client(speak: SpeakFn, text: str, arrival: float) -> dict[str, Any]:
    """Send a request at `arrival`, and time its audio in seconds from then.

    Returns:
        `chunks`, with the time and the duration of each. `first_sound` is when a player without a buffer would reach
        the first audible sample, or the end if there is none.
    """
    time.sleep(max(0, arrival - time.perf_counter()))
    chunks, first_sound, is_silent = [], 0.0, True
    for samples, rate in speak(text):
        chunks.append((received_at := time.perf_counter() - arrival, len(samples) / rate))
        if is_silent:
            audible = np.flatnonzero(np.abs(samples) > AUDIBLE_AMPLITUDE)
            is_silent = not len(audible)
            first_sound = max(first_sound, received_at) + (len(samples) if is_silent else int(audible[0])) / rate
    return {"chunks": chunks, "first_sound": first_sound}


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

    def speak_and_report(text: str) -> Chunks:
        chunks = system.speak(text)
        yield next(chunks)
        print("{}", flush=True)
        yield from chunks

    print(json.dumps(run_trial(speak_and_report, [TWENTY_WORDS], 0)), flush=True)
    for command in map(json.loads, sys.stdin):
        result = run_trial(system.speak, **command) if command else getattr(system, "warm_up", dict)()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
