"""The parent's side of ZeroGPU: it sizes a request, calls the GPU function, and falls back to the CPU."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing

import gradio as gr

from tts.engine.job import Job
from tts.errors import InputError, SynthesisError
from tts.models.protocols import Piece, Segment
from tts.synthesis.synthesizer import Synthesizer
from tts.zerogpu.worker import MOST_SECONDS, GpuWorker, Order, gpu_seconds

log = logging.getLogger(__name__)

GpuFunction = Callable[[Order], Generator[Piece, None, None]]

ON_CPU = "so this is spoken on the CPU, which is slower."
# By the title that `spaces` gives its error.
REFUSALS = {
    "ZeroGPU quota exceeded": "Your GPU quota is spent",
    "ZeroGPU pending credits exceeded": "Your GPU quota is taken by other running tasks",
    "ZeroGPU illegal duration": "This text needs more GPU time than your account may ask for",
    "ZeroGPU queue timeout": "No GPU came free",
    "ZeroGPU client error": "No GPU could be had",
}


class ZeroGpuDriver:
    """Takes the place of a synthesizer's own driver, which stays on for the CPU."""

    def __init__(self, synthesizer: Synthesizer, worker: GpuWorker, gpu: GpuFunction, may_use_cpu: bool) -> None:
        self._synthesizer, self._worker, self._gpu, self._may_use_cpu = synthesizer, worker, gpu, may_use_cpu
        self.compiled: tuple[int, ...] = ()
        self.building = False
        self.notices: list[str] = []

    def run(self, job: Job) -> Generator[Piece, None, None]:
        if job.live:
            yield from self._on_cpu(job, "A GPU cannot be held for text that is still being written")
            return
        model = self._synthesizer.model
        at_hand = self._worker.has_at_hand(model)
        job.segments = segments = _within_one_call(job, at_hand)
        order = Order(model.name, segments, job.speed, self.compiled, at_hand=at_hand)
        if job.cancelled:
            raise SynthesisError("The speech was stopped before it began.")
        if not segments:
            return
        try:
            with closing(self._gpu(order)) as pieces:
                for piece in pieces:
                    if job.cancelled:
                        raise SynthesisError("The speech was stopped before it was complete.")
                    yield piece
        except gr.Error as error:
            if error.title not in REFUSALS:
                raise SynthesisError(f"The GPU call failed ({error.message}). Try again.") from error
            yield from self._on_cpu(job, REFUSALS[error.title])  # these come before any audio

    def build(self) -> None:
        """Compile and check each size, in GPU calls of the Space's own. Until then, visitors get the eager step."""
        model, self.building = self._synthesizer.model, True
        try:
            for size in self._worker.sizes(model):
                list(self._gpu(Order(model.name, build=size)))
                self.compiled += (size,)
        except Exception as error:
            self.notices.append(f"The GPU's compiled step gave way to the eager one: {error}")
            log.warning("%s", self.notices[-1])
        finally:
            self.building = False

    def _on_cpu(self, job: Job, reason: str) -> Generator[Piece, None, None]:
        if not self._may_use_cpu:
            raise InputError(f"{reason}, and TTS_DEVICE=cuda rules out the CPU. Sign in to Hugging Face, or try later.")
        job.notices.append(f"{reason}, {ON_CPU}")
        log.warning("A request is spoken on the CPU: %s.", reason)
        self._synthesizer.warm_up(wait=False)
        yield from self._synthesizer.runtime.driver.run(job)


def _within_one_call(job: Job, at_hand: bool) -> tuple[Segment, ...]:
    segments: list[Segment] = []
    longest = total = 0.0
    for segment in job.segments:
        longest, total = max(longest, segment.prompt.expected_seconds), total + segment.prompt.expected_seconds
        if gpu_seconds(longest, total, at_hand) > MOST_SECONDS:
            raise InputError(
                f"This text is too long for one ZeroGPU call. "
                f"Its first {segments[-1].text_end:,} characters would fit; send it in parts. No quota was spent."
            )
        segments.append(segment)
    return tuple(segments)
