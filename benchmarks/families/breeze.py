"""Breeze TTS 2, on random weights that run every segment to its length cap."""

from pathlib import Path

from benchmarks.breeze.checkpoints import random_checkpoint
from benchmarks.breeze.parity import BreezeUpstream
from benchmarks.porting.upstream import speak_function
from benchmarks.systems import SpeakFn
from tts.models.base import ANYONE, Model
from tts.models.codec_lm import sampling
from tts.models.registry import open_model


def random_model(folder: Path, tiny: bool) -> Model:
    model = open_model(str(random_checkpoint(folder / ("breeze-small" if tiny else "random-breeze"), tiny, tiny)))
    model.default_voice = ANYONE  # Weights that never stop cannot design a voice.
    return model


def upstream(model: Model, device: str) -> SpeakFn:
    return speak_function(BreezeUpstream(device), model, sampling.frame_cap)
