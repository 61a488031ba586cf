"""The code that runs inside a ZeroGPU call. The worker is a fork, so none of its changes reach the web process."""

import logging
import os
import shutil
import time
from collections.abc import Generator
from contextlib import suppress

import torch

from tts.backends.compiler import BuildError
from tts.backends.cuda.layers import load_attention_kernel
from tts.compilation import stages
from tts.compilation.config import BuildConfig
from tts.compilation.manager import Stage, StageFailure
from tts.compilation.selfcheck import SelfCheck
from tts.engine.drivers import InlineDriver
from tts.engine.request import RequestState
from tts.layers.network import Network
from tts.models.base import Model
from tts.settings import Settings
from tts.synthesis.runtime import create_engine
from tts.zerogpu.messages import GpuRequest, GpuResponse, GpuTiming

log = logging.getLogger(__name__)

BATCH_SIZES = (1, 16)  # A call serves one request: its first sentence alone, and then many together.


class GpuWorker:
    """Holds every model's weights. It is built in the web process, and `run` is called in each forked worker."""

    def __init__(self, settings: Settings) -> None:
        self.sizes = tuple(sorted(set(settings.batch_sizes))) or BATCH_SIZES
        self._settings, self._folder = settings, settings.cache_dir / "zerogpu"
        self.weight_bytes = 0
        self._models: dict[str, tuple[Model, Network]] = {}
        self._drivers: dict[str, tuple[Stage, InlineDriver]] = {}
        self._forked_at: float | None = None
        os.register_at_fork(after_in_child=lambda: setattr(self, "_forked_at", time.monotonic()))
        if settings.compile != "off":
            with suppress(BuildError):  # The KERNELS stage reports this.
                load_attention_kernel()  # Import Triton now, so that no worker spends a visitor's quota on it.

    def add_model(self, model: Model) -> None:
        """Load a model's weights. Call this on the main thread before launch, or `spaces` will not manage them.

        They stay in their stored format, because each new worker copies all of them to the GPU.
        """
        network = model.load_network()
        # At launch, `spaces` deletes the cached files that its tensors are mapped from. The CPU builder needs them.
        for tensor in [*network.parameters(), *network.buffers()]:
            tensor.data = tensor.data.clone()
        self.weight_bytes += sum(tensor.nbytes for tensor in network.state_dict().values())
        self._models[model.name] = model, network.to("cuda")

    def run(self, request: GpuRequest) -> Generator[GpuResponse, None, None]:
        forked_at, self._forked_at = self._forked_at, None
        started, first_audio = forked_at or time.monotonic(), None
        if not request.segments:
            yield from self._prepare(request)
            return
        for output in self._driver(request).run(RequestState(request.segments, request.speed)):
            first_audio = first_audio or time.monotonic()
            yield output
        if first_audio:
            yield GpuTiming(first_audio - started, time.monotonic() - first_audio, forked_at is not None)

    def _open(self, request: GpuRequest) -> tuple[Model, BuildConfig, Network]:
        model, stored = self._models[request.model]
        config = BuildConfig(model.name, self._settings.precision, "cuda", self.sizes, str(self._folder), streams=1)
        return model, config, config.backend.eager_layers(stored)

    def _driver(self, request: GpuRequest) -> InlineDriver:
        """The engine's state is allocated in the worker, because tensor views do not survive the move to the GPU."""
        if request.model not in self._drivers or self._drivers[request.model][0] != request.stage:
            model, config, eager = self._open(request)
            network = config.backend.optimized_layers(eager) if request.stage >= Stage.KERNELS else eager
            engine = create_engine(model, network, config)
            if request.stage == Stage.PACKAGE:
                stages.install_package(config, model, engine.executor)
            if request.stage >= Stage.GRAPHS:
                stages.install_graphs(config, engine.executor, capture_now=False)
            self._drivers[request.model] = request.stage, InlineDriver(engine)
        return self._drivers[request.model][1]

    def _prepare(self, request: GpuRequest) -> Generator[StageFailure, None, None]:
        model, config, eager = self._open(request)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if request.stage == Stage.GRAPHS:
                stages.verify_graphs(config, model, eager)
            elif request.stage == Stage.KERNELS:
                stages.verify_graphs(config, model, stages.verified_layers(config, model, eager))
            else:
                self._build(model, config, eager)
        except Exception as error:
            if not isinstance(error, BuildError):
                log.exception("Could not prepare %s for %s on the GPU", request.stage.description, model.name)
            yield StageFailure.of(request.stage, error, is_transient=isinstance(error, torch.OutOfMemoryError))

    def _build(self, model: Model, config: BuildConfig, eager: Network) -> None:
        for abandoned in self._folder.glob("draft-*"):  # An aborted worker leaves these.
            shutil.rmtree(abandoned, ignore_errors=True)
        runner = model.create_runner(config.backend.optimized_layers(eager), config.rows)
        if not stages.has_package(config, model, runner.executor):
            config.backend.check_tools()
            stages.build_package(config, model, runner, SelfCheck(model, eager, config))
