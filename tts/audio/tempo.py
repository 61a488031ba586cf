"""Changes the speed of speech without changing its pitch, using FFmpeg's atempo filter."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING, cast

import numpy as np

from tts.audio.pcm import Samples, silence

if TYPE_CHECKING:
    from av import AudioFrame
    from av.filter import Graph

MIN_SPEED = 0.25
MAX_SPEED = 4.0
FRAME_SECONDS = 0.02  # The filter delays its output by one input frame, so frames are kept short.
FLUSH_SECONDS = 0.5  # This exceeds the filter's window at any speed.


class Tempo:
    """Time-stretches one stream. Not thread-safe.

    The output is `1 / speed` times as long as the input, or slightly longer if that would cut off sound.
    """

    def __init__(self, speed: float, rate: int) -> None:
        self._speed = float(speed)
        self._rate = rate
        self._graph = None if speed == 1 else _atempo_graph(self._speed, rate)
        self._input_samples = 0
        self._output_samples = 0

    def push(self, samples: Samples) -> Samples:
        """Return the output that is ready."""
        if self._graph is None or len(samples) == 0:
            return samples
        import av

        step = round(FRAME_SECONDS * self._rate)
        for start in range(0, len(samples), step):
            piece = np.array(samples[None, start : start + step], np.float32)
            frame = av.AudioFrame.from_ndarray(piece, format="flt", layout="mono")
            frame.sample_rate = self._rate
            frame.pts = self._input_samples
            self._input_samples += frame.samples
            self._graph.push(frame)
        output = _drain(self._graph)
        self._output_samples += len(output)
        return output

    def finish(self) -> Samples:
        """End the stream, and return the remaining output."""
        if self._graph is None:
            return silence(0, self._rate)
        remaining = round(self._input_samples / self._speed) - self._output_samples
        # The filter's own flush drops up to a window of sound, so flush it with silence and then trim the silence.
        tail = self.push(silence(FLUSH_SECONDS, self._rate))
        self._graph = None
        return tail[: max(remaining, len(np.trim_zeros(tail, "b")))]


def _atempo_graph(speed: float, rate: int) -> "Graph":
    from av.filter import Graph

    # One stage cannot go below 0.5, and above 2 it skips sound instead of blending it.
    stages = [speed] if 0.5 <= speed <= 2 else [math.sqrt(speed)] * 2
    graph = Graph()
    graph.threads = 1  # Otherwise each stream starts a thread pool that it never uses.
    graph.link_nodes(
        graph.add_abuffer(sample_rate=rate, format="flt", layout="mono", time_base=Fraction(1, rate)),
        *(graph.add("atempo", repr(stage)) for stage in stages),
        graph.add("abuffersink"),
    ).configure()
    return graph


def _drain(graph: "Graph") -> Samples:
    parts = [np.zeros(0, np.float32)]
    while True:
        try:
            parts.append(cast(Samples, cast("AudioFrame", graph.pull()).to_ndarray()[0]))
        except BlockingIOError:
            return np.concatenate(parts)
