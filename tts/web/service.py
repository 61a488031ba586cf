"""What every route shares."""

import logging
import sys
from collections.abc import Generator

from tts import text as front_end
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.web.admission import Admission
from tts.web.metrics import Metrics
from tts.web.pool import ModelPool
from tts.zerogpu.messages import GpuFunction, GpuRequest, GpuResponse
from tts.zerogpu.space import ZeroGpu

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
SWITCH_SECONDS = 0.0002  # the engine asks for the GIL after each operator, and would wait 5 ms for it each time


class Service:
    def __init__(self, settings: Settings) -> None:
        logging.basicConfig(format=LOG_FORMAT)
        logging.getLogger("tts").setLevel(settings.log_level.upper())
        sys.setswitchinterval(SWITCH_SECONDS)
        self.settings, self.metrics, self.admission = settings, Metrics(), Admission()
        self._gpu = ZeroGpu(settings) if settings.zero_gpu and settings.device != "cpu" else None
        self.models = ModelPool(settings, self._gpu.open if self._gpu else Synthesizer.open)
        self.default = self.models.default
        front_end.warm_up()
        self.default.model.tokenize("Ready.")
        if self._gpu:
            self.models.load_all()
        else:
            list(self.default.stream("Ready.", seed=0))

    def run_on_gpu(self, order: GpuRequest) -> Generator[GpuResponse, None, None]:
        """The body of the `@spaces.GPU` function."""
        assert self._gpu is not None
        yield from self._gpu.worker.run(order)

    def use_gpu(self, function: GpuFunction) -> None:
        """`function` is `run_on_gpu` under `@spaces.GPU`. Off ZeroGPU the engine's thread serves everyone instead."""
        if self._gpu:
            self._gpu.start(function)
