"""Qwen3-TTS 1.7B with preset voices, on random weights that run every segment to its length cap."""

from pathlib import Path

from benchmarks.porting.upstream import speak_function
from benchmarks.qwen.checkpoints import random_checkpoint
from benchmarks.qwen.upstream import QwenUpstream
from benchmarks.systems import SpeakFn
from tts.models.base import Model
from tts.models.codec_lm import sampling
from tts.models.registry import open_model


def random_model(folder: Path, tiny: bool) -> Model:
    subfolder, size = ("qwen", "0b6") if tiny else ("random-qwen", "1b7")  # The tiny 0.6B has the fewest layers.
    return open_model(str(random_checkpoint(folder / subfolder, "custom_voice", size, tiny)))


def upstream(model: Model, device: str) -> SpeakFn:
    return speak_function(QwenUpstream(device), model, sampling.frame_cap)
