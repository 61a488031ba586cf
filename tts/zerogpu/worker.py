"""What runs inside a ZeroGPU call. The worker is a fork, so nothing that it changes reaches the parent."""

import logging
import os
import shutil
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import torch
from torch import nn

from tts.backends.compiler import BuildError
from tts.backends.cuda.layers import load_kernel
from tts.compilation import stages
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck
from tts.engine.drivers import InlineDriver
from tts.engine.request import RequestState
from tts.models.segments import Model
from tts.settings import Settings
from tts.synthesis.runtime import open_engine
from tts.zerogpu.messages import GpuRequest, GpuResponse, GpuTiming, Stage, StageFailure

log = logging.getLogger(__name__)

SIZES = (1, 16)  # a call has one listener: a first sentence alone, then many together


class GpuWorker:
    def __init__(self, settings: Settings) -> None:
        self.sizes = tuple(sorted(set(settings.batch_sizes))) or SIZES
        self._settings, self._folder = settings, settings.cache_dir / "zerogpu"
        self.weight_bytes = 0
        self._held: dict[str, tuple[Model, nn.Module]] = {}
        self._drivers: dict[str, tuple[Stage, InlineDriver]] = {}
        self._forked_at: float | None = None
        os.register_at_fork(after_in_child=lambda: setattr(self, "_forked_at", time.monotonic()))
        if settings.compile != "off":
            with suppress(BuildError):  # the check of the layers will say so
                load_kernel()  # here, so that no worker spends a visitor's quota on imports

    def hold(self, model: Model) -> None:
        """Call this on the main thread, before launch: only there does `spaces` take weights into its care.

        They stay as small as they were stored, since each fresh worker copies them all.
        """
        network = model.load_network()
        # At launch, `spaces` deletes the cached files that its tensors are mapped from. The CPU builder needs them.
        for tensor in [*network.parameters(), *network.buffers()]:
            tensor.data = tensor.data.clone()
        self.weight_bytes += sum(tensor.nbytes for tensor in network.state_dict().values())
        self._held[model.name] = model, network.to("cuda")

    def run(self, order: GpuRequest) -> Generator[GpuResponse, None, None]:
        forked_at, self._forked_at = self._forked_at, None
        began, first = forked_at or time.monotonic(), None
        if not order.segments:
            yield from self._prepare(order)
            return
        for piece in self._driver(order).run(RequestState(order.segments, order.speed)):
            first = first or time.monotonic()
            yield piece
        if first:
            yield GpuTiming(first - began, time.monotonic() - first, fresh=forked_at is not None)

    def _open(self, order: GpuRequest) -> tuple[Model, BuildConfig, nn.Module]:
        model, stored = self._held[order.model]
        config = BuildConfig(model.name, self._settings.precision, "cuda", self.sizes, str(self._folder), streams=1)
        return model, config, config.backend.eager_layers(stored)

    def _driver(self, order: GpuRequest) -> InlineDriver:
        """State is made here, since views do not survive the move to the GPU."""
        if order.model not in self._drivers or self._drivers[order.model][0] != order.stage:
            model, config, plain = self._open(order)
            optimized = order.stage >= Stage.LAYERS
            engine = open_engine(model, config.backend.optimized_layers(plain) if optimized else plain, config)
            if order.stage == Stage.PACKAGE:
                stages.install_packages(config, model, engine.runner)
            if order.stage >= Stage.GRAPHS:
                stages.install_graphs(config, engine.runner, at_once=False)
            self._drivers[order.model] = order.stage, InlineDriver(engine)
        return self._drivers[order.model][1]

    def _prepare(self, order: GpuRequest) -> Generator[StageFailure, None, None]:
        model, config, plain = self._open(order)
        try:
            Path(config.folder).mkdir(parents=True, exist_ok=True)
            if order.stage == Stage.GRAPHS:
                stages.check_graphs(config, model, plain)
            elif order.stage == Stage.LAYERS:
                stages.check_graphs(config, model, stages.verified_layers(config, model, plain))
            else:
                self._build(model, config, plain)
        except Exception as error:
            if not isinstance(error, BuildError):
                log.exception("The GPU's %s could not be had for %s", order.stage.name.lower(), model.name)
            yield StageFailure(str(error), may_pass=isinstance(error, torch.OutOfMemoryError))

    def _build(self, model: Model, config: BuildConfig, plain: nn.Module) -> None:
        for abandoned in self._folder.glob("draft-*"):  # by a worker that was aborted
            shutil.rmtree(abandoned, ignore_errors=True)
        batch = model.create_runner(config.backend.optimized_layers(plain), config.rows)
        for size in stages.unbuilt_sizes(config, model, batch.runner):
            config.backend.check_tools()
            stages.build_package(config, model, batch, size, SelfCheck(model, plain, config))
