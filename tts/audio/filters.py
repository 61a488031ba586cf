"""Runs a chain of FFmpeg's audio filters on a stream of mono samples."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, cast

import numpy as np

from tts.audio.pcm import Samples

if TYPE_CHECKING:
    from av import AudioFrame

Filter = tuple[str, str]  # A filter's name and its arguments.


class FilterChain:
    """Filters one stream. Not thread-safe. `metadata` has what the filters reported with their last output."""

    def __init__(self, filters: Sequence[Filter], rate: int) -> None:
        from av.filter import Graph

        self._graph = graph = Graph()
        graph.threads = 1  # Otherwise each stream starts a thread pool that it never uses.
        graph.link_nodes(
            graph.add_abuffer(sample_rate=rate, format="flt", layout="mono", time_base=Fraction(1, rate)),
            *(graph.add(*each) for each in filters),
            graph.add("aformat", f"sample_fmts=flt:sample_rates={rate}"),
            graph.add("abuffersink"),
        ).configure()
        self._rate, self.input_samples = rate, 0
        self.metadata: dict[str, str] = {}

    def push(self, frames: Iterable[Samples]) -> Samples:
        """Return the output that is ready."""
        import av

        for samples in filter(len, frames):
            frame = av.AudioFrame.from_ndarray(np.array(samples[None], np.float32), format="flt", layout="mono")
            frame.sample_rate, frame.pts = self._rate, self.input_samples
            self.input_samples += frame.samples
            self._graph.push(frame)
        return self._drain()

    def finish(self) -> Samples:
        """End the stream, and return the remaining output."""
        self._graph.push(None)
        return self._drain()

    def _drain(self) -> Samples:
        parts = [np.zeros(0, np.float32)]
        while True:
            try:
                frame = cast("AudioFrame", self._graph.pull())
            except (BlockingIOError, EOFError):
                return np.concatenate(parts)
            self.metadata |= frame.metadata
            parts.append(cast(Samples, frame.to_ndarray()[0]))
