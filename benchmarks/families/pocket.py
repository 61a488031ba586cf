"""Pocket with a random checkpoint, which is written by pocket-tts's own modules."""

from pathlib import Path

from benchmarks.parity import random_checkpoint
from benchmarks.systems import PocketTts, SpeakFn
from tts.models.base import Model
from tts.models.registry import open_model


def random_model(folder: Path, tiny: bool) -> Model:
    subfolder, option = ("tiny", "--tiny") if tiny else ("random-pocket", "--end-bias=-1000")
    return open_model(str(random_checkpoint(folder / subfolder, option)))


def upstream(model: Model, device: str) -> SpeakFn:
    return PocketTts(model.name, quantize=False, device=device).speak
