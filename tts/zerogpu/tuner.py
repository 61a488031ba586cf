"""Takes each model through the stages, in GPU calls of the Space's own."""

import contextvars
import logging
import threading
import time
from dataclasses import dataclass

import psutil

from tts.zerogpu.durations import MOST_SECONDS
from tts.zerogpu.messages import GpuFunction, GpuRequest, Stage, StageFailure

log = logging.getLogger(__name__)

WANTED = {"off": Stage.EAGER, "jit": Stage.LAYERS, "aot": Stage.PACKAGE}  # a JIT would start again in each worker
BUILD_SECONDS = 900  # Times DURATION_FACTOR, this must be under the 1,500 s that a start-up call may ask for.
START_UP_SECONDS = 25 * 60  # of the 30 minutes that a Space has to start. The rest is for packing and launch.
QUEUE_SECONDS = 60  # `spaces` may wait this long for a GPU.
DURATION_FACTOR = 1.5  # `spaces` may multiply the requested duration by this.
RETRY_SECONDS: tuple[float, ...] = (60, 600, 3600, 6 * 3600, 25 * 3600)  # the last outlasts a day's quota


@dataclass
class Readiness:
    """Of one model."""

    wanted: Stage
    checked: Stage = Stage.EAGER
    notice: str | None = None
    busy: bool = False

    @property
    def stage(self) -> Stage:
        """For visitors. Graphs need no tools, so they are used unless their check has failed."""
        return max(self.checked, min(self.wanted, Stage.GRAPHS))


class GpuTuner:
    def __init__(self, gpu: GpuFunction, mode: str) -> None:
        self._gpu, self._stopped = gpu, threading.Event()
        self._thread: threading.Thread | None = None
        self._wanted = WANTED[mode]
        self.readiness: dict[str, Readiness] = {}

    def add(self, model: str) -> None:
        self.readiness[model] = Readiness(self._wanted)

    def during_start_up(self) -> None:
        """Only before launch may a call last long enough to be sure of compiling."""
        process_age = time.time() - psutil.Process().create_time()  # It includes downloading and loading the models.
        self._advance(BUILD_SECONDS, time.monotonic() + START_UP_SECONDS - process_age)

    def keep_trying(self) -> None:
        """For whatever was refused or cut short. What a call has compiled, the next finds on disk."""

        def retry() -> None:
            for seconds in RETRY_SECONDS:
                if not self._stopped.wait(seconds):
                    self._advance(MOST_SECONDS, float("inf"))

        context = contextvars.copy_context()  # it tells `spaces` which sockets its worker must close
        if self._thread is None:
            self._thread = threading.Thread(target=context.run, args=[retry], name="shiftvoice-gpu-tuner", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()

    def _advance(self, build_seconds: int, deadline: float) -> None:
        """Make only calls that end by `deadline`, even if they run until the platform aborts them."""
        for stage in list(Stage)[1:]:  # the quick stages of every model come before any slow one
            for model, readiness in self.readiness.items():
                available = (deadline - time.monotonic() - QUEUE_SECONDS) / DURATION_FACTOR
                if readiness.checked + 1 == stage <= readiness.wanted and available >= MOST_SECONDS:
                    seconds = min(build_seconds, available) if stage == Stage.PACKAGE else MOST_SECONDS
                    self._call(GpuRequest(model, int(seconds), stage), readiness)

    def _call(self, order: GpuRequest, readiness: Readiness) -> None:
        log.info("Preparing the GPU's %s for %s.", part := order.stage.name.lower(), order.model)
        readiness.busy = True
        try:
            failure = next((reply for reply in list(self._gpu(order)) if isinstance(reply, StageFailure)), None)
        except Exception as error:  # refused, or aborted
            failure = StageFailure(getattr(error, "title", None) or str(error), may_pass=True)
        finally:
            readiness.busy = False
        if failure is None:
            readiness.checked, readiness.notice = order.stage, None
            return
        if not failure.may_pass:
            readiness.wanted = readiness.checked
        later = " It will be tried again." * failure.may_pass
        readiness.notice = f"The GPU runs without its {part}, which is slower: {failure.reason.rstrip('.')}.{later}"
        log.warning("%s", readiness.notice)
