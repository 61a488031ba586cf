"""The state that all routes share: settings, models, metrics and the concurrency limit."""

import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

from prometheus_client import Gauge

from tts import text as front_end
from tts.errors import BusyError, DesignError, InputError
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.web.metrics import Metrics
from tts.web.pool import ModelPool
from tts.web.redaction import public_status
from tts.zerogpu.messages import GpuFunction, GpuRequest, GpuResponse
from tts.zerogpu.space import ZeroGpu

log = logging.getLogger(__name__)

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
# The engine reacquires the GIL after each operator. With Python's default interval, it would wait 5 ms each time.
GIL_SWITCH_SECONDS = 0.0002
ENGINE_STATS = ("steps", "rows", "rows_in_use", "pages", "pages_in_use", "waiting")
# Each gauge has a name, the key of its value in the health report, and a description.
GAUGES = (
    ("active_requests", "requests", "Requests admitted and not finished"),
    ("queue_length", "waiting", "Requests that are waiting in the engines' queues"),
    ("capacity", "capacity", "Recent throughput of the default model, in seconds of audio per second"),
    ("rows", "rows", "Batch rows in all engines"),
    ("rows_in_use", "rows_in_use", "Batch rows that hold a segment"),
    ("pages", "pages", "Pages in all KV caches"),
    ("pages_in_use", "pages_in_use", "KV cache pages that are allocated to a row"),
)


class ConcurrencyLimiter:
    """The hard limit on concurrent requests across all routes. This class is thread-safe.

    A request within the limit may still wait in the engine's queue, which has its own admission control.
    """

    def __init__(self) -> None:
        self.draining = False
        self.active: set[Callable[[], None]] = set()  # Each request is represented by the function that cancels it.
        self._lock = threading.Lock()

    def acquire(self, cancel: Callable[[], None], limit: int) -> None:
        """Take a slot, or raise `BusyError` if the server is full or shutting down."""
        with self._lock:
            if self.draining:
                raise BusyError("The server is shutting down. Try again in a moment.", draining=True)
            if len(self.active) >= limit:
                raise BusyError(f"The server is busy with {len(self.active)} requests. Try again in a moment.")
            self.active.add(cancel)

    def release(self, cancel: Callable[[], None]) -> None:
        self.active.discard(cancel)

    def drain(self, seconds: float) -> None:
        """Refuse new requests, wait up to `seconds` for the active ones, and then cancel any that remain."""
        self.draining, deadline = True, time.monotonic() + seconds
        while self.active and time.monotonic() < deadline:
            time.sleep(0.05)
        for cancel in list(self.active):
            cancel()


class Service:
    """Loads and warms up the default model, and holds everything that the routes share."""

    def __init__(self, settings: Settings) -> None:
        logging.basicConfig(format=LOG_FORMAT)
        logging.getLogger("tts").setLevel(settings.log_level.upper())
        sys.setswitchinterval(GIL_SWITCH_SECONDS)
        self.settings, self.metrics, self.limiter = settings, Metrics(), ConcurrencyLimiter()
        self.reserved_voice_names: set[str] = set()  # These voices are being cloned, and are not yet saved.
        for name, key, description in GAUGES:
            Gauge(f"tts_{name}", description, registry=self.metrics.registry).set_function(partial(self._gauge, key))
        self._gpu = ZeroGpu(settings) if settings.zero_gpu and settings.device != "cpu" else None
        self.models = ModelPool(settings, self._gpu.open if self._gpu else Synthesizer.open)
        self.default = self.models.default
        front_end.warm_up()
        self.default.model.tokenize("Ready.")
        if self._gpu:
            self.models.load_all()
        else:
            try:
                list(self.default.stream("Ready.", seed=0))
            except (DesignError, InputError) as error:  # The other voices still work.
                log.warning("The default voice cannot be used. %s", error)

    def run_on_gpu(self, request: GpuRequest) -> Generator[GpuResponse, None, None]:
        """Run one request in a ZeroGPU worker. This is the body of the `@spaces.GPU` function."""
        assert self._gpu is not None
        yield from self._gpu.worker.run(request)

    def use_gpu(self, function: GpuFunction) -> None:
        """Send requests to `function`, which is `run_on_gpu` under `@spaces.GPU`. This does nothing off ZeroGPU."""
        if self._gpu:
            self._gpu.start(function)

    def health(self) -> dict[str, Any]:
        """Return the report that `/health` serves. This does not block."""
        default, *others = loaded = self.models.loaded.values()
        stats = [each.runtime.engine.stats() for each in loaded]
        stuck = any(each.step_seconds > self.settings.stuck_seconds for each in stats)
        return {
            "status": "stuck" if stuck else "draining" if self.limiter.draining else "ok",
            **public_status(default),
            "requests": len(self.limiter.active),
            **{key: sum(getattr(each, key) for each in stats) for key in ENGINE_STATS},
            "other_models": [public_status(each) for each in others],
        }

    def _gauge(self, key: str) -> float:
        return math.nan if (value := self.health()[key]) is None else value
