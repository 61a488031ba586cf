"""VoxCPM2, on random weights that run every segment to its length cap."""

from pathlib import Path

from benchmarks.porting.upstream import speak_function
from benchmarks.systems import SpeakFn
from benchmarks.voxcpm.checkpoints import random_checkpoint
from benchmarks.voxcpm.parity import VoxCpmUpstream
from tts.models.base import ANYONE, Model
from tts.models.registry import open_model
from tts.models.voxcpm import prompt


def random_model(folder: Path, tiny: bool) -> Model:
    model = open_model(str(random_checkpoint(folder / ("voxcpm-small" if tiny else "random-voxcpm"), tiny, tiny)))
    model.default_voice = ANYONE  # Weights that never stop cannot design a voice.
    return model


def upstream(model: Model, device: str) -> SpeakFn:
    return speak_function(VoxCpmUpstream(device), model, prompt.patch_cap)
