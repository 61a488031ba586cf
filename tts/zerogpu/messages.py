"""The values that are pickled between the web process and a ZeroGPU worker."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

from tts.compilation.manager import Stage, StageFailure
from tts.models.segments import Segment, SegmentOutput


@dataclass(frozen=True)
class GpuRequest:
    """The work of one call: to speak the segments at `stage`, or, with no segments, to build and verify that stage."""

    model: str
    seconds: int  # The GPU time to ask for.
    stage: Stage
    segments: tuple[Segment, ...] = ()
    speed: float = 1.0


@dataclass(frozen=True)
class GpuTiming:
    """How long a call took. It follows the call's last audio."""

    start_seconds: float  # Until the first audio. In a new worker, this counts from the fork.
    work_seconds: float  # From the first audio to the last.
    is_new_worker: bool


GpuResponse = SegmentOutput | GpuTiming | StageFailure
GpuFunction = Callable[[GpuRequest], Generator[GpuResponse, None, None]]
