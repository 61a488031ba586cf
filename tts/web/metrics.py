"""The figures behind `/metrics`."""

import time
from collections.abc import Callable, Generator, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tts.synthesis.speech import Chunk

PLAYER_BUFFER = 0.1  # seconds that a listener is taken to hold before playing


class UnderrunDetector:
    """A listener who plays audio as it comes, and notes when there is none to play."""

    def __init__(self) -> None:
        self._dry_at: float | None = None

    def is_underrun(self, asked: float, came: float, seconds: float) -> bool:
        """For `seconds` of audio. A reader who asks only after running dry has nobody else to blame."""
        dry_at = came + PLAYER_BUFFER if self._dry_at is None else self._dry_at
        self._dry_at = (came + PLAYER_BUFFER if came > dry_at else dry_at) + seconds
        return asked <= dry_at < came


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("tts_requests", "Requests admitted", ["route"], registry=registry)
        self.errors = Counter("tts_errors", "Requests refused or failed", ["kind"], registry=registry)
        for kind in ("input", "busy", "failure"):
            self.errors.labels(kind)
        self.truncated = Counter(
            "tts_truncated_requests", "Requests with a segment that was cut off or silent", ["route"], registry=registry
        )
        self._underruns = Counter(
            "tts_underruns", "Times that a listener would have run out of audio", registry=registry
        )
        self._audio = Counter("tts_audio_seconds", "Seconds of audio made", registry=registry)
        self._first_audio = Histogram(
            "tts_first_audio_seconds", "From a request to its first audio",
            buckets=(0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4), registry=registry,
        )  # fmt: skip
        self._speed = Histogram(
            "tts_speed_ratio", "Seconds of audio for each second of a whole request",
            buckets=(0.5, 1, 2, 4, 8, 16, 32, 64), registry=registry,
        )  # fmt: skip

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(f"tts_{name}", meaning, registry=self.registry).set_function(read)

    def watch(self, chunks: Iterable[Chunk], began: float, live: bool) -> Generator[Chunk, None, None]:
        """With `live` text, the waits are the writer's, and say nothing of us."""
        playback, seconds, asked = UnderrunDetector(), 0.0, began
        for chunk in chunks:
            came = time.monotonic()
            if not live:
                if not seconds:
                    self._first_audio.observe(came - began)
                self._underruns.inc(playback.is_underrun(asked, came, chunk.seconds))
            seconds += chunk.seconds
            self._audio.inc(chunk.seconds)
            yield chunk
            asked = time.monotonic()
        if not live:
            self._speed.observe(seconds / max(time.monotonic() - began, 1e-6))
