"""Many clients against one server on loopback, with hang-ups, slow readers and bad input mixed in."""

import argparse
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np

from benchmarks.serving import tuned_server
from benchmarks.texts import SENTENCES, long_text

KINDS = {"good": 75, "slow reader": 5, "hang-up": 10, "bad input": 10}
BAD: list[dict[str, Any]] = [{"input": " "}, {"voice": "nobody"}, {"speed": 99}, {"input": "[pause 99s]"}, {"input": 7}]
TEXTS = [" ".join(sentence.split()[:4]) for sentence in SENTENCES[:40]]
MOST_GROWTH = 1.05  # of memory, over the last three quarters of the run


class Soak:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._alone = {text: client.post("/v1/audio/speech", json=_body(text)).content for text in TEXTS}

    def request(self, number: int) -> tuple[str, bool]:
        """Its kind, and whether it got what it should."""
        rng = random.Random(number)
        (kind,), text = rng.choices(list(KINDS), list(KINDS.values())), rng.choice(TEXTS)
        body = _body(long_text(30) if kind == "hang-up" else text) | (rng.choice(BAD) if kind == "bad input" else {})
        with self._client.stream("POST", "/v1/audio/speech", json=body) as reply:
            if kind == "bad input":
                return kind, reply.status_code == 400
            data = b""
            for part in reply.iter_raw(8192):
                data += part
                if kind == "hang-up":
                    return kind, reply.status_code == 200
                time.sleep(0.3 * (kind == "slow reader"))
        got, expected = (np.frombuffer(each, "<i2").astype(int) for each in (data, self._alone[text]))
        return kind, len(got) == len(expected) and bool(np.abs(got - expected).max() <= 8)

    def megabytes(self) -> float:
        return (
            float(self._client.get("/metrics").text.partition("\nprocess_resident_memory_bytes ")[2].split()[0]) / 1e6
        )


def _body(text: str) -> dict[str, Any]:
    return {"input": text, "seed": 0, "response_format": "pcm"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mini")
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=32)
    args = parser.parse_args()
    with tuned_server(args.model) as url, httpx.Client(base_url=url, timeout=300) as client:
        soak, outcomes, memory, began = Soak(client), Counter[tuple[str, bool]](), [], time.perf_counter()
        with ThreadPoolExecutor(args.clients) as pool:
            for done, outcome in enumerate(pool.map(soak.request, range(args.requests)), 1):
                outcomes[outcome] += 1
                if done % (args.requests // 8) == 0:
                    memory.append(round(soak.megabytes()))
        time.sleep(1)
        health = client.get("/health").json()

    held = {key: health[key] for key in ("requests", "rows_in_use", "pages_in_use")}
    print(f"{args.requests} requests from {args.clients} clients in {time.perf_counter() - began:.0f} s")
    for kind in KINDS:
        print(f"{kind}: {outcomes[kind, True]} right, {outcomes[kind, False]} wrong")
    print(f"Still held: {held}\nMB after each eighth: {memory}")
    if any(not right for _, right in outcomes) or any(held.values()) or memory[-1] > MOST_GROWTH * memory[1]:
        raise SystemExit("FAILED")


if __name__ == "__main__":
    main()
