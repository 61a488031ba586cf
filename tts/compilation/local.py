"""Prepares the compilation stages for an engine that runs in this process."""

import logging
from functools import cached_property, partial
from pathlib import Path

import torch

from tts.backends.compiler import BuildError
from tts.backends.cpu.kernels.build import is_built
from tts.backends.cpu.threads import one_thread
from tts.compilation import stages
from tts.compilation.build_process import BuildProcess
from tts.compilation.config import BuildConfig
from tts.compilation.manager import CompileManager, Stage
from tts.compilation.selfcheck import SelfCheck
from tts.compilation.weights_cache import load_optimized, save_optimized
from tts.engine.drivers import ThreadedDriver
from tts.layers.network import Network
from tts.models.base import Model
from tts.models.resources import memory_warning
from tts.models.step import StepExecutor

log = logging.getLogger(__name__)

BUILD_POLL_S = 0.05


class LocalCompiler:
    """Loads a model's network, and replaces it and its step as `manager` reaches each stage.

    KERNELS can run before the engine exists, which saves converting the stored weights for the eager layers. The other
    stages need `driver`, because only the engine's thread may change the step.

    Args:
        mode: `aot` compiles in a subprocess and caches the result. `jit` calls `torch.compile` in this process.
            `off` has no stages.
        use_cache: Whether to start from the optimized network that an earlier start stored, if there is one.
    """

    def __init__(self, model: Model, config: BuildConfig, mode: str, use_cache: bool) -> None:
        self._model, self.config, self._mode = model, config, mode
        cached = self._cached_network() if use_cache and mode != "off" and is_built(Path(config.folder)) else None
        self.network = config.load_network(model) if cached is None else cached
        self.config = config.within_memory(model, self.network)
        self.driver: ThreadedDriver | None = None
        has_step = model.capabilities.is_autoregressive
        has_package = has_step and config.backend.supports_packages
        is_wanted = {
            Stage.KERNELS: True,
            Stage.CACHED_PACKAGE: mode == "aot" and has_package,
            Stage.GRAPHS: has_step and config.backend.supports_graphs,
            Stage.PACKAGE: has_step if mode == "jit" else has_package,
        }
        self.manager = CompileManager([each for each in is_wanted if is_wanted[each] and mode != "off"], self._prepare)

    def _prepare(self, stage: Stage) -> None:
        model, config, driver = self._model, self.config, self.driver
        if stage is Stage.KERNELS:
            self._optimize_layers()
            if driver:
                driver.call(partial(driver.engine.executor.replace_network, self.network))
            return
        assert driver is not None
        executor = driver.engine.executor
        if executor.compiled:
            return
        if stage is Stage.CACHED_PACKAGE:
            driver.call(partial(stages.install_package, config, model, executor))
        elif stage is Stage.GRAPHS:
            driver.call(partial(stages.verify_graphs, config, model, self.network), is_slow=True)
            driver.call(partial(stages.install_graphs, config, executor, capture_now=True), is_slow=True)
        elif self._mode == "jit":  # Tracing patches torch for the whole process, so no step may run beside it.
            driver.call(partial(self._compile_in_process, executor), is_slow=True)
        else:
            self._compile_in_subprocess(driver)

    @cached_property
    def _weights_file(self) -> Path | None:
        return self.config.optimized_weights(self._model)

    def _cached_network(self) -> Network | None:
        return load_optimized(self._weights_file, self.config) if self._weights_file else None

    def _optimize_layers(self) -> None:
        if self.network.is_optimized:
            return
        self.config.backend.load_kernels()
        with one_thread():  # Running speech keeps the other cores.
            if (optimized := self._cached_network()) is None:
                optimized = stages.verified_layers(self.config, self._model, self.network)
                if self._weights_file:
                    save_optimized(self._weights_file, optimized)
        self.network = optimized

    def _compile_in_subprocess(self, driver: ThreadedDriver) -> None:
        model, config, engine = self._model, self.config, driver.engine
        if not stages.has_package(config, model, engine.executor):
            compiler = config.backend.check_tools()  # Inductor itself would look only for g++.
            if config.device == "cpu" and memory_warning(model, config.precision):
                raise BuildError("The step is not compiled: too little memory is free for a second copy of the model.")
            log.info("Compiling %s in the background. It can speak meanwhile.", model.name)
            with BuildProcess(config, self.network.is_optimized, compiler) as builder:
                while builder.returncode is None and not self.manager.stopped.wait(BUILD_POLL_S):
                    builder.set_paused(engine.admission.has_low_buffer)
                if builder.returncode:
                    raise RuntimeError(f"the build failed; see {builder.log}")
        driver.call(partial(stages.install_package, config, model, engine.executor))
        log.info("%s is %s.", model.name, "compiled" if engine.executor.compiled else "not compiled")

    def _compile_in_process(self, executor: StepExecutor) -> None:
        def install(target: StepExecutor, size: int) -> None:
            step = torch.compile(target.step, fullgraph=True, dynamic=False)
            target.install(size, self.config.backend.wrap_step(step))

        check = SelfCheck(self._model, self.network, self.config)
        for size in self.config.sizes:
            if not self.manager.stopped.is_set():
                # The trial has the engine's number of rows, so the graph that is verified is the one that will serve.
                trial = self._model.create_runner(self.network, self.config.rows)
                install(trial.executor, size)
                check.verify(trial, size)
                del trial
                install(executor, size)
