"""One request on ZeroGPU: it is sized, sent to the GPU, and spoken on the CPU while the GPU does not answer."""

import logging
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from tts.engine.job import Job, Pieces
from tts.errors import BusyError, InputError, Notice, SpeechCancelledError, SynthesisError
from tts.models.protocols import Piece, Segment
from tts.zerogpu.call import GpuCall
from tts.zerogpu.durations import MOST_SECONDS, Durations
from tts.zerogpu.order import GpuFunction, Order, Stage, Timing

log = logging.getLogger(__name__)

HEAD_START = 0.3  # seconds in which a warm worker has answered
LOOK_SECONDS = 0.05  # between looks at whether the listener has left
RELEASE_SECONDS = 1.0  # until the GPU is given back, the same visitor's next request could not have its warm worker
CPU_FIRST = Notice("The GPU was not ready at once, so the first sentences are spoken on the CPU.", "cpu first")
LIVE = "A GPU cannot be held for text that is still being written"
# By the title that `spaces` gives its error.
REFUSALS = {
    "ZeroGPU quota exceeded": "Your GPU quota is spent",
    "ZeroGPU pending credits exceeded": "Your GPU quota is taken by other running tasks",
    "ZeroGPU illegal duration": "This text needs more GPU time than your account may ask for",
    "ZeroGPU queue timeout": "No GPU came free",
    "ZeroGPU client error": "No GPU could be had",
}
FAILED = "The GPU call failed"


@dataclass(frozen=True)
class ZeroGpuDriver:
    model: str
    gpu: GpuFunction
    cpu: Callable[[Job], Pieces] | str  # the same model on the CPU, or else why that may not be used
    stage: Stage
    durations: Durations
    notices: list[Notice]  # the request's

    def run(self, job: Job) -> Pieces:
        if job.live:
            yield from self._rest_on_cpu(job, LIVE)
            return
        segments, seconds = self._within_one_call(job)
        _check_wanted(job)
        if not segments:
            return
        order = Order(self.model, seconds, self.stage, tuple(segments), job.speed)
        with closing(GpuCall(self.gpu, order, partial(self.durations.record, segments))) as call:
            spoken = yield from self._until_answered(job, segments, call)
            if spoken < len(segments):
                yield from self._from_gpu(job, order, call, spoken)

    def _until_answered(self, job: Job, segments: Sequence[Segment], call: GpuCall) -> Generator[Piece, None, int]:
        """Returns how many segments the CPU spoke. Each is whole: two devices need not make the same of one."""
        spoken, due = 0, time.monotonic() + HEAD_START
        while spoken < len(segments) and not call.answered.wait(min(LOOK_SECONDS, max(0, due - time.monotonic()))):
            _check_wanted(job)
            if time.monotonic() < due:
                continue
            due = time.monotonic() + HEAD_START  # unless the CPU now speaks
            if isinstance(self.cpu, str):
                continue
            # It never waits in line: a CPU that is full leaves the segment to the GPU.
            alone = Job([segments[spoken]], job.speed, max_wait_seconds=0)
            with suppress(BusyError), closing(self.cpu(alone)) as pieces:
                for index, piece in enumerate(pieces):
                    _check_wanted(job)
                    if not spoken and not index:
                        self.notices.append(CPU_FIRST)
                    yield piece
                spoken, due = spoken + 1, 0
        return spoken

    def _from_gpu(self, job: Job, order: Order, call: GpuCall, spoken: int) -> Pieces:
        """The call makes every segment. The first `spoken` have been heard already."""
        made, within_segment, began = 0, False, time.monotonic()
        while made < len(order.segments):
            _check_wanted(job)
            try:
                piece = call.next_piece(LOOK_SECONDS)
            except Exception as error:
                reason = REFUSALS.get(getattr(error, "title", ""), FAILED)
                if reason == FAILED:
                    log.warning("%s: %r", FAILED, error)
                if (made or within_segment) and (taken := time.monotonic() - began) > order.seconds / 2:
                    self.durations.record(order.segments, Timing(0, 2 * taken, fresh=False))  # it may have overrun
                if within_segment:
                    raise SynthesisError(f"{FAILED} in the middle of a sentence. Try again.") from error
                job.segments = order.segments[max(made, spoken) :]
                yield from self._rest_on_cpu(job, reason)
                return
            if piece:
                if made >= spoken:
                    within_segment = not piece.last
                    yield piece
                made += piece.last
        call.wait(RELEASE_SECONDS)

    def _rest_on_cpu(self, job: Job, reason: str) -> Pieces:
        if isinstance(self.cpu, str):
            if reason == FAILED:
                raise SynthesisError(f"{reason}, and {self.cpu}. Try again.")
            fix = "Send the whole text at once" if reason == LIVE else "Sign in to Hugging Face, or try later"
            raise InputError(f"{reason}, and {self.cpu}. {fix}.")
        self.notices.append(Notice(f"{reason}, so this is spoken on the CPU, which is slower.", "cpu"))
        log.warning("A request is spoken on the CPU: %s.", reason)
        yield from self.cpu(job)

    def _within_one_call(self, job: Job) -> tuple[list[Segment], int]:
        segments: list[Segment] = []
        longest = total = 0.0
        seconds = 0
        for segment in job.segments:
            longest, total = max(longest, segment.prompt.expected_seconds), total + segment.prompt.expected_seconds
            if (seconds := self.durations.seconds(longest, total)) > MOST_SECONDS and segments:
                fits = segments[-1].sentence.words[-1].end
                raise InputError(
                    f"This text is too long for one ZeroGPU call. "
                    f"Its first {fits:,} characters would fit; send it in parts. No quota was spent."
                )
            segments.append(segment)
        return segments, min(seconds, MOST_SECONDS)


def _check_wanted(job: Job) -> None:
    if job.cancelled:
        raise SpeechCancelledError
