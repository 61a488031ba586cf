"""One system under test, in its own process. It takes trials as JSON lines, and tells what each listener got."""

import json
import logging
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.texts import TWENTY_WORDS

SpeakFn = Callable[[str], Iterator[float]]  # the seconds of audio in each chunk, as it comes


class Shiftvoice:
    def __init__(self, model: str, precision: str) -> None:
        import tts

        self.synthesizer = tts.load(model, precision)

    def speak(self, text: str) -> Iterator[float]:
        return (chunk.seconds for chunk in self.synthesizer.stream(text, seed=0) if chunk.span)  # pauses cost nothing

    def warm_up(self) -> dict[str, Any]:
        self.synthesizer.warm_up()
        tensors = self.synthesizer.runtime.network.state_dict()
        used = [t for name, t in tensors.items() if not name.startswith("encoder.") and "embed_tokens" not in name]
        return {
            "path": self.synthesizer.path,
            "notices": self.synthesizer.notices,
            "weight_bytes": sum(t.nbytes for t in used),
        }


class PocketTts:
    def __init__(self, model: str, quantize: bool, device: str = "cpu") -> None:
        from benchmarks.upstream.oracle import load_upstream, voice_state
        from tts.models.registry import open_model

        logging.getLogger("pocket_tts").setLevel(logging.ERROR)  # random weights always reach the length cap
        self._upstream = load_upstream(model, quantize).to(device)
        self._voice = voice_state(self._upstream, model, open_model(model).default_voice)
        self._lock = threading.Lock()  # it is not thread-safe

    def speak(self, text: str) -> Iterator[float]:
        with self._lock:
            for chunk in self._upstream.generate_audio_stream(self._voice, text):
                yield len(chunk) / self._upstream.sample_rate


class Ptts:
    def __init__(self, folder: str, weights: str, threads: int) -> None:
        import ptts

        ptts.set_num_threads(threads)
        self._model, self._threads = ptts.TTS(folder, device="cpu", quant=weights, voice="long", lang="none"), threads

    def speak(self, text: str) -> Iterator[float]:
        with self._model.stream(text, seed=0) as chunks:
            yield from (len(chunk) / self._model.sample_rate for chunk in chunks)

    def warm_up(self) -> dict[str, Any]:
        return {"threads": self._threads}


class Piper:
    def __init__(self) -> None:
        from benchmarks.piper_peer import load_piper

        self._voice = load_piper("ljspeech")

    def speak(self, text: str) -> Iterator[float]:
        return (len(chunk.audio_float_array) / chunk.sample_rate for chunk in self._voice.synthesize(text))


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
