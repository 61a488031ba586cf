"""One loaded model: its weights, its engine and that engine's thread, and its compile manager."""

import gc
import logging

import torch

from tts.backends.cpu.backend import release_free_memory
from tts.backends.cpu.kernels.build import is_built
from tts.backends.cpu.threads import one_thread
from tts.backends.device import choose_device, fall_back_to_cpu
from tts.compilation.config import BuildConfig
from tts.compilation.local import LocalCompiler
from tts.compilation.manager import Stage
from tts.engine.admission import AdmissionController, device_controller, slow_model_controller
from tts.engine.core import Engine
from tts.engine.drivers import ThreadedDriver
from tts.layers.network import Network
from tts.models.base import Model
from tts.settings import Settings

log = logging.getLogger(__name__)


def create_engine(
    model: Model, network: Network, config: BuildConfig, admission: AdmissionController | None = None
) -> Engine:
    """Allocate an engine. Without `admission`, it gets a queue of its own."""
    runner, admission = model.create_runner(network, config.rows), admission or AdmissionController()
    return Engine(runner, config.backend, admission, config.rows, max(config.sizes), model.sample_rate)


class Runtime:
    """Loads a model and starts its engine's thread.

    With `tune`, it starts on the optimized kernels, and on the compiled step if an earlier start built that.
    `compile_manager.start()` prepares the rest in the background.

    On a first start, the CPU kernels take some seconds to build. Without `wait_for_kernels`, a model that is fast
    enough starts on PyTorch's layers, and leaves the kernels to the background too.
    """

    def __init__(self, model: Model, settings: Settings, tune: bool, wait_for_kernels: bool = True) -> None:
        choice = choose_device(settings)
        if choice.device == "cuda":
            try:
                self._load(model, settings, tune, "cuda")
            except torch.OutOfMemoryError as error:
                choice = fall_back_to_cpu(settings, error)
        if choice.device == "cpu":
            can_start_eagerly = not wait_for_kernels and model.capabilities.cost.streams_without_kernels
            tune = tune and (not can_start_eagerly or is_built(settings.cache_dir))
            self._load(model, settings, tune, "cpu")
        self._device_notices = [choice.notice] if choice.notice else []
        if choice.notice:
            gc.collect()  # A reference cycle holds whatever part of the model did fit on the GPU.
            torch.cuda.empty_cache()
            log.warning("%s", choice.notice)
        release_free_memory()
        self.driver = self._compiler.driver = ThreadedDriver(self.engine)
        if tune:
            self.compile_manager.run(Stage.CACHED_PACKAGE)
            self.compile_manager.run(Stage.GRAPHS)

    def _load(self, model: Model, settings: Settings, tune: bool, device: str) -> None:
        with one_thread():
            compiler = LocalCompiler(model, BuildConfig.of(model, settings, device), settings.compile, use_cache=tune)
            config = compiler.config
            self._compiler, self.config, self.compile_manager = compiler, config, compiler.manager
            if tune:
                self.compile_manager.run(Stage.KERNELS)
            if not compiler.network.is_optimized:
                compiler.network = config.backend.eager_layers(compiler.network)
            self.basic_voice = model.encode_preset(compiler.network, model.basic_voice)
            is_slow = device == "cpu" and not model.capabilities.cost.is_realtime_on_cpu
            admission = slow_model_controller(device) if is_slow else device_controller(device)
            self.engine = create_engine(model, compiler.network, config, admission)

    @property
    def network(self) -> Network:
        return self.engine.executor.network

    @property
    def notices(self) -> list[str]:
        """Why the model runs on a slower device or path than it could."""
        return [*self._device_notices, *self.compile_manager.notices]

    def close(self) -> None:
        self.compile_manager.stop()
        self.compile_manager.wait()
        self.driver.close()
