"""What crosses the `@spaces.GPU` call, beside the pieces of audio."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import IntEnum

from tts.models.segments import Segment, SegmentOutput


class Stage(IntEnum):
    """How a worker runs a step. Each has all of those before it."""

    EAGER = 0
    GRAPHS = 1
    LAYERS = 2
    PACKAGE = 3


@dataclass(frozen=True)
class GpuRequest:
    """One call's work: segments to speak at `stage`. With none, it is to build and check that stage."""

    model: str
    seconds: int  # of GPU time to ask for
    stage: Stage
    segments: tuple[Segment, ...] = ()
    speed: float = 1.0


@dataclass(frozen=True)
class GpuTiming:
    """It follows the last piece."""

    start: float  # seconds until the first piece, counted from the fork if the worker is new
    work: float  # and from then on
    fresh: bool


@dataclass(frozen=True)
class StageFailure:
    """A stage could not be had. This is no exception, since `spaces` would pass on only the name of its class."""

    reason: str
    may_pass: bool  # on another try


GpuResponse = SegmentOutput | GpuTiming | StageFailure
GpuFunction = Callable[[GpuRequest], Generator[GpuResponse, None, None]]
