"""A conversation on one socket: what it adds to the first audio, how soon a cancel acts, and what turns leave."""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

import httpx
import numpy as np
from websockets.sync.client import ClientConnection, connect

import tts
from benchmarks.latency import REST_SECONDS, show
from benchmarks.machine import describe_machine
from benchmarks.serving import resident_megabytes, tuned_server
from benchmarks.texts import long_text

OPENING, LAST_TOKEN = "After the ferry had", " left, "
SHORT = "Yes, it is."
MOST_ADDED_MS = 10
MOST_STEPS = 2
MOST_GROWTH = 1.02  # from the first quarter on, by when the socket holds all the finished turns that it keeps


class Agent:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket, self.turn = socket, 0
        self.last_audio_at = 0.0

    def send(self, kind: str, **fields: Any) -> None:
        self._socket.send(json.dumps({"type": kind, "turn": self.turn, **fields}))

    def begin(self, text: str) -> None:
        self.turn += 1
        self.send("start", seed=0)
        self.send("text", text=text)

    def until(self, kind: str) -> None:
        while True:
            message = self._socket.recv(120)
            if isinstance(message, bytes):
                got, self.last_audio_at = "audio", time.perf_counter()
            elif (got := json.loads(message)["type"]) == "error":
                raise RuntimeError(message)
            if got == kind:
                return

    def cancel(self) -> None:
        self.send("cancel")
        self.until("cancelled")


def first_audio(agent: Agent, synthesizer: tts.Synthesizer, rounds: int) -> bool:
    direct, served, wrote = [], [], []

    def tokens() -> Iterator[str]:
        yield OPENING
        time.sleep(REST_SECONDS)
        wrote.append(time.perf_counter())
        yield LAST_TOKEN

    for _ in range(rounds):
        with synthesizer.stream(tokens(), seed=0) as speech:
            next(speech)
            direct.append(1000 * (time.perf_counter() - wrote[-1]))
        agent.begin(OPENING)
        time.sleep(REST_SECONDS)
        began = time.perf_counter()
        agent.send("text", text=LAST_TOKEN)
        agent.until("audio")
        served.append(1000 * (agent.last_audio_at - began))
        agent.cancel()
    show("From a clause's last token to its first audio, in Python", direct)
    show("The same on the socket", served)
    print(f"The socket adds {(added := np.median(served) - np.median(direct)):.1f} ms")
    return bool(added <= MOST_ADDED_MS)


def cancels(agent: Agent, http: httpx.Client, rounds: int) -> bool:
    def steps() -> int:
        return http.get("/health").json()["steps"]

    text, late, answered, step_times = long_text(100), [], [], []
    for index in range(rounds):
        before, asked = steps(), time.perf_counter()
        agent.begin(text)
        for _ in range(1 + index % 10):
            agent.until("audio")
        began = time.perf_counter()
        agent.cancel()
        ended = time.perf_counter()
        late.append(1000 * max(0.0, agent.last_audio_at - began))
        answered.append(1000 * (ended - began))
        step_times.append(1000 * (ended - asked) / (steps() - before))
    show("From a cancel to the last audio", late)
    show("From a cancel to its answer", answered)
    show("A step meanwhile", step_times)
    return bool(np.percentile(late, 95) <= MOST_STEPS * np.median(step_times))


def many_turns(agent: Agent, http: httpx.Client, turns: int) -> bool:
    memory = []
    for index in range(1, turns + 1):
        agent.begin(SHORT if index % 3 else f"{SHORT} And there is more to")
        if index % 3:
            agent.send("end")
            agent.until("done")
        else:
            if index % 2:
                agent.until("audio")
            agent.cancel()
        if index % (turns // 4) == 0:
            memory.append(round(resident_megabytes(http), 1))
    time.sleep(1)
    health = http.get("/health").json()
    held = {key: health[key] for key in ("requests", "rows_in_use", "pages_in_use")}
    print(f"After {turns} turns, a third of them cancelled: {held}\nMB after each quarter: {memory}")
    return not any(held.values()) and memory[-1] <= MOST_GROWTH * memory[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mini")
    parser.add_argument("--rounds", type=int, default=30, help="of each timing; 0 for none")
    parser.add_argument("--turns", type=int, default=1000, help="0 for none")
    args = parser.parse_args()
    print(describe_machine())
    with (
        tuned_server(args.model) as url,
        tts.load(args.model) as synthesizer,
        httpx.Client(base_url=url, timeout=60) as http,
    ):
        synthesizer.warm_up()
        with connect(url.replace("http", "ws") + "/v1/audio/speech/stream") as socket:
            agent, met = Agent(socket), []
            if args.rounds:
                met += [first_audio(agent, synthesizer, args.rounds), cancels(agent, http, args.rounds)]
            if args.turns:
                met.append(many_turns(agent, http, args.turns))
    if not all(met):
        raise SystemExit("FAILED")


if __name__ == "__main__":
    main()
