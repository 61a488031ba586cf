"""The systems under test: their names in the results, and an adapter for each one that runs in a worker.

Each adapter imports its library only when it is created, so that a worker's start-up time and memory do not include the
other systems' libraries.
"""

import json
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

POCKET_EXACT, POCKET_FAST = "Pocket exact", "Pocket fast"
POCKET_TTS, POCKET_TTS_INT8, PTTS, PTTS_INT8 = "pocket-tts", "pocket-tts quantized", "ptts f32", "ptts q8_0"
POCKET_7M, POCKET_TTS_7M = "Pocket 7M exact", "pocket-tts 7M"
MINI_EXACT, MINI_FAST, MINI_EAGER, PIPER = "mini exact", "mini fast", "mini eager", "Piper"
QWEN_TTS = "qwen-tts"

SpeakFn = Callable[[str], Iterator[float]]  # Takes a text, and yields each chunk's duration in seconds as it arrives.


def speech_durations(synthesizer: Any, text: str) -> Iterator[float]:
    """Yield the duration of each chunk of speech. Inserted pauses cost nothing to generate, so they are left out."""
    return (chunk.seconds for chunk in synthesizer.stream(text, seed=0) if chunk.span)


class Shiftvoice:
    def __init__(self, model: str, precision: str) -> None:
        import tts

        self.synthesizer = tts.load(model, precision)

    def speak(self, text: str) -> Iterator[float]:
        return speech_durations(self.synthesizer, text)

    def warm_up(self) -> dict[str, Any]:
        """Wait for compilation. Return the execution path, the notices, and the bytes of weights read per frame."""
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

        logging.getLogger("pocket_tts").setLevel(logging.ERROR)  # Random weights always trigger its length warning.
        self._upstream = load_upstream(model, quantize).to(device)
        self._voice = voice_state(self._upstream, model, open_model(model).default_voice)
        self._lock = threading.Lock()  # pocket-tts is not thread-safe.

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
        self._voice = load_piper("ljspeech")

    def speak(self, text: str) -> Iterator[float]:
        return (len(chunk.audio_float_array) / chunk.sample_rate for chunk in self._voice.synthesize(text))


def load_piper(voice: str, threads: int = 0) -> Any:
    """Load a voice as `PiperVoice.load` does, but with a thread count. 0 lets onnxruntime choose, as Piper does."""
    import onnxruntime
    from piper import PiperConfig, PiperVoice

    from tts.models.hub import HubFile, fetch
    from tts.models.mini.config import PIPER_VOICES

    file = PIPER_VOICES[voice]
    config = json.loads(fetch(HubFile(file.repo, f"{file.path}.json", file.revision)).read_bytes())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(fetch(file), options, providers=["CPUExecutionProvider"])
    return PiperVoice(session, PiperConfig.from_dict(config))
