"""The GPU time to ask for. Too little gets a call aborted; too much is refused sooner, and waits longer in line."""

import math
from collections import deque
from collections.abc import Sequence

from tts.models.segments import Cost, Segment
from tts.zerogpu.messages import GpuTiming

MOST_SECONDS = 80  # `spaces` may ask for half as much again, and an anonymous visitor has 120 a day
REMEMBERED = 16  # calls
WORK_MARGIN, START_MARGIN = 2.0, 1.5
# First guesses, for a fresh worker: it starts CUDA, and copies in the weights of every model.
START_SECONDS, BYTES_A_SECOND = 4.0, 1e9
GUESS_WEIGHT = 4.0  # the model's own guess counts as a call of this many seconds


class Durations:
    """For one model. It starts from the model's `Cost`, and follows the calls that it is told of."""

    def __init__(self, cost: Cost, weight_bytes: int) -> None:
        self._cost = cost
        self._starts = deque([(START_SECONDS + weight_bytes / BYTES_A_SECOND) / START_MARGIN], REMEMBERED)
        self._works = deque([(GUESS_WEIGHT, GUESS_WEIGHT / WORK_MARGIN)], REMEMBERED)  # as guessed, and as taken

    def seconds(self, longest: float, total: float) -> int:
        """Given the seconds of speech in the longest segment and in all. Any call may get a fresh worker."""
        guessed, taken = map(sum, zip(*self._works.copy(), strict=True))
        work = self._guess(longest, total) * taken / guessed
        return math.ceil(START_MARGIN * max(self._starts.copy()) + WORK_MARGIN * work)

    def record(self, segments: Sequence[Segment], timing: GpuTiming) -> None:
        lengths = [segment.prompt.expected_seconds for segment in segments]
        self._works.append((self._guess(max(lengths), sum(lengths)), timing.work))
        if timing.fresh:
            self._starts.append(min(timing.start, MOST_SECONDS / 4))  # one slow start must not rule out every text

    def _guess(self, longest: float, total: float) -> float:
        return self._cost.alone * longest + self._cost.batched * (total - longest)
