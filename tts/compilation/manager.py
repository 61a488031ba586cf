"""Takes a model from the eager step to the compiled one in stages. Speech continues if a stage fails."""

import contextvars
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from tts.backends.compiler import BuildError

log = logging.getLogger(__name__)


class Stage(IntEnum):
    """One optimization of the decode step.

    The values give the order on ZeroGPU, where each stage includes those below it. `LocalCompiler` has its own order.
    """

    EAGER = 0
    GRAPHS = 1  # The step is replayed as CUDA graphs.
    KERNELS = 2  # The backend has replaced layers with its own kernels.
    CACHED_PACKAGE = 3  # Any package that an earlier start built has been loaded. There may be none.
    PACKAGE = 4  # The step has been compiled.

    @property
    def description(self) -> str:
        return {Stage.GRAPHS: "CUDA graphs", Stage.KERNELS: "the optimized kernels"}.get(self, "the compiled step")


@dataclass(frozen=True)
class StageFailure:
    """Why a stage is not in use. This is a value, because `spaces` passes on only the class name of an exception."""

    notice: str
    is_transient: bool = False  # Another attempt may succeed.

    @classmethod
    def of(cls, stage: Stage, reason: object, is_transient: bool = False) -> Self:
        if isinstance(reason, BuildError):  # Its message already names the consequence and the fix.
            return cls(str(reason))
        notice = f"Could not enable {stage.description} ({str(reason).rstrip('.')}). Using a slower path."
        return cls(notice + " It will be tried again." * is_transient, is_transient)


class CompileManager:
    """Prepares one model's stages in order, and records which are ready and why others are not.

    Any thread may read its attributes. Call `run` only before `start`.

    Args:
        stages: The stages to prepare, in order.
        prepare: Builds, verifies and enables one stage. It fails by raising, or by returning a `StageFailure`.
        is_cumulative: If True, a stage is tried only after all earlier ones have succeeded.
    """

    def __init__(
        self, stages: Sequence[Stage], prepare: Callable[[Stage], StageFailure | None], is_cumulative: bool = False
    ) -> None:
        self._prepare, self._is_cumulative = prepare, is_cumulative
        # These three are replaced and never changed in place, so that readers need no lock.
        self.pending = tuple(stages)
        self.ready: tuple[Stage, ...] = ()
        self._failures: dict[Stage, str] = {}
        self.is_busy = False
        self.stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    @property
    def notices(self) -> list[str]:
        """The messages of the failed stages. One cause, such as a missing compiler, appears once."""
        return list(dict.fromkeys(self._failures.values()))

    def run(self, stage: Stage) -> None:
        """Prepare `stage` on this thread, unless it is done, unwanted or blocked by an earlier stage."""
        if self.stopped.is_set() or stage not in (self.pending[:1] if self._is_cumulative else self.pending):
            return
        try:
            failure = self._prepare(stage)
        except Exception as error:
            failure = StageFailure.of(stage, error)
        if failure is None:
            self.ready += (stage,)
            self._failures = {other: notice for other, notice in self._failures.items() if other != stage}
        elif not self.stopped.is_set():
            if failure.notice not in self.notices:
                log.warning("%s", failure.notice)
            self._failures = self._failures | {stage: failure.notice}
        if failure is None or not failure.is_transient:
            blocks_the_rest = failure and self._is_cumulative
            self.pending = () if blocks_the_rest else tuple(other for other in self.pending if other != stage)

    def start(self, delays: Sequence[float] = (0,)) -> None:
        """Start a thread that runs the pending stages once after each delay, in seconds. A second call does nothing."""
        with self._lock:
            if self.pending and not self.stopped.is_set() and self._thread is None:
                self.is_busy = not delays[0]
                context = contextvars.copy_context()  # `spaces` reads from it which sockets its worker must close.
                self._thread = threading.Thread(
                    target=context.run, args=[self._run_pending, delays], name="shiftvoice-compile", daemon=True
                )
                self._thread.start()

    def wait(self) -> None:
        """Block until the thread has ended."""
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()

    def stop(self) -> None:
        """Start no further stage. A stage that takes long should watch `stopped`."""
        with self._lock:
            self.stopped.set()

    def _run_pending(self, delays: Sequence[float]) -> None:
        for delay in delays:
            if not self.pending or self.stopped.wait(delay):
                break
            self.is_busy = True
            for stage in self.pending:
                self.run(stage)
            self.is_busy = False
        self.is_busy = False
