"""Measure a multi-turn conversation on one WebSocket, as a voice agent would hold it.

The script measures how much the socket adds to the time to first audio, and how soon audio stops after a cancellation.
It then runs many turns, and checks that the server leaks no request, batch row, cache page or memory.

It fails if the socket adds more than 10 ms, if audio continues for more than two steps after a cancellation, if
anything leaks, or if the memory grows by more than 2% after the first quarter of the turns.
"""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

import httpx
import numpy as np
from websockets.sync.client import ClientConnection, connect

import tts
from benchmarks.machine import describe_machine
from benchmarks.serving import IDLE_SECONDS, optimized_server, print_latency, resident_megabytes, resources_in_use
from benchmarks.texts import long_text

OPENING, LAST_TOKEN = "After the ferry had", " left, "
SHORT_TEXT = "Yes, it is."
MAX_SOCKET_OVERHEAD_MS = 10
MAX_STEPS_AFTER_CANCEL = 2
# The memory at the end, relative to the memory after the first quarter. By then the socket's limited history of
# finished turns is full.
MAX_MEMORY_RATIO = 1.02


class Agent:
    """A client of the streaming text WebSocket, with one turn at a time."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self.turn = socket, 0
        self.last_audio_at = 0.0

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.send(json.dumps({"type": kind, "turn": self.turn, **fields}))

    def start_turn(self, text: str) -> None:
        self.turn += 1
        self.send("start", seed=0)
        self.send("text", text=text)

    def wait_for(self, kind: str) -> None:
        """Read messages until one of this type arrives. A binary message has the type "audio"."""
        while True:
            message = self._socket.recv(120)
            if isinstance(message, bytes):
                received, self.last_audio_at = "audio", time.perf_counter()
            elif (received := json.loads(message)["type"]) == "error":
                raise RuntimeError(message)
            if received == kind:
                return

    def cancel(self) -> None:
        self.send("cancel")
        self.wait_for("cancelled")


def check_first_audio(agent: Agent, synthesizer: tts.Synthesizer, rounds: int) -> bool:
    direct, served, last_token_times = [], [], []

    def tokens() -> Iterator[str]:
        yield OPENING
        time.sleep(IDLE_SECONDS)
        last_token_times.append(time.perf_counter())
        yield LAST_TOKEN

    for _ in range(rounds):
        with synthesizer.stream(tokens(), seed=0) as speech:
            next(speech)
            direct.append(1000 * (time.perf_counter() - last_token_times[-1]))
        agent.start_turn(OPENING)
        time.sleep(IDLE_SECONDS)
        started_at = time.perf_counter()
        agent.send("text", text=LAST_TOKEN)
        agent.wait_for("audio")
        served.append(1000 * (agent.last_audio_at - started_at))
        agent.cancel()
    print_latency("From a clause's last token to its first audio, in Python", direct)
    print_latency("From a clause's last token to its first audio, on the socket", served)
    print(f"The socket adds {(overhead := np.median(served) - np.median(direct)):.1f} ms")
    return bool(overhead <= MAX_SOCKET_OVERHEAD_MS)


def check_cancellation(agent: Agent, http: httpx.Client, rounds: int) -> bool:
    def steps() -> int:
        return http.get("/health").json()["steps"]

    text, last_audio_ms, acknowledgement_ms, step_times = long_text(100), [], [], []
    for index in range(rounds):
        before, requested_at = steps(), time.perf_counter()
        agent.start_turn(text)
        for _ in range(1 + index % 10):
            agent.wait_for("audio")
        started_at = time.perf_counter()
        agent.cancel()
        ended = time.perf_counter()
        last_audio_ms.append(1000 * max(0.0, agent.last_audio_at - started_at))
        acknowledgement_ms.append(1000 * (ended - started_at))
        step_times.append(1000 * (ended - requested_at) / (steps() - before))
    print_latency("From a cancellation to the last audio", last_audio_ms)
    print_latency("From a cancellation to its acknowledgement", acknowledgement_ms)
    print_latency("Time per engine step in those turns", step_times)
    return bool(np.percentile(last_audio_ms, 95) <= MAX_STEPS_AFTER_CANCEL * np.median(step_times))


def check_leaks(agent: Agent, http: httpx.Client, turns: int) -> bool:
    memory = []
    for index in range(1, turns + 1):
        agent.start_turn(SHORT_TEXT if index % 3 else f"{SHORT_TEXT} And there is more to")
        if index % 3:
            agent.send("end")
            agent.wait_for("done")
        else:
            if index % 2:
                agent.wait_for("audio")
            agent.cancel()
        if index % (turns // 4) == 0:
            memory.append(round(resident_megabytes(http), 1))
    held = resources_in_use(http)
    print(f"Still in use after {turns} turns, a third of them cancelled: {held}")
    print(f"Memory after each quarter of the turns, in MB: {memory}")
    return not any(held.values()) and memory[-1] <= MAX_MEMORY_RATIO * memory[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mini")
    parser.add_argument("--rounds", type=int, default=30, help="repetitions of each timing; 0 skips the timings")
    parser.add_argument("--turns", type=int, default=1000, help="turns in the leak check; 0 skips it")
    args = parser.parse_args()
    print(describe_machine())
    with (
        optimized_server(args.model) as url,
        tts.load(args.model) as synthesizer,
        httpx.Client(base_url=url, timeout=60) as http,
    ):
        synthesizer.warm_up()
        with connect(url.replace("http", "ws") + "/v1/audio/speech/stream") as socket:
            agent, passed = Agent(socket), []
            if args.rounds:
                passed += [
                    check_first_audio(agent, synthesizer, args.rounds),
                    check_cancellation(agent, http, args.rounds),
                ]
            if args.turns:
                passed.append(check_leaks(agent, http, args.turns))
    if not all(passed):
        raise SystemExit("FAILED: the socket overhead, the cancellation delay or the leak check exceeded its limit.")


if __name__ == "__main__":
    main()
