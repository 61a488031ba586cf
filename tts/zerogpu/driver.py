"""The parent's side of ZeroGPU: it sizes a request, calls the GPU function, and falls back to the CPU."""

import contextvars
import logging
import threading
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gradio as gr

from tts.engine.job import Job, Pieces
from tts.errors import InputError, Notice, SynthesisError
from tts.models.protocols import Model, Segment
from tts.settings import Settings
from tts.synthesis.planning import Plan
from tts.synthesis.synthesizer import Synthesizer
from tts.zerogpu.worker import MOST_SECONDS, GpuWorker, Order, gpu_seconds

log = logging.getLogger(__name__)

# By the title that `spaces` gives its error.
REFUSALS = {
    "ZeroGPU quota exceeded": "Your GPU quota is spent",
    "ZeroGPU pending credits exceeded": "Your GPU quota is taken by other running tasks",
    "ZeroGPU illegal duration": "This text needs more GPU time than your account may ask for",
    "ZeroGPU queue timeout": "No GPU came free",
    "ZeroGPU client error": "No GPU could be had",
}


class ZeroGpu:
    """What the models of one Space share. The first is opened on the main thread, before launch."""

    worker: GpuWorker
    function: Callable[[Order], Pieces]  # `worker.run` under `@spaces.GPU`, which only app.py may apply

    def open(self, settings: Settings) -> Synthesizer:
        synthesizer = ZeroGpuSynthesizer.open(settings, gpu=self)
        if not hasattr(self, "worker"):
            self.worker = GpuWorker(settings, synthesizer.model)
        return synthesizer


class ZeroGpuSynthesizer(Synthesizer):
    """Speaks each request in one GPU call. Its own engine stays on the CPU, for when there is no GPU to be had."""

    def __init__(self, model: Model, settings: Settings, tune: bool, gpu: ZeroGpu) -> None:
        super().__init__(model, settings, tune)
        self._gpu, self._settings = gpu, settings
        self._compiled: tuple[int, ...] = ()
        self._building = False

    def describe(self, on_cpu: bool = False) -> dict[str, Any]:
        path = {"path": "compiled" if self._compiled else "eager", "compiled_sizes": sorted(self._compiled)}
        on_gpu = {**path, "compiling": self._building, "device": "zerogpu", "capacity": None}
        return super().describe() | ({} if on_cpu else on_gpu)

    def warm_up(self, wait: bool = False) -> None:
        """Call this after launch. A model that a visitor chose must not spend the Space's own quota."""
        if self._settings.compile != "off" and self._gpu.worker.has_at_hand(self.model):
            self._building = True
            context = contextvars.copy_context()  # it tells `spaces` which sockets its worker must close
            threading.Thread(target=context.run, args=(self._build,), name="shiftvoice-gpu-build", daemon=True).start()

    def _pieces(self, job: Job, plan: Plan) -> Pieces:
        if job.live:
            yield from self._on_cpu(job, plan, "A GPU cannot be held for text that is still being written")
            return
        at_hand = self._gpu.worker.has_at_hand(self.model)
        job.segments = segments = _within_one_call(job, at_hand)
        order = Order(self.model.name, segments, job.speed, self._compiled, at_hand=at_hand)
        if job.cancelled:
            raise SynthesisError("The speech was stopped before it began.")
        if not segments:
            return
        try:
            with closing(self._gpu.function(order)) as pieces:
                for piece in pieces:
                    if job.cancelled:
                        raise SynthesisError("The speech was stopped before it was complete.")
                    yield piece
        except gr.Error as error:
            if error.title not in REFUSALS:
                raise SynthesisError(f"The GPU call failed ({error.message}). Try again.") from error
            yield from self._on_cpu(job, plan, REFUSALS[error.title])  # these come before any audio

    def _build(self) -> None:
        """Compile and check each size, in GPU calls of the Space's own. Until then, visitors get the eager step."""
        try:
            for size in self._gpu.worker.sizes(self.model):
                list(self._gpu.function(Order(self.model.name, build=size)))
                self._compiled += (size,)
        except Exception as error:
            self.load_notices.append(Notice(f"The GPU's compiled step gave way to the eager one: {error}", "path"))
            log.warning("%s", self.load_notices[-1])
        finally:
            self._building = False

    def _on_cpu(self, job: Job, plan: Plan, reason: str) -> Pieces:
        if self._settings.device == "cuda":
            raise InputError(f"{reason}, and TTS_DEVICE=cuda rules out the CPU. Sign in to Hugging Face, or try later.")
        plan.notices.append(Notice(f"{reason}, so this is spoken on the CPU, which is slower.", "cpu"))
        log.warning("A request is spoken on the CPU: %s.", reason)
        super().warm_up(wait=False)
        yield from super()._pieces(job, plan)


def _within_one_call(job: Job, at_hand: bool) -> tuple[Segment, ...]:
    segments: list[Segment] = []
    longest = total = 0.0
    for segment in job.segments:
        longest, total = max(longest, segment.prompt.expected_seconds), total + segment.prompt.expected_seconds
        if gpu_seconds(longest, total, at_hand) > MOST_SECONDS:
            fits = segments[-1].sentence.words[-1].end
            raise InputError(
                f"This text is too long for one ZeroGPU call. "
                f"Its first {fits:,} characters would fit; send it in parts. No quota was spent."
            )
        segments.append(segment)
    return tuple(segments)
