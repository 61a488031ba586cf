"""Qwen3-TTS 1.7B with preset voices, on random weights that run every segment to its length cap."""

from pathlib import Path

from benchmarks.qwen.checkpoints import random_checkpoint
from benchmarks.qwen.upstream import Case, Upstream
from benchmarks.systems import Chunks, SpeakFn
from tts.models.base import Model
from tts.models.qwen.prompt import frame_cap
from tts.models.registry import open_model


def random_model(folder: Path, tiny: bool) -> Model:
    subfolder, size = ("qwen", "0b6") if tiny else ("random-qwen", "1b7")  # The tiny 0.6B has the fewest layers.
    return open_model(str(random_checkpoint(folder / subfolder, "custom_voice", size, tiny)))


def upstream(model: Model, device: str) -> SpeakFn:
    process = Upstream(device)

    def speak(text: str) -> Chunks:
        frames, temperature = frame_cap(len(model.tokenize(text).tokens)), model.default_temperature
        case = Case(Path(model.name), text, model.default_voice, temperature=temperature, frames=frames)
        yield process.generate(case)["audio"], model.sample_rate

    return speak
