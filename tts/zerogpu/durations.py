"""Estimates the GPU time to ask for. Too little gets a call aborted. Too much queues longer and is refused sooner.

The first calls ask for what the model's `Cost` guesses: by default 4 s, 1 s for each GB of weights, and 0.08 s for each
second of speech. Later calls ask for 1.5 times the slowest of the last 16 fresh starts, and for twice the time that
speech took in the last 16 calls.
"""

import math
from collections import deque
from collections.abc import Sequence

from tts.models.base import Cost
from tts.models.segments import Segment
from tts.zerogpu.messages import GpuTiming

MAX_CALL_S = 80  # `spaces` may multiply this by 1.5, and an anonymous visitor has 120 s a day.
HISTORY_CALLS = 16
WORK_SAFETY_FACTOR, START_SAFETY_FACTOR = 2.0, 1.5
# First estimates for a new worker, which initializes CUDA and copies in the weights of every model.
WORKER_START_S, COPY_BYTES_PER_S = 4.0, 1e9
PRIOR_WEIGHT_S = 4.0  # The model's own estimate counts as one measured call of this length.


class DurationEstimator:
    """Starts from one model's `Cost`, and corrects it with the timings of recent calls. It is thread-safe."""

    def __init__(self, cost: Cost, weight_bytes: int) -> None:
        self._cost = cost
        self._starts = deque([(WORKER_START_S + weight_bytes / COPY_BYTES_PER_S) / START_SAFETY_FACTOR], HISTORY_CALLS)
        # The predicted and the actual seconds of each call's work.
        self._works = deque([(PRIOR_WEIGHT_S, PRIOR_WEIGHT_S / WORK_SAFETY_FACTOR)], HISTORY_CALLS)

    def seconds(self, longest: float, total: float) -> int:
        """Return the time to ask for, given the seconds of audio in the longest segment and in all of them.

        It always includes a start-up, because any call may get a new worker.
        """
        predicted, actual = map(sum, zip(*self._works.copy(), strict=True))
        work = self._predict(longest, total) * actual / predicted
        return math.ceil(START_SAFETY_FACTOR * max(self._starts.copy()) + WORK_SAFETY_FACTOR * work)

    def record(self, segments: Sequence[Segment], timing: GpuTiming) -> None:
        lengths = [segment.prompt.expected_seconds for segment in segments]
        self._works.append((self._predict(max(lengths), sum(lengths)), timing.work_seconds))
        if timing.is_new_worker:  # The limit stops one slow start from leaving no time for any text.
            self._starts.append(min(timing.start_seconds, MAX_CALL_S / 4))

    def _predict(self, longest: float, total: float) -> float:
        return self._cost.gpu_seconds_alone * longest + self._cost.gpu_seconds_batched * (total - longest)
