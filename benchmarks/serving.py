"""Helpers for the benchmarks that run a server. The server runs in its own process, on loopback."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import numpy as np

IDLE_SECONDS = 0.2  # The pause before each timed request, so that it finds the engine idle.


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def resident_megabytes(client: httpx.Client) -> float:
    return float(client.get("/metrics").text.partition("\nprocess_resident_memory_bytes ")[2].split()[0]) / 1e6


def resources_in_use(client: httpx.Client) -> dict[str, int]:
    """Give the server a second to clean up, then return the requests, batch rows and cache pages still in use."""
    time.sleep(1)
    health = client.get("/health").json()
    return {key: health[key] for key in ("requests", "rows_in_use", "pages_in_use")}


def speech_body(text: str) -> dict[str, Any]:
    """Return the body of a seeded request to `/v1/audio/speech` for raw PCM."""
    return {"input": text, "seed": 0, "response_format": "pcm"}


@contextmanager
def optimized_server(model: str) -> Iterator[str]:
    """Start a server, and yield its URL once it has finished compiling."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "tts", "serve", "--model", model, "--port", str(port), "--log-level", "warning"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            process.stdout.readline()
            while httpx.get(f"{url}/health", timeout=60).json()["compiling"]:
                time.sleep(0.5)
            yield url
        finally:
            process.terminate()


def print_latency(name: str, milliseconds: Sequence[float]) -> None:
    median, p95 = np.percentile(milliseconds, [50, 95])
    print(f"{name}: median {median:.1f} ms, p95 {p95:.1f} ms, {len(milliseconds)} samples", flush=True)
