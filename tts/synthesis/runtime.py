"""A model at work in this process: its weights, the thread that steps them, and the tuner beside it."""

import torch
from torch import nn

from tts.backends.cpu.openmp import dismiss_helpers
from tts.engine.core import Engine
from tts.engine.drivers import ThreadedDriver
from tts.errors import InputError
from tts.models.protocols import EncodedVoice, Model
from tts.settings import Settings
from tts.tuning.builder import Target
from tts.tuning.tuner import Tuner

CPU_SIZES = (1, 2, 4, 8)  # past 8 rows a CPU gains no more, and a step would outlast its own audio
GPU_SIZES = (1, 4, 16, 32)
ZERO_GPU_SIZES = (1, 16)  # a call has one listener: a first sentence alone, then many together


def target_for(model: Model, settings: Settings, device: str) -> Target:
    usual = CPU_SIZES if device == "cpu" else ZERO_GPU_SIZES if settings.zero_gpu else GPU_SIZES
    sizes = tuple(sorted(set(settings.batch_sizes))) or usual
    return Target(model.name, settings.precision, device, sizes, torch.get_num_threads(), str(settings.cache_dir))


def open_engine(model: Model, network: nn.Module, target: Target) -> Engine:
    return Engine(model.open_batch(network, target.rows), target.rows, max(target.sizes), model.sample_rate)


class Runtime:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.target = target_for(model, settings, _choose_device(settings))
        network = self.target.load_network(model)
        self.default_voice: EncodedVoice = model.encode_preset(network, model.default_voice)
        self.engine = open_engine(model, network, self.target)
        dismiss_helpers()
        self.driver = ThreadedDriver(self.engine)
        self.tuner = Tuner(model, self.target, self.driver, self.default_voice, settings.compile)

    @property
    def network(self) -> nn.Module:
        return self.engine.batch.runner.step.network

    @property
    def path(self) -> str:
        return "compiled" if self.engine.batch.runner.compiled else "eager"

    def close(self) -> None:
        self.tuner.stop()
        self.driver.close()


def _choose_device(settings: Settings) -> str:
    if settings.zero_gpu:  # the GPU is there only inside a call; this process keeps the CPU's copy
        return "cpu"
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("TTS_DEVICE is cuda, but torch finds no GPU. Install a CUDA build of torch, or unset it.")
    return settings.device if settings.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
