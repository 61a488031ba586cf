"""Several requests as one job, so that their segments share steps and none waits in line behind another."""

from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import chain

from tts.engine.request import Outputs, RequestState
from tts.synthesis.planning import Plan
from tts.synthesis.postprocess import PostProcessor
from tts.synthesis.speech import Audio

# The speed of the job's listener. Nobody plays it as it is made, so the scheduler may fill every step from the first
# sound on, and anyone who is listening goes first.
UNHURRIED = 0.01


def clips_of(plans: Sequence[Plan], run: Callable[[RequestState, Plan], Outputs]) -> list[Audio]:
    segments = [list(plan) for plan in plans]
    job = RequestState(chain(*segments), UNHURRIED)
    with closing(run(job, plans[0])) as pieces:
        return [
            Audio.of(PostProcessor(plan).chunks(_next_segments(pieces, len(own))), plan.seed)
            for plan, own in zip(plans, segments, strict=True)
        ]


def _next_segments(pieces: Outputs, count: int) -> Outputs:
    while count:
        yield (piece := next(pieces))
        count -= piece.last
