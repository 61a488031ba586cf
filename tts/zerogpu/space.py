"""The models of a ZeroGPU Space, as its web process holds them. That process never starts CUDA."""

from functools import cached_property
from typing import Any

from tts.engine.request import Outputs, RequestState
from tts.errors import Notice
from tts.models.abilities import cost_of
from tts.models.segments import Model
from tts.settings import Settings
from tts.synthesis.planning import Plan
from tts.synthesis.synthesizer import Synthesizer
from tts.zerogpu.driver import ZeroGpuDriver
from tts.zerogpu.durations import Durations
from tts.zerogpu.messages import GpuFunction, Stage
from tts.zerogpu.tuner import GpuTuner
from tts.zerogpu.worker import GpuWorker


class ZeroGpu:
    """What the models share. Open them all, and then call `start`, on the main thread and before launch."""

    function: GpuFunction

    def __init__(self, settings: Settings) -> None:
        self.worker = GpuWorker(settings)
        self.tuner = GpuTuner(lambda order: self.function(order), settings.compile)

    def open(self, settings: Settings) -> Synthesizer:
        synthesizer = ZeroGpuSynthesizer.open(settings, gpu=self)
        self.worker.hold(synthesizer.model)
        self.tuner.add(synthesizer.model.name)
        return synthesizer

    def start(self, function: GpuFunction) -> None:
        """`function` is `worker.run` under `@spaces.GPU`, which only app.py may apply."""
        self.function = function
        self.tuner.during_start_up()


class ZeroGpuSynthesizer(Synthesizer):
    """Speaks in GPU calls. Its own engine stays on the CPU, for when the GPU does not answer."""

    def __init__(self, model: Model, settings: Settings, tune: bool, gpu: ZeroGpu) -> None:
        self._gpu, self._cost = gpu, cost_of(model)
        self._why_no_cpu = "TTS_DEVICE=cuda rules out the CPU" if settings.device == "cuda" else None
        if not self._cost.suits_cpu:
            self._why_no_cpu = "this model is too slow on a CPU"
        super().__init__(model, settings, tune and not self._why_no_cpu)

    @property
    def notices(self) -> list[Notice]:
        notice = self._gpu.tuner.readiness[self.model.name].notice
        return super().notices + ([Notice(notice, "path")] if notice else [])

    def describe(self, on_cpu: bool = False) -> dict[str, Any]:
        readiness = self._gpu.tuner.readiness[self.model.name]
        sizes = list(self._gpu.worker.sizes) if readiness.stage == Stage.PACKAGE else []
        on_gpu = {"path": "compiled" if sizes else "eager", "compiled_sizes": sizes, "compiling": readiness.busy}
        return super().describe() | ({} if on_cpu else on_gpu | {"device": "zerogpu", "capacity": None})

    def warm_up(self, wait: bool = False) -> None:
        """Call this after launch."""
        self._gpu.tuner.keep_trying()
        if not self._why_no_cpu:
            super().warm_up(wait=False)

    def close(self) -> None:
        self._gpu.tuner.stop()
        super().close()

    @cached_property
    def _durations(self) -> Durations:
        return Durations(self._cost, self._gpu.worker.weight_bytes)

    def _pieces(self, job: RequestState, plan: Plan) -> Outputs:
        gpu, name = self._gpu, self.model.name
        stage, cpu = gpu.tuner.readiness[name].stage, self._why_no_cpu or self._on_cpu
        yield from ZeroGpuDriver(name, gpu.function, cpu, stage, self._durations, plan.notices).run(job)

    def _on_cpu(self, job: RequestState) -> Outputs:
        super().warm_up(wait=False)
        return self.runtime.driver.run(job)
