"""What every route shares: the loaded models, the one bound on requests, and the server's health."""

import contextvars
import logging
import math
import sys
import threading
import time
from collections.abc import Generator
from functools import partial
from typing import Any

from tts import text as front_end
from tts.errors import BusyError
from tts.models.protocols import Piece
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.web.metrics import Metrics
from tts.web.pool import ModelPool
from tts.zerogpu.driver import GpuFunction, ZeroGpuDriver
from tts.zerogpu.worker import GpuWorker, Order

SWITCH_SECONDS = 0.0002  # the engine asks for the GIL after each operator, and would wait 5 ms for it each time
LOAD = ("steps", "rows", "rows_in_use", "pages", "pages_in_use", "waiting")


class Service:
    def __init__(self, settings: Settings) -> None:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("tts").setLevel(logging.INFO)
        sys.setswitchinterval(SWITCH_SECONDS)
        self.settings, self.metrics = settings, Metrics()
        self.default = Synthesizer.open(settings)
        self.models = ModelPool(settings, self.default, self._load)
        self.draining = False
        self.requests: set[Any] = set()  # admitted and not yet finished; each has `cancel`
        self._worker = (
            GpuWorker(settings, self.default.model) if settings.zero_gpu and settings.device != "cpu" else None
        )
        self._gpu: GpuFunction | None = None
        self._gpu_driver: ZeroGpuDriver | None = None
        self._admitting = threading.Lock()
        self._add_gauges()

    def run_on_gpu(self, order: Order) -> Generator[Piece, None, None]:
        """The body of the `@spaces.GPU` function."""
        assert self._worker is not None
        yield from self._worker.run(order)

    def use_gpu(self, gpu: GpuFunction) -> None:
        """`gpu` is `run_on_gpu` under `@spaces.GPU`. Off ZeroGPU the engine's thread serves everyone instead."""
        self._gpu = gpu
        self._gpu_driver = self._attach_gpu(self.default)

    def warm_up(self) -> None:
        front_end.warm_up()
        self.default.model.plan("Ready.")
        if not self._gpu_driver:
            self.default.speak("Ready.", seed=0)

    def tune(self) -> None:
        """Start on the default model's tuned path, in the background. On ZeroGPU, that must come after launch."""
        if (gpu := self._gpu_driver) is None:
            self.default.warm_up(wait=False)
        elif self.settings.compile != "off":
            context = contextvars.copy_context()  # it tells `spaces` which sockets its worker must close
            threading.Thread(target=context.run, args=(gpu.build,), name="shiftvoice-gpu-build", daemon=True).start()

    def admit(self, request: Any) -> None:
        with self._admitting:
            if self.draining:
                raise BusyError("The server is shutting down. Try again in a moment.", draining=True)
            if len(self.requests) >= self.settings.max_requests:
                raise BusyError(f"The server is busy with {len(self.requests)} requests. Try again in a moment.")
            self.requests.add(request)

    def describe(self, model: object = None, on_cpu: bool = False) -> dict[str, Any]:
        """Which model and path serve `model`, and why not a better one."""
        synthesizer = self.models.loaded[name := self.models.name_of(model)]
        return self._describe(name, synthesizer, on_cpu)

    def _describe(self, name: str, synthesizer: Synthesizer, on_cpu: bool = False) -> dict[str, Any]:
        driver = getattr(synthesizer.driver, "__self__", None)
        gpu = driver if isinstance(driver, ZeroGpuDriver) and not on_cpu else None
        runtime = synthesizer.runtime
        sizes = sorted(gpu.compiled) if gpu else runtime.engine.runner.sizes
        return {
            "model": name,
            "path": "compiled" if sizes else "eager",
            "compiled_sizes": sizes,
            "compiling": gpu.building if gpu else runtime.tuner.busy,
            "device": "zerogpu" if gpu else runtime.target.device,
            "precision": synthesizer.precision,
            "sample_rate": synthesizer.sample_rate,
            "capacity": None if gpu else synthesizer.capacity,
            "notices": synthesizer.notices + (gpu.notices if gpu else []),
        }

    def health(self) -> dict[str, Any]:
        loaded = self.models.loaded
        stats = [each.runtime.engine.stats() for each in loaded.values()]
        totals = {key: sum(getattr(each, key) for each in stats) for key in LOAD}
        stuck = any(each.step_seconds > self.settings.stuck_seconds for each in stats)
        others = [self._describe(name, each) for name, each in loaded.items() if each is not self.default]
        status = "stuck" if stuck else "draining" if self.draining else "ok"
        return {"status": status, **self.describe(), "requests": len(self.requests), **totals, "other_models": others}

    def drain(self) -> None:
        """Admit no more requests, and give those that are running their time to finish."""
        self.draining = True
        deadline = time.monotonic() + self.settings.drain_seconds
        while self.requests and time.monotonic() < deadline:
            time.sleep(0.05)
        for request in list(self.requests):
            request.cancel()

    def close(self) -> None:
        self.models.close()

    def _load(self, settings: Settings) -> Synthesizer:
        synthesizer = Synthesizer.open(settings)
        if not self._attach_gpu(synthesizer):  # a visitor's choice must not spend the Space's own quota
            synthesizer.warm_up(wait=False)
        return synthesizer

    def _attach_gpu(self, synthesizer: Synthesizer) -> ZeroGpuDriver | None:
        if not (self._worker and self._gpu):
            return None
        driver = ZeroGpuDriver(synthesizer, self._worker, self._gpu, self.settings.device != "cuda")
        synthesizer.driver = driver.run
        return driver

    def _add_gauges(self) -> None:
        self.metrics.gauge("capacity", "Seconds of audio made in a second", lambda: self.default.capacity or math.nan)
        for name, key, meaning in (
            ("active_requests", "requests", "Requests admitted and not finished"),
            ("queue_length", "waiting", "Requests that are waiting in line"),
            ("rows", "rows", "Rows that the engines have"),
            ("rows_in_use", "rows_in_use", "Rows that hold a segment"),
            ("pages", "pages", "Pages that the caches have"),
            ("pages_in_use", "pages_in_use", "Pages that some row reads"),
        ):
            self.metrics.gauge(name, meaning, partial(lambda key: self.health()[key], key))
