"""Makes further takes of a book's segments, and chooses the best with the verifier."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from tts.books.recordings import Recording
from tts.books.verification import Verifier
from tts.engine.request import Priority, RequestState
from tts.errors import InputError
from tts.models.segments import Segment, SegmentOutput
from tts.synthesis.retries import MAX_ATTEMPTS, next_segments, reseeded, run_with_retries
from tts.synthesis.synthesizer import Synthesizer

MAX_RETAKES = 2  # For a segment that fails verification.


@dataclass(frozen=True)
class TakeOptions:
    """Which takes to replace. `make_audiobook` documents the fields. Validation makes `retake` a tuple."""

    verify: bool | str = False
    retake: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        phrases = tuple(self.retake) if isinstance(self.retake, list | tuple) else (self.retake,)
        if not all(isinstance(phrase, str) for phrase in phrases):
            raise InputError("A retake needs some words of the sentence, or a list of such texts.", "retake")
        vars(self).update(retake=phrases)


def next_recording(outputs: Iterator[SegmentOutput]) -> Recording:
    """Join the outputs of the next segment."""
    take = list(next_segments(outputs, 1))
    return Recording(np.concatenate([each.samples for each in take]), True, take[-1].capped, take[-1].token_starts)


def new_takes(synthesizer: Synthesizer, takes: Sequence[tuple[Segment, int]]) -> list[Recording]:
    """Generate each segment with the seed of the given take. The first take is number 0."""
    segments = [reseeded(segment, MAX_ATTEMPTS + number) for segment, number in takes]  # Retries use the lower seeds.
    state = RequestState(segments, priority=Priority.BATCH)
    with closing(run_with_retries(synthesizer.runtime.driver.run, state)) as outputs:
        return [replace(next_recording(outputs), retakes=number) for _, number in takes]


def best_takes(
    synthesizer: Synthesizer, verifier: Verifier, segments: Sequence[Segment], recordings: Sequence[Recording]
) -> list[Recording]:
    """Verify the recordings, and return the best take of each with its `fault`. A user's choice is never replaced."""
    best = list(recordings)
    verdicts = verifier.check([(one.sentence.spoken, each.samples) for one, each in zip(segments, best, strict=True)])
    for _ in range(MAX_RETAKES):
        can_improve = [one.temperature and not each.is_chosen for one, each in zip(segments, best, strict=True)]
        if not (bad := [at for at, verdict in enumerate(verdicts) if verdict.fault and can_improve[at]]):
            break
        takes = new_takes(synthesizer, [(segments[at], best[at].retakes + 1) for at in bad])
        checked = verifier.check(
            [(segments[at].sentence.spoken, take.samples) for at, take in zip(bad, takes, strict=True)]
        )
        for at, take, verdict in zip(bad, takes, checked, strict=True):
            if verdict.size < verdicts[at].size:
                best[at], verdicts[at] = take, verdict
            best[at] = replace(best[at], retakes=take.retakes)
    return [
        replace(each, checked_by=verifier.name, fault=verdict.fault)
        for each, verdict in zip(best, verdicts, strict=True)
    ]
