"""The server's state, for `/health` and for the gauges of `/metrics`."""

import math
from functools import partial
from typing import Any

from tts.web.redaction import public_status
from tts.web.service import Service

LOAD = ("steps", "rows", "rows_in_use", "pages", "pages_in_use", "waiting")
GAUGES = (
    ("active_requests", "requests", "Requests admitted and not finished"),
    ("queue_length", "waiting", "Requests that are waiting in line"),
    ("capacity", "capacity", "Seconds of audio that the default model lately made in a second"),
    ("rows", "rows", "Rows that the engines have"),
    ("rows_in_use", "rows_in_use", "Rows that hold a segment"),
    ("pages", "pages", "Pages that the caches have"),
    ("pages_in_use", "pages_in_use", "Pages that some row reads"),
)


def health_of(service: Service) -> dict[str, Any]:
    default, *others = loaded = service.models.loaded.values()
    stats = [each.runtime.engine.stats() for each in loaded]
    stuck = any(each.step_seconds > service.settings.stuck_seconds for each in stats)
    return {
        "status": "stuck" if stuck else "draining" if service.admission.draining else "ok",
        **public_status(default),
        "requests": len(service.admission.tickets),
        **{key: sum(getattr(each, key) for each in stats) for key in LOAD},
        "other_models": [public_status(each) for each in others],
    }


def add_gauges(service: Service) -> None:
    def read(key: str) -> float:
        return math.nan if (value := health_of(service)[key]) is None else value

    for name, key, meaning in GAUGES:
        service.metrics.gauge(name, meaning, partial(read, key))
