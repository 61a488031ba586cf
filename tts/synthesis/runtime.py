"""A model at work in this process: its weights, the thread that steps them, and the tuner beside it."""

import torch
from torch import nn

from tts.backends.choice import choose_device, fall_back_to_cpu
from tts.backends.cpu.memory import release_free_memory
from tts.backends.cpu.threads import one_thread
from tts.compilation.config import BuildConfig
from tts.compilation.tuner import Tuner
from tts.engine.admission import AdmissionController, room_on, slow_room_on
from tts.engine.core import Engine
from tts.engine.drivers import ThreadedDriver
from tts.models.abilities import cost_of
from tts.models.segments import EncodedVoice, Model
from tts.settings import Settings


def open_engine(
    model: Model, network: nn.Module, config: BuildConfig, room: AdmissionController | None = None
) -> Engine:
    batch = model.create_runner(network, config.rows)
    return Engine(
        batch, config.backend, room or AdmissionController(), config.rows, max(config.sizes), model.sample_rate
    )


class Runtime:
    def __init__(self, model: Model, settings: Settings, tune: bool) -> None:
        """With `tune`, it starts on the tuned layers, and on the compiled step if an earlier start built that."""
        choice = choose_device(settings)
        if choice.device == "cuda":
            try:
                self._load(model, settings, tune, "cuda")
            except torch.OutOfMemoryError as error:
                choice = fall_back_to_cpu(settings, error)
        if choice.device == "cpu":
            self._load(model, settings, tune, "cpu")
        if choice.notice:
            torch.cuda.empty_cache()  # Return whatever part of the model did fit.
            self.tuner.report(choice.notice)
        release_free_memory()
        self.driver = ThreadedDriver(self.engine)
        if tune:
            self.tuner.install_built(self.driver)

    def _load(self, model: Model, settings: Settings, tune: bool, device: str) -> None:
        config = BuildConfig.of(model, settings, device)
        with one_thread():
            stored = config.load_network(model)
            self.config = config = config.within_memory(model, stored)
            self.tuner = Tuner(model, config, settings.compile)
            optimized = self.tuner.optimized_layers(stored) if tune else None
            network = config.backend.eager_layers(stored) if optimized is None else optimized
            self.default_voice: EncodedVoice = model.encode_preset(network, model.default_voice)
            room = room_on if config.device != "cpu" or cost_of(model).suits_cpu else slow_room_on
            self.engine = open_engine(model, network, config, room(config.device))
        self.engine.runner.optimized = optimized is not None

    @property
    def network(self) -> nn.Module:
        return self.engine.runner.network

    @property
    def path(self) -> str:
        return "compiled" if self.engine.runner.sizes else "eager"

    def close(self) -> None:
        self.tuner.stop()
        self.driver.close()
