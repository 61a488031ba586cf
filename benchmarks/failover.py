"""Test two replicas on a private Ray Serve cluster on loopback.

The script checks streaming, cancellation, backpressure and overload. It then kills one replica while clients are
sending requests, and counts the requests that fail.
"""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import httpx

from benchmarks.serving import free_port
from benchmarks.texts import long_text
from tts.settings import Settings
from tts.web.ray_serve import running_cluster

MAX_REQUESTS = 4  # Per replica.
LOAD_SECONDS = 12
CLIENT_TIMEOUT_SECONDS = 10  # The proxy disconnects a client that has read nothing for this long.


def request_speech(client: httpx.Client, text: str, **fields: Any) -> Any:
    return client.stream("POST", "/v1/audio/speech", json={"input": text, "response_format": "pcm"} | fields)


def total_metric(client: httpx.Client, name: str) -> float:
    """Return the sum of a metric over both replicas, which are told apart by the creation time of their counters.

    Call this only while the cluster is idle. Under load, every scrape may go to the same replica.
    """
    scrapes = [dict(line.rsplit(" ", 1) for line in client.get("/metrics").text.splitlines()) for _ in range(30)]
    first, second = {scrape["tts_audio_seconds_created"]: float(scrape[name]) for scrape in scrapes}.values()
    return first + second


def check_streaming(client: httpx.Client) -> None:
    started_at = time.perf_counter()
    with request_speech(client, long_text(5)) as response:
        times = [time.perf_counter() - started_at for _ in response.iter_raw()]
    print(f"Streaming: first audio after {1000 * times[0]:.0f} ms, last audio after {1000 * times[-1]:.0f} ms")

    with request_speech(client, long_text(500)) as response:
        next(response.iter_raw())
    time.sleep(1)
    print(f"Cancellation: {total_metric(client, 'tts_rows_in_use'):.0f} rows in use one second after a disconnect")

    before = total_metric(client, "tts_audio_seconds_total")
    with request_speech(client, "[pause 60s] " * 10, sample_rate=96_000):
        time.sleep(4)
    time.sleep(2 * CLIENT_TIMEOUT_SECONDS)
    generated = total_metric(client, "tts_audio_seconds_total") - before
    print(f"Backpressure: {generated:.0f} s of 600 s were generated for a client that reads nothing")

    with ExitStack() as stack:
        responses = [stack.enter_context(request_speech(client, long_text(500))) for _ in range(2 * MAX_REQUESTS + 2)]
        print(f"Overload: HTTP statuses {[response.status_code for response in responses]}")


def check_failover(client: httpx.Client, replica_pid: int) -> None:
    started_at = time.perf_counter()
    kill_at = started_at + LOAD_SECONDS / 3

    def run_client(_: int) -> list[tuple[float, bool]]:
        outcomes = []
        while (sent_at := time.perf_counter()) < started_at + LOAD_SECONDS:
            try:
                with request_speech(client, "Are you there?") as response:
                    outcomes.append((sent_at, response.status_code == 200 and len(response.read()) > 10_000))
            except httpx.TransportError:
                outcomes.append((sent_at, False))
        return outcomes

    with ThreadPoolExecutor(MAX_REQUESTS - 1) as pool:
        running = pool.map(run_client, range(MAX_REQUESTS - 1))
        time.sleep(kill_at - started_at)
        os.kill(replica_pid, signal.SIGKILL)
        outcomes = [outcome for each in running for outcome in each]
    for name, after in (("before", False), ("after", True)):
        results = [complete for sent_at, complete in outcomes if (sent_at > kill_at) == after]
        print(f"Requests sent {name} the kill: {sum(results)} completed, {len(results) - sum(results)} failed")


def main() -> None:
    os.environ.update(TTS_MODEL="mini", TTS_COMPILE="off", TTS_MAX_REQUESTS=str(MAX_REQUESTS), TTS_LOG_LEVEL="warning")
    os.environ["RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S"] = str(CLIENT_TIMEOUT_SECONDS)
    settings = Settings.from_env(host="127.0.0.1", port=free_port())
    with running_cluster(settings, replicas=2) as url, httpx.Client(base_url=url, timeout=60) as client:
        from ray import serve

        controller: Any = serve.context._get_global_client()
        details = controller.get_serve_details()
        replica_pid = details["applications"]["default"]["deployments"]["shiftvoice"]["replicas"][0]["pid"]
        check_streaming(client)
        time.sleep(1)
        check_failover(client, replica_pid)


if __name__ == "__main__":
    main()
