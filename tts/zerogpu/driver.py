"""One request on ZeroGPU: it is cut into calls that fit, and spoken on the CPU while the GPU does not answer."""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

from tts.engine.request import Outputs, RequestState, paced_seconds
from tts.errors import BusyError, InputError, Notice, SpeechCancelledError, SynthesisError
from tts.models.segments import Segment, SegmentOutput
from tts.zerogpu.call import GpuCall
from tts.zerogpu.durations import MOST_SECONDS, Durations
from tts.zerogpu.messages import GpuFunction, GpuRequest, GpuTiming, Stage

log = logging.getLogger(__name__)

HEAD_START = 0.3  # seconds in which a warm worker has answered
LOOK_SECONDS = 0.05  # between looks at whether the listener has left
RELEASE_SECONDS = 1.0  # until the GPU is given back, the same visitor's next request could not have its warm worker
NEXT_CALL_SECONDS = 30  # of speech left to read from one call, at which the next begins
CPU_FIRST = Notice("The GPU was not ready at once, so the first sentences are spoken on the CPU.", "cpu first")
CPU_BETWEEN = Notice("The GPU was not ready for the next part, so some of that is spoken on the CPU.", "cpu first")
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
    cpu: Callable[[RequestState], Outputs] | str  # the same model on the CPU, or else why that may not be used
    stage: Stage
    durations: Durations
    notices: list[Notice]  # the request's

    def run(self, job: RequestState) -> Outputs:
        if job.live:
            yield from self._rest_on_cpu(job, LIVE)
            return
        orders = self._orders(job, job.segments)
        with ExitStack() as calls:

            def begin_next() -> GpuCall | None:
                if not (order := next(orders, None)):
                    return None
                _check_wanted(job)
                on_timing = partial(self.durations.record, order.segments)
                return calls.enter_context(closing(GpuCall(self.gpu, order, on_timing)))

            call = first = begin_next()
            while call:
                following, unread = None, sum(map(paced_seconds, call.order.segments))
                for piece in self._of_call(job, call, orders, call is first):
                    yield piece
                    if piece.last and piece.segment:
                        unread -= paced_seconds(piece.segment)
                    # Not sooner: quota should go only on what will be heard.
                    if not following and call.is_complete and unread < NEXT_CALL_SECONDS * job.speed:
                        following = begin_next()
                call.close()
                call = following or begin_next()

    def _of_call(self, job: RequestState, call: GpuCall, later: Iterator[GpuRequest], is_first: bool) -> Outputs:
        spoken = yield from self._until_answered(job, call, is_first)
        if spoken < len(call.order.segments):
            yield from self._from_gpu(job, call, spoken, later)

    def _until_answered(self, job: RequestState, call: GpuCall, is_first: bool) -> Generator[SegmentOutput, None, int]:
        """Returns how many segments the CPU spoke. Each is whole: two devices need not make the same of one."""
        segments, spoken, due = call.order.segments, 0, time.monotonic() + HEAD_START
        while spoken < len(segments) and not call.answered.wait(min(LOOK_SECONDS, max(0, due - time.monotonic()))):
            _check_wanted(job)
            if time.monotonic() < due:
                continue
            due = time.monotonic() + HEAD_START  # unless the CPU now speaks
            if isinstance(self.cpu, str):
                continue
            # It never waits in line: a CPU that is full leaves the segment to the GPU.
            alone = RequestState([segments[spoken]], job.speed, max_wait_seconds=0)
            with suppress(BusyError), closing(self.cpu(alone)) as pieces:
                for index, piece in enumerate(pieces):
                    _check_wanted(job)
                    if not spoken and not index:
                        self.notices.append(CPU_FIRST if is_first else CPU_BETWEEN)
                    yield piece
                spoken, due = spoken + 1, 0
        return spoken

    def _from_gpu(self, job: RequestState, call: GpuCall, spoken: int, later: Iterator[GpuRequest]) -> Outputs:
        """The call makes every segment. The first `spoken` have been heard already."""
        order, made, within_segment, began = call.order, 0, False, time.monotonic()
        while made < len(order.segments):
            _check_wanted(job)
            try:
                piece = call.next_piece(LOOK_SECONDS)
            except Exception as error:
                reason = REFUSALS.get(getattr(error, "title", ""), FAILED)
                if reason == FAILED:
                    log.warning("%s: %r", FAILED, error)
                # It may have overrun. But a reader who paused made it no longer.
                if (made or within_segment) and (taken := time.monotonic() - began) > order.seconds / 2:
                    self.durations.record(order.segments, GpuTiming(0, 2 * min(taken, order.seconds), fresh=False))
                if within_segment:
                    raise SynthesisError(f"{FAILED} in the middle of a sentence. Try again.") from error
                rest = (segment for each in later for segment in each.segments)
                job.segments = chain(order.segments[max(made, spoken) :], rest)
                yield from self._rest_on_cpu(job, reason)
                return
            if piece:
                if made >= spoken:
                    within_segment = not piece.last
                    yield piece
                made += piece.last
        call.wait(RELEASE_SECONDS)

    def _rest_on_cpu(self, job: RequestState, reason: str) -> Outputs:
        if isinstance(self.cpu, str):
            if reason == FAILED:
                raise SynthesisError(f"{reason}, and {self.cpu}. Try again.")
            fix = "Send the whole text at once" if reason == LIVE else "Sign in to Hugging Face, or try later"
            raise InputError(f"{reason}, and {self.cpu}. {fix}.")
        self.notices.append(Notice(f"{reason}, so this is spoken on the CPU, which is slower.", "cpu"))
        log.warning("A request is spoken on the CPU: %s.", reason)
        yield from self.cpu(job)

    def _orders(self, job: RequestState, segments: Iterable[Segment]) -> Iterator[GpuRequest]:
        """As few as will hold the text. Each is sized when it is asked for, by what the calls before it took."""
        taken: list[Segment] = []
        longest, total, seconds = 0.0, 0.0, 0
        for segment in segments:
            length = segment.prompt.expected_seconds
            if taken and self.durations.seconds(max(longest, length), total + length) > MOST_SECONDS:
                yield GpuRequest(self.model, seconds, self.stage, tuple(taken), job.speed)
                taken, longest, total = [], 0.0, 0.0
            taken.append(segment)
            longest, total = max(longest, length), total + length
            seconds = min(self.durations.seconds(longest, total), MOST_SECONDS)
        if taken:
            yield GpuRequest(self.model, seconds, self.stage, tuple(taken), job.speed)


def _check_wanted(job: RequestState) -> None:
    if job.cancelled:
        raise SpeechCancelledError
