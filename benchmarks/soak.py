"""Run a soak test with many concurrent clients against one server on loopback.

The clients use every route, and mix in disconnects, slow reads and invalid input. The test fails if a response is
wrong, if a request, batch row or cache page is still in use at the end, or if the server's memory keeps growing.
"""

import argparse
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np
from websockets.sync.client import connect

from benchmarks.serving import optimized_server, resident_megabytes, resources_in_use, speech_body
from benchmarks.texts import SENTENCES, long_text

# The relative frequency of each kind of request.
HTTP_WEIGHTS = {"normal": 25, "slow reader": 5, "disconnect": 5, "bad input": 5}
WEBSOCKET_WEIGHTS = {"text socket": 10, "realtime": 10}
GRADIO_WEIGHTS = {"speak": 10, "stream": 10, "page": 10, "read_document": 5, "clone": 5}
REQUEST_WEIGHTS = HTTP_WEIGHTS | WEBSOCKET_WEIGHTS | GRADIO_WEIGHTS
BAD_INPUTS: list[dict[str, Any]] = [
    {"input": " "},
    {"voice": "nobody"},
    {"speed": 99},
    {"input": "[pause 99s]"},
    {"input": 7},
]
TEXTS = [" ".join(sentence.split()[:4]) for sentence in SENTENCES[:40]]
MAX_MEMORY_RATIO = 1.05  # The memory at the end, relative to the memory after the first quarter.


class SoakClient:
    """Sends requests and checks the responses. The expected audio is generated first, one request at a time."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._expected_audio = {text: client.post("/v1/audio/speech", json=speech_body(text)).content for text in TEXTS}

    def request(self, number: int) -> tuple[str, bool]:
        """Send a random request, seeded by `number`. Return its kind and whether the response was correct."""
        rng = random.Random(number)
        (kind,), text = rng.choices(list(REQUEST_WEIGHTS), list(REQUEST_WEIGHTS.values())), rng.choice(TEXTS)
        if kind in GRADIO_WEIGHTS:
            return kind, self._gradio(kind, text, number)
        return kind, self._websocket(kind, text) if kind in WEBSOCKET_WEIGHTS else self._http(kind, text, rng)

    def _http(self, kind: str, text: str, rng: random.Random) -> bool:
        body = speech_body(long_text(30) if kind == "disconnect" else text) | (
            rng.choice(BAD_INPUTS) if kind == "bad input" else {}
        )
        with self._client.stream("POST", "/v1/audio/speech", json=body) as response:
            if kind == "bad input":
                return response.status_code == 400
            data = b""
            for part in response.iter_raw(8192):
                data += part
                if kind == "disconnect":
                    return response.status_code == 200
                time.sleep(0.3 * (kind == "slow reader"))
        return self._matches_expected(data, text)

    def _websocket(self, kind: str, text: str) -> bool:
        url = str(self._client.base_url).replace("http", "ws")
        if kind == "realtime":
            with connect(f"{url}/v1/realtime") as socket:
                socket.send(
                    json.dumps({"type": "response.create", "response": {"input": [{"content": [{"text": text}]}]}})
                )
                return '"completed"' in next(str(event) for event in socket if '"response.done"' in str(event))
        with connect(f"{url}/v1/audio/speech/stream") as socket:
            for event in ({"type": "text", "text": text}, {"type": "end"}):
                socket.send(json.dumps(event))
            return json.loads(list(socket)[-1])["type"] == "done"

    def _gradio(self, kind: str, text: str, number: int) -> bool:
        """Send a request as a new visitor. The clone request gives no consent, so the server must refuse it."""
        if kind == "page":
            body = {"request": {"text": text}, "first": 0, "last": len(text)}
            spoken = self._client.post("/gradio_api/page/speak", json=body).text
            as_mp3: dict[str, Any] = {"format": "mp3", "source_rate": 24_000}
            saved = self._client.post("/gradio_api/page/encode", params=as_mp3, content=bytes(96_000))
            return '"done"' in spoken and saved.is_success
        value: Any = text
        if kind in ("read_document", "clone"):
            (path,) = self._client.post("/gradio_api/upload", files={"files": (f"{number}.txt", text.encode())}).json()
            value = {"path": path, "meta": {"_type": "gradio.FileData"}}
        event = self._client.post(f"/gradio_api/call/{kind}", json={"data": [value]}).json()["event_id"]
        wanted = "consent" if kind == "clone" else "event: complete"
        return wanted in self._client.get(f"/gradio_api/call/{kind}/{event}").text

    def _matches_expected(self, data: bytes, text: str) -> bool:
        actual, expected = (np.frombuffer(each, "<i2").astype(int) for each in (data, self._expected_audio[text]))
        return len(actual) == len(expected) and bool(np.abs(actual - expected).max() <= 8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mini")
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=32)
    args = parser.parse_args()
    with optimized_server(args.model) as url, httpx.Client(base_url=url, timeout=300) as client:
        soak, outcomes, memory, started_at = SoakClient(client), Counter[tuple[str, bool]](), [], time.perf_counter()
        with ThreadPoolExecutor(args.clients) as pool:
            for done, outcome in enumerate(pool.map(soak.request, range(args.requests)), 1):
                outcomes[outcome] += 1
                if done % (args.requests // 8) == 0:
                    memory.append(round(resident_megabytes(client)))
        held = resources_in_use(client)

    print(f"{args.requests} requests from {args.clients} clients in {time.perf_counter() - started_at:.0f} s")
    for kind in REQUEST_WEIGHTS:
        print(f"{kind}: {outcomes[kind, True]} passed, {outcomes[kind, False]} failed")
    print(f"Still in use: {held}\nMemory after each eighth of the run, in MB: {memory}")
    if any(not passed for _, passed in outcomes) or any(held.values()) or memory[-1] > MAX_MEMORY_RATIO * memory[1]:
        raise SystemExit("FAILED: a response was wrong, a resource leaked, or the memory grew too much.")


if __name__ == "__main__":
    main()
