"""Pocket, with the random weights that pocket-tts's own modules write."""

from pathlib import Path

from benchmarks.contender import PocketTts, Speak
from benchmarks.parity import random_checkpoint
from tts.models.registry import open_model
from tts.models.segments import Model


def random_model(folder: Path, tiny: bool) -> Model:
    place, option = ("tiny", "--tiny") if tiny else ("random-pocket", "--end-bias=-1000")
    return open_model(str(random_checkpoint(folder / place, option)))


def upstream(model: Model, device: str) -> Speak:
    return PocketTts(model.name, quantize=False, device=device).speak
