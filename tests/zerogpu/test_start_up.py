"""A Space that has not started within 30 minutes fails, so the start-up calls must fit in that time."""

from types import SimpleNamespace

import psutil
import pytest

from tts.compilation.manager import Stage
from tts.settings import Settings
from tts.zerogpu import space

START_LIMIT_SECONDS = 30 * 60
QUEUE_SECONDS, DURATION_FACTOR = 60, 1.5  # `spaces` may wait this long for a GPU, and asks for this much more time.


@pytest.mark.parametrize("loading_seconds", [0, 400, 1000, 1700])
@pytest.mark.parametrize("models", [1, 3])
def test_hung_builds_respect_start_up_deadline(monkeypatch, loading_seconds, models):
    age, stages = SimpleNamespace(seconds=loading_seconds), []
    created = psutil.Process().create_time()
    clock = SimpleNamespace(time=lambda: created + age.seconds, monotonic=lambda: age.seconds)
    monkeypatch.setattr(space, "time", clock)
    monkeypatch.setattr(space, "GpuWorker", lambda settings: None)

    def gpu(order):
        stages.append(order.stage)
        age.seconds += QUEUE_SECONDS + (DURATION_FACTOR * order.seconds if order.stage == Stage.PACKAGE else 20)
        if order.stage == Stage.PACKAGE:
            raise RuntimeError("GPU task aborted")
        yield from ()

    zero_gpu = space.ZeroGpu(Settings.from_env(compile="aot"))
    for number in range(models):
        zero_gpu.add_compile_manager(f"model {number}")
    zero_gpu.start(gpu)
    assert age.seconds <= max(loading_seconds, START_LIMIT_SECONDS - 120)
    assert loading_seconds > 400 or Stage.PACKAGE in stages
