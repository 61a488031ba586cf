"""Moves a running engine from the eager step to the tuned path, one checked piece at a time."""

import logging
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from torch import nn

from tts.backends.cpu.kernels import find_compiler
from tts.backends.cpu.openmp import dismiss_helpers
from tts.backends.cuda.graphs import as_cuda_graph
from tts.engine.drivers import ThreadedDriver
from tts.models.protocols import EncodedVoice, Model
from tts.models.step import StepFunction, StepRunner
from tts.tuning.aot import load_step
from tts.tuning.build_process import BuildProcess
from tts.tuning.builder import Target
from tts.tuning.selfcheck import Compile, SelfCheck

log = logging.getLogger(__name__)

NO_COMPILER = "No C++ compiler was found, so speech stays on the slower eager path. Install g++ to compile it."

_turn = threading.Lock()  # one model is tuned at a time, which leaves cores for speech


class _NoCompilerError(Exception):
    pass


class Tuner:
    """mode: `aot` compiles in another process and keeps the result. `jit` calls `torch.compile` in this one."""

    def __init__(self, model: Model, target: Target, driver: ThreadedDriver, voice: EncodedVoice, mode: str) -> None:
        self._model, self._target, self._driver, self._voice, self._mode = model, target, driver, voice, mode
        self._runner = driver.engine.batch.runner
        self._thread = threading.Thread(target=self._tune, name="shiftvoice-tuner", daemon=True)
        self._lock = threading.Lock()
        self._builder: BuildProcess | None = None
        self._stopped = False
        self.notices: list[str] = []

    @property
    def busy(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        with self._lock:
            if self._mode != "off" and not self._stopped and self._thread.ident is None:
                self._thread.start()

    def wait(self) -> None:
        if self._thread.ident is not None and threading.current_thread() is not self._thread:
            self._thread.join()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._builder:
                self._builder.stop()
        self.wait()

    def _tune(self) -> None:
        try:
            with ExitStack() as self._cleanup:
                self._wait_for_turn()
                self._upgrade()
        except _NoCompilerError:
            self._notify(NO_COMPILER)
        except Exception as error:
            path = "with the sizes compiled so far" if self._runner.compiled else "on the eager step"
            self._notify(f"The tuned path gave way, and speech goes on {path}: {error}.")

    def _wait_for_turn(self) -> None:
        while not _turn.acquire(timeout=0.1):
            if self._stopped:
                raise InterruptedError
        self._cleanup.callback(_turn.release)

    def _upgrade(self) -> None:
        target, artifacts, plain = self._target, self._target.artifacts, self._runner.step.network
        on_cpu = target.device == "cpu"
        artifacts.folder.mkdir(parents=True, exist_ok=True)
        if on_cpu and not (artifacts.timings.exists() and artifacts.library.exists()):
            self._build("layers")
            if not artifacts.timings.exists():
                self._notify(
                    f"Our CPU kernels could not be built, so torch's are used. See {artifacts.folder}/build.log."
                )
        check = SelfCheck(self._model, plain, self._voice, target)
        tuned = target.tuned_layers(plain)
        del plain  # its float32 weights are freed once the engine lets go of them
        check.verify(tuned)
        self._driver.call(lambda: setattr(self._runner.step, "network", tuned))
        for size in target.build_order:
            if self._stopped:
                return
            self._add_size(check, tuned, size)
        log.info("%s is compiled for batches of %s", self._model.name, ", ".join(map(str, target.sizes)))

    def _add_size(self, check: SelfCheck, tuned: nn.Module, size: int) -> None:
        runner = self._runner
        if self._mode == "jit":
            compile: Compile = _compile_in_process
            self._driver.call(partial(check.verify, tuned, size, compile))  # tracing is not safe beside a step
        else:
            package = self._target.artifacts.package(runner.step, size, self._target.threads)
            if not package.exists():
                self._build(str(size))
            compile = partial(_load_package, package, size)
            check.verify_package(tuned, size, package, compile)
        self._driver.call(lambda: runner.compiled.update({size: compile(runner)}))

    def _build(self, report: str) -> None:
        if find_compiler() is None:
            raise _NoCompilerError
        dismiss_helpers()
        with self._lock:
            if self._stopped:
                raise InterruptedError
            if self._builder is None:
                log.info("Compiling %s in the background. It speaks eagerly until that is done.", self._model.name)
                self._builder = BuildProcess(self._target)
                self._cleanup.callback(self._builder.reap)
        self._builder.wait_for(report)

    def _notify(self, notice: str) -> None:
        if not self._stopped:
            log.warning("%s", notice)
            self.notices.append(notice)


def _load_package(package: Path, size: int, runner: StepRunner) -> StepFunction:
    step = load_step(runner, package)
    return step if runner.step.cache.lengths.is_cpu else as_cuda_graph(step, runner, size)


def _compile_in_process(runner: StepRunner) -> StepFunction:
    mode = None if runner.step.cache.lengths.is_cpu else "reduce-overhead"
    return torch.compile(runner.step, fullgraph=True, dynamic=False, mode=mode)
