"""Generates a failed segment again, for callers that have not sent its audio to anyone yet.

A take is the list of pieces from one attempt at a segment.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from tts.engine.request import Outputs, RequestState
from tts.models.segments import Segment, SegmentOutput

MAX_ATTEMPTS = 3
SILENCE_PEAK = 10 ** (-50 / 20)  # -50 dBFS, before levelling.

Run = Callable[[RequestState], Outputs]


def is_audible(piece: SegmentOutput) -> bool:
    return bool(np.abs(piece.samples).max(initial=0) > SILENCE_PEAK)


def has_words(segment: Segment) -> bool:
    """Return False for a segment of punctuation alone, where silence is the correct result."""
    return any(character.isalnum() for character in segment.sentence.spoken)


def has_failed(segment: Segment, take: Sequence[SegmentOutput]) -> bool:
    """Return True if the take reached its length cap, or is silent although the segment has words."""
    return take[-1].capped or (has_words(segment) and not any(map(is_audible, take)))


def pieces_of_segment(first: SegmentOutput, rest: Iterator[SegmentOutput]) -> Iterator[SegmentOutput]:
    """Yield `first` and the following pieces, up to the last of its segment."""
    yield (piece := first)
    while not piece.last:
        yield (piece := next(rest))


def run_with_retries(run: Run, job: RequestState) -> Outputs:
    """Yield what `run(job)` would, but hold back each segment until it is complete, and replace it if it failed."""
    planned: deque[Segment] = deque()  # The segment that comes back with a piece lacks its voice state.

    def remember(segments: Iterable[Segment]) -> Iterator[Segment]:
        for segment in segments:
            planned.append(segment)
            yield segment

    job.segments = remember(job.segments)
    with closing(run(job)) as pieces:
        for first in pieces:
            take = list(pieces_of_segment(first, pieces))
            yield from _best_take(run, planned.popleft(), take, job.speed)


def _best_take(run: Run, segment: Segment, first_take: list[SegmentOutput], speed: float) -> list[SegmentOutput]:
    """Return the first take that succeeds. If none does, return the first that has any sound."""
    if not has_failed(segment, first_take) or not segment.temperature:  # At temperature 0 the seed has no effect.
        return first_take
    takes = [first_take]
    for attempt in range(1, MAX_ATTEMPTS):
        seed = int(np.random.SeedSequence(segment.seed, spawn_key=[attempt]).generate_state(1, np.uint64)[0])
        # The retry belongs to a request that was already admitted. In the queue, it could wait behind that request.
        job = RequestState([replace(segment, seed=(seed, segment.seed[1]))], speed, begun=True, heard_until=math.inf)
        takes.append(list(run(job)))
        if not has_failed(segment, takes[-1]):
            return takes[-1]
    return next((take for take in takes if any(map(is_audible, take))), first_take)
