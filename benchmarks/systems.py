"""The systems under test: their names in the results, and an adapter for each one that runs in a worker.

Each adapter imports its library only when it is created, so that a worker's start-up time and memory do not include the
other systems' libraries.
"""

import json
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

POCKET_EXACT, POCKET_FAST = "Pocket exact", "Pocket fast"
POCKET_TTS, POCKET_TTS_INT8, PTTS, PTTS_INT8 = "pocket-tts", "pocket-tts quantized", "ptts f32", "ptts q8_0"
MINI_EXACT, MINI_FAST, MINI_EAGER, PIPER = "mini exact", "mini fast", "mini eager", "Piper"
MINI_TEACHER = "en_US-ljspeech-medium"
PIPER_VOICES = (MINI_TEACHER, "en_US-john-medium", "en_GB-cori-high")
QWEN_TTS = "qwen-tts"

Chunks = Iterator[tuple[Any, int]]  # Each chunk's samples, as an array with a full scale of 1, and its sample rate.
SpeakFn = Callable[[str], Chunks]  # Takes a text, and yields each chunk as it arrives.


def ours_with(voice: str) -> str:
    return f"Shiftvoice, {voice}"


def piper_with(voice: str) -> str:
    return f"{PIPER}, {voice}"


def speech_chunks(synthesizer: Any, text: str) -> Chunks:
    """Yield each chunk of speech. Inserted pauses cost nothing to generate, so they are left out."""
    return ((chunk.samples, chunk.sample_rate) for chunk in synthesizer.stream(text, seed=0) if chunk.span)


class Shiftvoice:
    def __init__(self, model: str, precision: str) -> None:
        import tts

        self.synthesizer = tts.load(model, precision)

    def speak(self, text: str) -> Chunks:
        return speech_chunks(self.synthesizer, text)

    def warm_up(self) -> dict[str, Any]:
        """Wait for compilation. Return the execution path, the notices, and the bytes of weights that a step reads."""
        self.synthesizer.warm_up()
        tensors = self.synthesizer.runtime.engine.executor.step.tensors()
        weights = [t for name, t in tensors.items() if name.startswith("network.") and "embed_tokens" not in name]
        return {
            "path": self.synthesizer.path,
            "notices": self.synthesizer.notices,
            "weight_bytes": sum(weight.nbytes for weight in weights),
        }


class PocketTts:
    def __init__(self, model: str, quantize: bool, device: str = "cpu") -> None:
        from benchmarks.upstream.oracle import load_upstream, voice_state
        from tts.models.registry import open_model

        logging.getLogger("pocket_tts").setLevel(logging.ERROR)  # Random weights always trigger its length warning.
        self._upstream = load_upstream(model, quantize).to(device)
        self._voice = voice_state(self._upstream, model, open_model(model).default_voice)
        self._lock = threading.Lock()  # pocket-tts is not thread-safe.

    def speak(self, text: str) -> Chunks:
        with self._lock:
            for chunk in self._upstream.generate_audio_stream(self._voice, text):
                yield chunk.numpy(force=True), self._upstream.sample_rate


class Ptts:
    def __init__(self, folder: str, weights: str, threads: int) -> None:
        import ptts

        ptts.set_num_threads(threads)
        self._model, self._threads = ptts.TTS(folder, device="cpu", quant=weights, voice="long", lang="none"), threads

    def speak(self, text: str) -> Chunks:
        with self._model.stream(text, seed=0) as chunks:
            yield from ((chunk, self._model.sample_rate) for chunk in chunks)

    def warm_up(self) -> dict[str, Any]:
        return {"threads": self._threads}


class Piper:
    def __init__(self, voice: str = MINI_TEACHER) -> None:
        self._voice = load_piper(voice)

    def speak(self, text: str) -> Chunks:
        return ((chunk.audio_float_array, chunk.sample_rate) for chunk in self._voice.synthesize(text))


def piper_files(voice: str) -> tuple[Path, Path]:
    """Return the model and the configuration of a voice such as `en_GB-cori-high`."""
    from tts.models.hub import fetch
    from tts.models.piper.hub_index import VoiceName

    name = VoiceName.parse(voice)
    return fetch(name.file(".onnx")), fetch(name.file(".onnx.json"))


def load_piper(voice: str, threads: int = 0) -> Any:
    """Load a voice as `PiperVoice.load` does, but with a thread count. 0 lets onnxruntime choose, as Piper does."""
    import onnxruntime
    from piper import PiperConfig, PiperVoice

    model, config = piper_files(voice)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return PiperVoice(session, PiperConfig.from_dict(json.loads(config.read_bytes())))
