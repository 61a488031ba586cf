"""Generates a failed segment again, for callers that have not sent its audio to anyone yet.

A take is the list of outputs from one attempt at a segment.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from tts.engine.request import Outputs, RequestState
from tts.errors import SpeechCancelledError
from tts.models.segments import Segment, SegmentOutput

MAX_ATTEMPTS = 3
SILENCE_PEAK = 10 ** (-50 / 20)  # -50 dBFS, before levelling.

Run = Callable[[RequestState], Outputs]


def is_audible(output: SegmentOutput) -> bool:
    return bool(np.abs(output.samples).max(initial=0) > SILENCE_PEAK)


def has_words(segment: Segment) -> bool:
    """Return False for a segment of punctuation alone, where silence is the correct result."""
    return any(character.isalnum() for character in segment.sentence.spoken)


def has_failed(segment: Segment, take: Sequence[SegmentOutput]) -> bool:
    """Return True if the take reached its length cap, or is silent although the segment has words."""
    return take[-1].capped or (has_words(segment) and not any(map(is_audible, take)))


def segment_outputs(first: SegmentOutput, rest: Iterator[SegmentOutput]) -> Iterator[SegmentOutput]:
    """Yield `first` and the following outputs, up to the last of its segment."""
    yield (output := first)
    while not output.last:
        yield (output := next(rest))


def next_segments(outputs: Iterator[SegmentOutput], count: int) -> Outputs:
    """Yield the outputs of the next `count` segments."""
    for _ in range(count):
        yield from segment_outputs(next(outputs), outputs)


def reseeded(segment: Segment, attempt: int) -> Segment:
    """Return the segment with other noise, which depends only on its own seed and on `attempt`."""
    seed = int(np.random.SeedSequence(segment.seed, spawn_key=[attempt]).generate_state(1, np.uint64)[0])
    return replace(segment, seed=(seed, segment.seed[1]))


def run_with_retries(run: Run, state: RequestState) -> Outputs:
    """Yield what `run(state)` would, but hold back each segment until it is complete, and replace it if it failed."""
    planned: deque[Segment] = deque()  # The segment that comes back with an output lacks its voice state.

    def remember(segments: Iterable[Segment]) -> Iterator[Segment]:
        for segment in segments:
            planned.append(segment)
            yield segment

    state.segments = remember(state.segments)
    with closing(run(state)) as outputs:
        for first in outputs:
            take = list(segment_outputs(first, outputs))
            yield from _best_take(run, state, planned.popleft(), take)


def _best_take(
    run: Run, parent: RequestState, segment: Segment, first_take: list[SegmentOutput]
) -> list[SegmentOutput]:
    """Return the first take that succeeds. If none does, return the first that has any sound."""
    if not has_failed(segment, first_take) or not segment.temperature:  # At temperature 0 the seed has no effect.
        return first_take
    takes = [first_take]
    for attempt in range(1, MAX_ATTEMPTS):
        # The parent is already admitted. In the queue, the retry could wait forever for that parent to finish.
        retry = RequestState([reseeded(segment, attempt)], parent.speed, parent.priority, skips_queue=True)
        with closing(run(retry)) as outputs:
            takes.append(list(_until_cancelled(parent, outputs)))
        if not has_failed(segment, takes[-1]):
            return takes[-1]
    return next((take for take in takes if any(map(is_audible, take))), first_take)


def _until_cancelled(parent: RequestState, outputs: Outputs) -> Outputs:
    """Yield a retry's outputs, and raise `SpeechCancelledError` as soon as its parent request is cancelled."""
    while not parent.cancelled:
        if (output := next(outputs, None)) is None:
            return
        yield output
    raise SpeechCancelledError
