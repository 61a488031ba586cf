"""Runs one request on ZeroGPU. It is split into calls that fit the time limit, and the CPU covers for a late GPU.

A text that would need over 80 s is split between segments. The next call begins when the client has 30 s of audio left
to read, so a client that stops spends no more quota. Text that is still being written is spoken on the CPU.
"""

import logging
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

from tts.compilation.manager import Stage
from tts.engine.request import Outputs, RequestState
from tts.errors import BusyError, InputError, Notice, SpeechCancelledError, SynthesisError
from tts.models.segments import Segment, SegmentOutput
from tts.zerogpu.call import GpuCall
from tts.zerogpu.durations import MAX_CALL_S, DurationEstimator
from tts.zerogpu.messages import GpuFunction, GpuRequest, GpuTiming

log = logging.getLogger(__name__)

GPU_WAIT_S = 0.3  # A warm worker responds within this time. After it, the CPU starts to speak.
CANCEL_POLL_S = 0.05
RELEASE_WAIT_S = 1.0  # Until the GPU is released, the same visitor's next request could not reuse the warm worker.
NEXT_CALL_BUFFER_S = 30  # The next call starts when this much audio of the previous one is left to read.
CPU_FIRST = Notice("The GPU was not ready at once, so the first sentences are spoken on the CPU.", "cpu first")
CPU_BETWEEN = Notice("The GPU was not ready for the next part, so some of that is spoken on the CPU.", "cpu first")
LIVE_TEXT = "A GPU cannot be held for text that is still being written"
CALL_FAILED = "The GPU call failed"
# By the title that `spaces` gives its error.
REFUSALS = {
    "ZeroGPU quota exceeded": "Your GPU quota is spent",
    "ZeroGPU pending credits exceeded": "Your GPU quota is taken by other running tasks",
    "ZeroGPU illegal duration": "This text needs more GPU time than your account may ask for",
    "ZeroGPU queue timeout": "No GPU became free in time",
    "ZeroGPU client error": "No GPU is available",
}


@dataclass(frozen=True)
class ZeroGpuDriver:
    model: str
    gpu: GpuFunction
    cpu: Callable[[RequestState], Outputs] | str  # Runs the same model on the CPU, or says why that is not possible.
    stage: Stage
    durations: DurationEstimator
    notices: list[Notice]  # The request's notices, which this appends to.

    def run(self, state: RequestState) -> Outputs:
        """Yield the request's audio in order. Closing the generator cancels its GPU calls."""
        if state.is_live:
            yield from self._finish_on_cpu(state, LIVE_TEXT)
            return
        requests = self._split(state, state.segments)
        with ExitStack() as calls:

            def start_next_call() -> GpuCall | None:
                if not (request := next(requests, None)):
                    return None
                _raise_if_cancelled(state)
                on_timing = partial(self.durations.record, request.segments)
                return calls.enter_context(closing(GpuCall(self.gpu, request, on_timing)))

            call = first_call = start_next_call()
            while call:
                next_call, unread = None, sum(segment.expected_playback_seconds for segment in call.request.segments)
                for output in self._outputs_of(state, call, requests, call is first_call):
                    yield output
                    if output.last and output.segment:
                        unread -= output.segment.expected_playback_seconds
                    # Starting sooner would spend quota on audio that may never be played.
                    if not next_call and call.is_complete and unread < NEXT_CALL_BUFFER_S * state.speed:
                        next_call = start_next_call()
                call.close()
                call = next_call or start_next_call()

    def _outputs_of(self, state: RequestState, call: GpuCall, later: Iterator[GpuRequest], is_first: bool) -> Outputs:
        cpu_segments = yield from self._on_cpu_until_response(state, call, is_first)
        if cpu_segments < len(call.request.segments):
            yield from self._from_gpu(state, call, cpu_segments, later)

    def _on_cpu_until_response(
        self, state: RequestState, call: GpuCall, is_first: bool
    ) -> Generator[SegmentOutput, None, int]:
        """Return how many segments the CPU spoke. Each is finished, because two devices may give different audio."""
        segments, spoken, due = call.request.segments, 0, time.monotonic() + GPU_WAIT_S
        while spoken < len(segments) and not call.responded.wait(min(CANCEL_POLL_S, max(0, due - time.monotonic()))):
            _raise_if_cancelled(state)
            if time.monotonic() < due:
                continue
            due = time.monotonic() + GPU_WAIT_S  # This applies only if the CPU cannot take the segment.
            if isinstance(self.cpu, str):
                continue
            # The segment never queues. If the CPU is at capacity, it is left to the GPU.
            single = RequestState([segments[spoken]], state.speed, max_wait_seconds=0)
            with suppress(BusyError), closing(self.cpu(single)) as outputs:
                for index, output in enumerate(outputs):
                    _raise_if_cancelled(state)
                    if not spoken and not index:
                        self.notices.append(CPU_FIRST if is_first else CPU_BETWEEN)
                    yield output
                spoken, due = spoken + 1, 0
        return spoken

    def _from_gpu(self, state: RequestState, call: GpuCall, cpu_segments: int, later: Iterator[GpuRequest]) -> Outputs:
        """Yield the call's audio, except for the leading segments that the CPU has already spoken."""
        request, received, is_mid_segment, started = call.request, 0, False, time.monotonic()
        while received < len(request.segments):
            _raise_if_cancelled(state)
            try:
                output = call.next_output(CANCEL_POLL_S)
            except Exception as error:
                reason = REFUSALS.get(getattr(error, "title", ""), CALL_FAILED)
                if reason == CALL_FAILED:
                    log.warning("%s: %r", CALL_FAILED, error)
                # The call may have been aborted for overrunning, so ask for more next time. The elapsed time is capped,
                # because it includes any pauses of the reader.
                if (received or is_mid_segment) and (elapsed := time.monotonic() - started) > request.seconds / 2:
                    self.durations.record(request.segments, GpuTiming(0, 2 * min(elapsed, request.seconds), False))
                if is_mid_segment:
                    raise SynthesisError(f"{CALL_FAILED} in the middle of a sentence. Try again.") from error
                rest = (segment for each in later for segment in each.segments)
                state.segments = chain(request.segments[max(received, cpu_segments) :], rest)
                yield from self._finish_on_cpu(state, reason)
                return
            if output:
                if received >= cpu_segments:
                    is_mid_segment = not output.last
                    yield output
                received += output.last
        call.wait(RELEASE_WAIT_S)

    def _finish_on_cpu(self, state: RequestState, reason: str) -> Outputs:
        if isinstance(self.cpu, str):
            if reason == CALL_FAILED:
                raise SynthesisError(f"{reason}, and {self.cpu}. Try again.")
            fix = "Send the whole text at once" if reason == LIVE_TEXT else "Sign in to Hugging Face, or try later"
            raise InputError(f"{reason}, and {self.cpu}. {fix}.")
        self.notices.append(Notice(f"{reason}, so this is spoken on the CPU, which is slower.", "cpu"))
        log.warning("A request is spoken on the CPU: %s.", reason)
        yield from self.cpu(state)

    def _split(self, state: RequestState, segments: Iterable[Segment]) -> Iterator[GpuRequest]:
        """Yield as few calls as hold the segments. Each is sized lazily, so it uses the timings of those before it."""
        group: list[Segment] = []
        longest, total, seconds = 0.0, 0.0, 0
        for segment in segments:
            length = segment.prompt.expected_seconds
            if group and self.durations.seconds(max(longest, length), total + length) > MAX_CALL_S:
                yield GpuRequest(self.model, seconds, self.stage, tuple(group), state.speed)
                group, longest, total = [], 0.0, 0.0
            group.append(segment)
            longest, total = max(longest, length), total + length
            seconds = min(self.durations.seconds(longest, total), MAX_CALL_S)
        if group:
            yield GpuRequest(self.model, seconds, self.stage, tuple(group), state.speed)


def _raise_if_cancelled(state: RequestState) -> None:
    if state.cancelled:
        raise SpeechCancelledError
