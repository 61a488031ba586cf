"""The Prometheus metrics and the request log."""

import logging
import time
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from tts.errors import BusyError, InputError, Notice
from tts.synthesis.results import Chunk
from tts.web.redaction import redact_paths

log = logging.getLogger("tts.requests")

PLAYER_BUFFER_SECONDS = 0.1  # We assume that a client buffers this much audio before it starts to play.


def log_request(route: str, outcome: str, **fields: object) -> None:
    """Write a request's log line. Never pass a user's text, or a voice's name, which for a private clone is secret."""
    fields = {"route": route, "outcome": outcome} | fields
    log.info("%s", " ".join(f"{name}={value}" for name, value in fields.items() if value is not None))


def is_truncated(notices: Iterable[Notice]) -> bool:
    """Return True if the notices report a segment that reached its length cap or was silent."""
    return any(notice.kind == "capped" for notice in notices)


class Metrics:
    """The server's counters and histograms. They are thread-safe. `Service` adds the gauges."""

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
        self.underruns = Counter("tts_underruns", "Times that a client would have run out of audio", registry=registry)
        self.audio_seconds = Counter("tts_audio_seconds", "Seconds of audio generated", registry=registry)
        self.first_audio = Histogram(
            "tts_first_audio_seconds", "Time to first audio",
            buckets=(0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4), registry=registry,
        )  # fmt: skip
        self.speed_ratio = Histogram(
            "tts_speed_ratio", "Seconds of audio per second, over a whole request",
            buckets=(0.5, 1, 2, 4, 8, 16, 32, 64), registry=registry,
        )  # fmt: skip


class UnderrunDetector:
    """Simulates a client that plays audio as it arrives."""

    def __init__(self) -> None:
        self._deadline: float | None = None

    def is_underrun(self, requested_at: float, received_at: float, seconds: float) -> bool:
        """Record a chunk of `seconds`, and return True if the buffer ran empty while the client was waiting for it.

        A client that asks only after its buffer is empty has caused the gap itself, so that does not count.
        """
        restart = received_at + PLAYER_BUFFER_SECONDS
        deadline = restart if self._deadline is None else self._deadline
        self._deadline = (restart if received_at > deadline else deadline) + seconds
        return requested_at <= deadline < received_at


class RequestStats:
    """One request's measurements, which go to the metrics and to its log line."""

    def __init__(self, metrics: Metrics, route: str) -> None:
        self._metrics, self._route = metrics, route
        self._started_at = time.monotonic()
        self._first_audio_seconds: float | None = None
        self.model: str | None = None
        self.characters: int | None = None
        self.audio_seconds = 0.0
        self.notices: list[Notice] = []  # These have no paths, so they can be sent to the client.

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started_at

    def record_admission(self) -> None:
        self._metrics.requests.labels(self._route).inc()
        self._metrics.truncated.labels(self._route)  # Export a zero, so that `rate()` sees the first increment.

    def record_chunks(self, chunks: Iterable[Chunk], live: bool) -> Iterator[Chunk]:
        """Measure the chunks as they are read. With `live` text the delays are the client's, and are not exported."""
        detector, requested_at = UnderrunDetector(), 0.0
        for chunk in chunks:
            received_at = self.elapsed
            if self._first_audio_seconds is None:
                self._first_audio_seconds = received_at
                if not live:
                    self._metrics.first_audio.observe(received_at)
            if not live:
                self._metrics.underruns.inc(detector.is_underrun(requested_at, received_at, chunk.seconds))
            self._metrics.audio_seconds.inc(chunk.seconds)
            self.audio_seconds += chunk.seconds
            self.notices += [Notice(redact_paths(notice), notice.kind) for notice in chunk.notices]
            yield chunk
            requested_at = self.elapsed
        if not live:
            self._metrics.speed_ratio.observe(self.audio_seconds / max(self.elapsed, 1e-6))

    def record_end(self, error: BaseException | None, cancelled: bool = False) -> None:
        """Count and log the outcome. An error that follows a cancellation is not a failure."""
        outcome = "stopped" if cancelled or error else "done"
        if is_truncated(self.notices):
            outcome = "truncated"
            self._metrics.truncated.labels(self._route).inc()
        if isinstance(error, Exception) and not cancelled:
            outcome = (
                "input" if isinstance(error, InputError) else "busy" if isinstance(error, BusyError) else "failure"
            )
            self._metrics.errors.labels(outcome).inc()
        first = self._first_audio_seconds
        log_request(
            self._route,
            outcome,
            model=self.model,
            characters=self.characters,
            audio_seconds=None if first is None else round(self.audio_seconds, 2),
            first_audio_ms=None if first is None else round(1000 * first),
            total_ms=round(1000 * self.elapsed),
        )
