"""The web process's side of a ZeroGPU Space. That process must never initialize CUDA.

Before launch, the Space checks and compiles each optimization in GPU calls of its own. A Space has 30 minutes to start,
so it asks only for calls that end within 25. A stage that was left out, refused or cut short is tried again after
launch, five times within two days. A worker loads a compiled package in place, and unpacks nothing.
"""

import logging
import threading
import time
from functools import cached_property, partial
from typing import Any

import psutil

from tts.compilation.manager import CompileManager, Stage, StageFailure
from tts.engine.request import Outputs, RequestState
from tts.errors import Notice
from tts.models.base import Model
from tts.models.registry import open_model
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.zerogpu.driver import ZeroGpuDriver
from tts.zerogpu.durations import MAX_CALL_S, DurationEstimator
from tts.zerogpu.messages import GpuFunction, GpuRequest
from tts.zerogpu.worker import GpuWorker

log = logging.getLogger(__name__)

STAGES = {
    "off": (),
    "jit": (Stage.GRAPHS, Stage.KERNELS),  # `torch.compile` would start again in each new worker.
    "aot": (Stage.GRAPHS, Stage.KERNELS, Stage.PACKAGE),
}
BUILD_CALL_S = 900  # Times DURATION_FACTOR, this must be under the 1,500 s that a start-up call may ask for.
START_UP_S = 25 * 60  # A Space has 30 minutes to start. The rest is for packing the weights and launching.
GPU_QUEUE_S = 60  # `spaces` may wait this long for a GPU.
DURATION_FACTOR = 1.5  # `spaces` may multiply the requested duration by this.
RETRY_DELAYS_S: tuple[float, ...] = (60, 600, 3600, 6 * 3600, 25 * 3600)  # After the last, the daily quota has reset.


class ZeroGpu:
    """What a Space's models share. Open them all and then call `start`, on the main thread and before launch."""

    function: GpuFunction

    def __init__(self, settings: Settings) -> None:
        self.worker = GpuWorker(settings)
        self.compile_managers: dict[str, CompileManager] = {}
        self._stages = STAGES[settings.compile]
        self._build_call_seconds: float = MAX_CALL_S
        self._one_call_at_a_time = threading.Lock()

    def open(self, settings: Settings) -> Synthesizer:
        if settings.model != "auto" and not open_model(settings.model).capabilities.runs_on_gpu:
            return Synthesizer.open(settings)
        synthesizer = ZeroGpuSynthesizer.open(settings, gpu=self)
        self.worker.add_model(synthesizer.model)
        self.add_compile_manager(synthesizer.model.name)
        return synthesizer

    def add_compile_manager(self, model: str) -> None:
        self.compile_managers[model] = CompileManager(self._stages, partial(self._prepare, model), is_cumulative=True)

    def start(self, function: GpuFunction) -> None:
        """Prepare as many stages as fit in the start-up time. Only before launch may a call be long enough to compile.

        Args:
            function: `worker.run` under `@spaces.GPU`, which only app.py may apply.
        """
        self.function = function
        process_age = time.time() - psutil.Process().create_time()  # It includes downloading and loading the models.
        deadline = time.monotonic() + START_UP_S - process_age
        for stage in self._stages:  # The quick stages of every model come before any slow one.
            for manager in self.compile_managers.values():
                # A call must end by the deadline even if it runs until the platform aborts it.
                available = (deadline - time.monotonic() - GPU_QUEUE_S) / DURATION_FACTOR
                if available >= MAX_CALL_S:
                    self._build_call_seconds = min(BUILD_CALL_S, available)
                    manager.run(stage)
        self._build_call_seconds = MAX_CALL_S

    def _prepare(self, model: str, stage: Stage) -> StageFailure | None:
        """Build and verify a stage in a GPU call. If that is aborted, the next finds its finished files on disk."""
        seconds = int(self._build_call_seconds) if stage is Stage.PACKAGE else MAX_CALL_S
        with self._one_call_at_a_time:
            log.info("Preparing %s for %s on the GPU.", stage.description, model)
            try:
                responses = list(self.function(GpuRequest(model, seconds, stage)))
            except Exception as error:  # The platform refused or aborted the call.
                return StageFailure.of(stage, getattr(error, "title", None) or error, is_transient=True)
        return next((response for response in responses if isinstance(response, StageFailure)), None)


class ZeroGpuSynthesizer(Synthesizer):
    """Generates speech in GPU calls. Its own engine runs on the CPU, as the fallback when no GPU is available."""

    def __init__(self, model: Model, settings: Settings, tune: bool, gpu: ZeroGpu) -> None:
        self._gpu = gpu
        self._why_no_cpu = "TTS_DEVICE=cuda rules out the CPU" if settings.device == "cuda" else None
        if not model.capabilities.cost.is_realtime_on_cpu:
            self._why_no_cpu = "this model is too slow on a CPU"
        super().__init__(model, settings, tune and not self._why_no_cpu)

    @property
    def notices(self) -> list[Notice]:
        return super().notices + [Notice(f"On the GPU: {text}", "path") for text in self._gpu_manager.notices]

    def describe(self, on_cpu: bool = False) -> dict[str, Any]:
        if on_cpu:
            return super().describe()
        sizes = list(self._gpu.worker.sizes) if self._gpu_stage is Stage.PACKAGE else []
        return super().describe() | {
            "path": "compiled" if sizes else "eager",
            "compiled_sizes": sizes,
            "compiling": self._gpu_manager.is_busy,
            "device": "zerogpu",
            "capacity": None,
        }

    def warm_up(self, wait: bool = False) -> None:
        """Retry every model's unfinished GPU stages, and compile this model for the CPU. Call this after launch."""
        for manager in self._gpu.compile_managers.values():
            manager.start(RETRY_DELAYS_S)
        if not self._why_no_cpu:
            super().warm_up(wait=False)

    def close(self) -> None:
        self._gpu_manager.stop()
        super().close()

    @property
    def _gpu_manager(self) -> CompileManager:
        return self._gpu.compile_managers[self.model.name]

    @property
    def _gpu_stage(self) -> Stage:
        """The stage for visitors' calls. CUDA graphs need no build, so they are used unless their check failed."""
        manager = self._gpu_manager
        return Stage.GRAPHS if Stage.GRAPHS in manager.pending else max(manager.ready, default=Stage.EAGER)

    @cached_property
    def _durations(self) -> DurationEstimator:
        return DurationEstimator(self.model.capabilities.cost, self._gpu.worker.weight_bytes)

    def _generate(self, state: RequestState, notices: list[Notice]) -> Outputs:
        cpu = self._why_no_cpu or self._generate_on_cpu
        driver = ZeroGpuDriver(self.model.name, self._gpu.function, cpu, self._gpu_stage, self._durations, notices)
        yield from driver.run(state)

    def _generate_on_cpu(self, state: RequestState) -> Outputs:
        super().warm_up(wait=False)
        return self.runtime.driver.run(state)
