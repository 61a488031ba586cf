"""A model at work in this process: its weights, the thread that steps them, and the tuner beside it."""

import torch
from torch import nn

from tts.backends.choice import choose_device, fall_back_to_cpu
from tts.backends.cpu.memory import give_back_memory
from tts.backends.cpu.threads import one_thread
from tts.compilation.target import Target
from tts.compilation.tuner import Tuner
from tts.engine.admission import Room, room_on, slow_room_on
from tts.engine.core import Engine
from tts.engine.drivers import ThreadedDriver
from tts.models.abilities import cost_of
from tts.models.protocols import EncodedVoice, Model
from tts.settings import Settings


def open_engine(model: Model, network: nn.Module, target: Target, room: Room | None = None) -> Engine:
    batch = model.open_batch(network, target.rows)
    return Engine(batch, target.backend, room or Room(), target.rows, max(target.sizes), model.sample_rate)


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
        give_back_memory()
        self.driver = ThreadedDriver(self.engine)
        if tune:
            self.tuner.install_built(self.driver)

    def _load(self, model: Model, settings: Settings, tune: bool, device: str) -> None:
        target = Target.of(model, settings, device)
        with one_thread():
            stored = target.load_network(model)
            self.target = target = target.within_memory(model, stored)
            self.tuner = Tuner(model, target, settings.compile)
            tuned = self.tuner.tuned_layers(stored) if tune else None
            network = target.backend.plain_layers(stored) if tuned is None else tuned
            self.default_voice: EncodedVoice = model.encode_preset(network, model.default_voice)
            room = room_on if target.device != "cpu" or cost_of(model).suits_cpu else slow_room_on
            self.engine = open_engine(model, network, target, room(target.device))
        self.engine.runner.tuned = tuned is not None

    @property
    def network(self) -> nn.Module:
        return self.engine.runner.network

    @property
    def path(self) -> str:
        return "compiled" if self.engine.runner.sizes else "eager"

    def close(self) -> None:
        self.tuner.stop()
        self.driver.close()
