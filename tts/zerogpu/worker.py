"""What runs inside a ZeroGPU call. The worker is a fork, so nothing that it changes reaches the parent."""

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace

from torch import nn

from tts.engine.drivers import InlineDriver
from tts.engine.job import Job
from tts.models.protocols import Model, Piece, Segment
from tts.models.registry import open_model
from tts.models.step import device_of
from tts.settings import Settings
from tts.synthesis.runtime import open_engine
from tts.tuning.selfcheck import SelfCheck
from tts.tuning.stages import build_package, install_packages, unbuilt_sizes
from tts.tuning.target import Target

SIZES = (1, 16)  # a call has one listener: a first sentence alone, then many together

# Seconds of GPU time. They are generous guesses for the eager step, and have not been measured on a GPU.
START_SECONDS = 4.0  # a fresh worker starts CUDA and copies the weights in
ALONE_COST = 0.25  # for a second of speech in a row of its own
BATCHED_COST = 0.08
MOST_SECONDS = 80  # `spaces` may ask for half as much again, and an anonymous visitor has 120 a day
LOAD_SECONDS = 10  # for a model that was not there at launch, which each fresh worker must read
BUILD_SECONDS = 300


@dataclass(frozen=True)
class Order:
    """One call's work: segments to speak, or a batch size to compile and check."""

    model: str
    segments: tuple[Segment, ...] = ()
    speed: float = 1.0
    compiled: tuple[int, ...] = ()  # the sizes whose packages have passed their check
    build: int | None = None
    at_hand: bool = True  # whether the model's weights were there at launch

    @property
    def seconds(self) -> int:
        if self.build:
            return BUILD_SECONDS
        lengths = [segment.prompt.expected_seconds for segment in self.segments]
        return gpu_seconds(max(lengths, default=0.0), sum(lengths), self.at_hand)


def gpu_seconds(longest: float, total: float, at_hand: bool) -> int:
    """The duration to ask for, given the seconds of speech in the longest segment and in all."""
    return math.ceil(
        START_SECONDS + (0 if at_hand else LOAD_SECONDS) + ALONE_COST * longest + BATCHED_COST * (total - longest)
    )


class GpuWorker:
    def __init__(self, settings: Settings, model: Model) -> None:
        """Make this on the main thread, before launch: only there does `spaces` take weights into its care."""
        self._settings = replace(settings, batch_sizes=settings.batch_sizes or SIZES)
        self._networks = {model.name: self._target(model).load_network(model)}
        self._drivers: dict[str, InlineDriver] = {}

    def has_at_hand(self, model: Model) -> bool:
        return model.name in self._networks

    def sizes(self, model: Model) -> Iterable[int]:
        return self._target(model).sizes

    def run(self, order: Order) -> Generator[Piece, None, None]:
        model = open_model(order.model)
        target = self._target(model)
        if order.model not in self._drivers:  # state is made here, since views do not survive the move to the GPU
            tuned = target.backend.tuned_layers(self._network(model))
            self._drivers[order.model] = InlineDriver(open_engine(model, tuned, target))
        driver = self._drivers[order.model]
        runner = driver.engine.runner
        if order.build:
            for size in unbuilt_sizes(target, model, runner):
                build_package(target, model, runner, size, SelfCheck(model, self._network(model), target))
            return
        if order.compiled:
            install_packages(target, model, runner)
        yield from driver.run(Job(order.segments, order.speed))

    def _target(self, model: Model) -> Target:
        return Target.of(model, self._settings, "cuda")

    def _network(self, model: Model) -> nn.Module:
        if model.name not in self._networks:  # one that a visitor chose after launch
            device = device_of(next(iter(self._networks.values())))
            self._networks[model.name] = model.load_network().float().to(device)
        return self._networks[model.name]
