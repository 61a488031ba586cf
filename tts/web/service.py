"""What every route shares: the loaded models, the one bound on requests, and the server's health."""

import contextvars
import logging
import threading
import time
from collections.abc import Generator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from tts import text as front_end
from tts.errors import BusyError, InputError
from tts.models.protocols import Piece
from tts.models.registry import OFFERED, open_model
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.voices.catalogue import Catalogue
from tts.web.metrics import Metrics
from tts.zerogpu.driver import GpuFunction, ZeroGpuDriver
from tts.zerogpu.worker import GpuWorker, Order


class Service:
    def __init__(self, settings: Settings) -> None:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("tts").setLevel(logging.INFO)
        self.settings, self.metrics = settings, Metrics()
        self.default = Synthesizer.open(settings)
        self.default_name = Path(self.default.model.name).name  # a folder's path is nobody's business
        self.model_names = list(dict.fromkeys([self.default_name, *OFFERED]))
        self.draining = False
        self.requests: set[Any] = set()  # admitted and not yet finished; each has `cancel`
        self._loaded = {self.default_name: self.default}
        self._worker = (
            GpuWorker(settings, self.default.model) if settings.zero_gpu and settings.device != "cpu" else None
        )
        self._gpu: GpuFunction | None = None
        self._gpu_drivers: dict[str, ZeroGpuDriver] = {}
        self._admitting, self._loading = threading.Lock(), threading.Lock()
        self._add_gauges()

    def run_on_gpu(self, order: Order) -> Generator[Piece, None, None]:
        """The body of the `@spaces.GPU` function."""
        assert self._worker is not None
        yield from self._worker.run(order)

    def use_gpu(self, gpu: GpuFunction) -> None:
        """`gpu` is `run_on_gpu` under `@spaces.GPU`. Off ZeroGPU the engine's thread serves everyone instead."""
        self._gpu = gpu
        self._attach_gpu(self.default_name)

    def warm_up(self) -> None:
        front_end.warm_up()
        self.default.model.plan("Ready.")
        if not self._gpu_drivers:
            self.default.speak("Ready.", seed=0)

    def tune(self) -> None:
        """Start on the default model's tuned path, in the background. On ZeroGPU, that must come after launch."""
        if (gpu := self._gpu_drivers.get(self.default_name)) is None:
            self.default.warm_up(wait=False)
        elif self.settings.compile != "off":
            context = contextvars.copy_context()  # it tells `spaces` which sockets its worker must close
            threading.Thread(target=context.run, args=(gpu.build,), name="shiftvoice-gpu-build", daemon=True).start()

    def name_of(self, model: object) -> str:
        """A name from the network picks from our list, and is never opened."""
        if model in (None, "", "auto"):
            return self.default_name
        if not isinstance(model, str) or model not in self.model_names:
            raise InputError(f"Unknown model {model!r:.60}. Choose one of: {', '.join(self.model_names)}.")
        return model

    def synthesizer(self, model: object = None) -> Synthesizer:
        """This blocks while a model loads for the first time."""
        name = self.name_of(model)
        if name not in self._loaded:
            with self._loading:
                if name not in self._loaded:
                    self._loaded[name] = Synthesizer.open(replace(self.settings, model=name))
                    self._attach_gpu(name)
                    if name not in self._gpu_drivers:  # a visitor's choice must not spend the Space's own quota
                        self._loaded[name].warm_up(wait=False)
        return self._loaded[name]

    def catalogue(self, model: object = None) -> Catalogue:
        """Loads nothing."""
        name = self.name_of(model)
        return Catalogue(
            self._loaded[name].model if name in self._loaded else open_model(name), self.settings.voices_dir
        )

    def admit(self, request: Any) -> None:
        with self._admitting:
            if self.draining:
                raise BusyError("The server is shutting down. Try again in a moment.", draining=True)
            if len(self.requests) >= self.settings.max_requests:
                raise BusyError(f"The server is busy with {len(self.requests)} requests. Try again in a moment.")
            self.requests.add(request)

    def describe(self, model: object = None, on_cpu: bool = False) -> dict[str, Any]:
        """Which model and path serve `model`, and why not a better one."""
        name = self.name_of(model)
        synthesizer, gpu = self._loaded[name], None if on_cpu else self._gpu_drivers.get(name)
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
            "notices": synthesizer.notices + (gpu.notices if gpu else []),
        }

    def health(self) -> dict[str, Any]:
        stats = [asdict(each.runtime.engine.stats()) for each in list(self._loaded.values())]
        totals = {key: sum(each[key] for each in stats) for key in stats[0] if key != "step_seconds"}
        stuck = any(each["step_seconds"] > self.settings.stuck_seconds for each in stats)
        others = [self.describe(name) for name in list(self._loaded) if name != self.default_name]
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
        for synthesizer in list(self._loaded.values()):
            synthesizer.close()

    def _attach_gpu(self, name: str) -> None:
        if self._worker and self._gpu:
            driver = ZeroGpuDriver(self._loaded[name], self._worker, self._gpu, self.settings.device != "cuda")
            self._gpu_drivers[name], self._loaded[name].driver = driver, driver.run

    def _add_gauges(self) -> None:
        for name, key, meaning in (
            ("active_requests", "requests", "Requests admitted and not finished"),
            ("queue_length", "waiting", "Requests that are waiting for a row"),
            ("rows", "rows", "Rows that the engines have"),
            ("rows_in_use", "rows_in_use", "Rows that hold a segment"),
            ("pages", "pages", "Pages that the caches have"),
            ("pages_in_use", "pages_in_use", "Pages that some row reads"),
        ):
            self.metrics.gauge(name, meaning, partial(lambda key: self.health()[key], key))
