"""Moves an engine from the eager step to the tuned path: first the layers, then the compiled step around them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import nn

from tts.backends.compiler import BuildError
from tts.backends.cpu.threads import one_thread
from tts.compilation.build_process import BuildProcess
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck
from tts.compilation.stages import check_graphs, install_graphs, install_packages, unbuilt_sizes, verified_layers
from tts.engine.drivers import ThreadedDriver
from tts.models.resources import memory_warning
from tts.models.segments import Model
from tts.models.step import StepExecutor

log = logging.getLogger(__name__)

WATCH_SECONDS = 0.05


class Tuner:
    """mode: `aot` compiles in another process and keeps the result. `jit` calls `torch.compile` in this one."""

    def __init__(self, model: Model, config: BuildConfig, mode: str) -> None:
        self._model, self._config, self._mode = model, config, mode
        self._thread: threading.Thread | None = None
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._tried_layers = mode == "off"
        self.notices: list[str] = []

    @property
    def busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def optimized_layers(self, network: nn.Module) -> nn.Module | None:
        """None if they are not wanted, or cannot be had. On a first start this waits some seconds for the kernels."""
        if not self._tried_layers:
            self._tried_layers = True
            with self._giving_way():
                return verified_layers(self._config, self._model, network)
        return None

    def install_built(self, driver: ThreadedDriver) -> None:
        if self._mode == "aot":
            with self._giving_way():
                driver.call(partial(install_packages, self._config, self._model, driver.engine.runner))
        runner = driver.engine.runner
        if self._mode != "off" and self._config.backend.supports_graphs and not (runner.sizes or runner.graphs):
            with self._giving_way():
                driver.call(partial(check_graphs, self._config, self._model, runner.network), may_be_long=True)
                driver.call(partial(install_graphs, self._config, runner, at_once=True), may_be_long=True)

    def start(self, driver: ThreadedDriver) -> None:
        """Do what is left, in the background."""
        with self._lock:
            if self._mode != "off" and not self._stopped.is_set() and self._thread is None:
                self._thread = threading.Thread(target=self._tune, args=[driver], name="shiftvoice-tuner", daemon=True)
                self._thread.start()

    def report(self, notice: str) -> None:
        """Tell the user, once, why the model runs on a slower path than it could."""
        if not self._stopped.is_set() and notice not in self.notices:
            log.warning("%s", notice)
            self.notices.append(notice)

    def wait(self) -> None:
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
        self.wait()

    def _tune(self, driver: ThreadedDriver) -> None:
        runner = driver.engine.runner
        with self._giving_way(), one_thread():
            if (optimized := self.optimized_layers(runner.network)) is not None:
                driver.call(partial(runner.use_optimized_layers, optimized))
            self.install_built(driver)
            if self._mode == "jit":
                driver.call(partial(self._compile_in_process, runner), may_be_long=True)  # not safe beside a step
                return
            if unbuilt_sizes(self._config, self._model, runner):
                self._build(driver)

    def _build(self, driver: ThreadedDriver) -> None:
        compiler = self._config.backend.check_tools()  # Inductor would look for g++ alone
        if self._config.device == "cpu" and memory_warning(self._model):
            raise BuildError("The step is not compiled: too little memory is free for a second copy of the model.")
        log.info("Compiling %s in the background, while it speaks.", self._model.name)
        with BuildProcess(self._config, driver.engine.runner.optimized, compiler) as builder:
            while builder.status is None and not self._stopped.wait(WATCH_SECONDS):
                builder.pause(driver.engine.room.is_pressed)
            self.install_built(driver)
            if builder.status:
                raise RuntimeError(f"the build failed; see {builder.log}")
        log.info("%s is %s.", self._model.name, "compiled" if driver.engine.runner.sizes else "not compiled")

    def _compile_in_process(self, runner: StepExecutor) -> None:
        def install(size: int, runner: StepExecutor) -> None:
            step = torch.compile(runner.step, fullgraph=True, dynamic=False)
            runner.install(size, self._config.backend.for_serving(step))

        check = SelfCheck(self._model, runner.network, self._config)
        for size in self._config.sizes:
            if not self._stopped.is_set():
                # With the engine's number of rows, so that what is checked is what then serves.
                install(size, (trial := self._model.create_runner(runner.network, self._config.rows)).runner)
                check.verify(trial, size)
                del trial
                install(size, runner)

    @contextmanager
    def _giving_way(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            notice = str(error)
            if not isinstance(error, BuildError):
                notice = f"The tuned path gave way, and speech goes on with what is ready: {error}."
            self.report(notice)
