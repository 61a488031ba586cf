"""Two replicas on a private Ray cluster: streaming, cancel and back-pressure, and then one is killed under load."""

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

MAX_REQUESTS = 4  # for each replica
LOAD_SECONDS = 12
STALL_SECONDS = 10  # after which the proxy gives up on a reader


def speech(client: httpx.Client, text: str, **fields: Any) -> Any:
    return client.stream("POST", "/v1/audio/speech", json={"input": text, "response_format": "pcm"} | fields)


def metric(client: httpx.Client, name: str) -> float:
    """The sum over both replicas, each known by when its counters began. Ask when idle, or only one may answer."""
    answers = [dict(line.rsplit(" ", 1) for line in client.get("/metrics").text.splitlines()) for _ in range(30)]
    first, second = {answer["tts_audio_seconds_created"]: float(answer[name]) for answer in answers}.values()
    return first + second


def show_streaming(client: httpx.Client) -> None:
    began = time.perf_counter()
    with speech(client, long_text(5)) as reply:
        times = [time.perf_counter() - began for _ in reply.iter_raw()]
    print(f"Streaming: first audio after {1000 * times[0]:.0f} ms, last after {1000 * times[-1]:.0f} ms")

    with speech(client, long_text(500)) as reply:
        next(reply.iter_raw())
    time.sleep(1)
    print(f"Cancel: {metric(client, 'tts_rows_in_use'):.0f} rows in use a second after a hang-up")

    before = metric(client, "tts_audio_seconds_total")
    with speech(client, "[pause 60s] " * 10, sample_rate=96_000):
        time.sleep(4)
    time.sleep(2 * STALL_SECONDS)
    print(f"A reader who takes nothing: {metric(client, 'tts_audio_seconds_total') - before:.0f} s made of 600 s")

    with ExitStack() as held:
        replies = [held.enter_context(speech(client, long_text(500))) for _ in range(2 * MAX_REQUESTS + 2)]
        print(f"Overload: statuses {[reply.status_code for reply in replies]}")


def show_failover(client: httpx.Client, victim: int) -> None:
    began = time.perf_counter()
    kill_at = began + LOAD_SECONDS / 3

    def keep_asking(_: int) -> list[tuple[float, bool]]:
        outcomes = []
        while (asked := time.perf_counter()) < began + LOAD_SECONDS:
            try:
                with speech(client, "Are you there?") as reply:
                    outcomes.append((asked, reply.status_code == 200 and len(reply.read()) > 10_000))
            except httpx.TransportError:
                outcomes.append((asked, False))
        return outcomes

    with ThreadPoolExecutor(MAX_REQUESTS - 1) as pool:
        running = pool.map(keep_asking, range(MAX_REQUESTS - 1))
        time.sleep(kill_at - began)
        os.kill(victim, signal.SIGKILL)
        outcomes = [outcome for each in running for outcome in each]
    for name, after in (("before", False), ("after", True)):
        results = [whole for asked, whole in outcomes if (asked > kill_at) == after]
        print(f"Requests begun {name} the kill: {sum(results)} whole, {len(results) - sum(results)} failed")


def main() -> None:
    os.environ.update(TTS_MODEL="mini", TTS_COMPILE="off", TTS_MAX_REQUESTS=str(MAX_REQUESTS), TTS_LOG_LEVEL="warning")
    os.environ["RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S"] = str(STALL_SECONDS)
    settings = Settings.from_env(host="127.0.0.1", port=free_port())
    with running_cluster(settings, replicas=2) as url, httpx.Client(base_url=url, timeout=60) as client:
        from ray import serve

        controller: Any = serve.context._get_global_client()
        details = controller.get_serve_details()
        victim = details["applications"]["default"]["deployments"]["shiftvoice"]["replicas"][0]["pid"]
        show_streaming(client)
        time.sleep(1)
        show_failover(client, victim)


if __name__ == "__main__":
    main()
