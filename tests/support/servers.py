import json
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx
from websockets.sync.client import connect

from benchmarks.serving import free_port
from tts.settings import Settings
from tts.web.server import Server
from tts.web.service import Service


@contextmanager
def running(**settings):
    server = Server(Service(Settings.from_env(port=free_port(), **settings)))
    server.start()
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def at_capacity(server, monkeypatch):
    """Set the throughput to that of one stream, and keep one stream admitted until the block ends."""
    monkeypatch.setattr(type(server.service.default.runtime.engine), "throughput", 1.1)
    with (
        connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream") as admitted,
        monkeypatch.context() as patch,
    ):
        patch.setattr("tts.engine.admission.IDLE_RESERVATION_S", 600)
        admitted.send(json.dumps({"type": "text", "text": "This one has begun. And"}))
        admitted.recv(60)
        yield


def eventually(condition, seconds=60):
    """The limit only ends a test that would hang; it asserts nothing about speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def is_idle(url):
    health = httpx.get(f"{url}/health").json()
    return health["requests"] == health["rows_in_use"] == health["pages_in_use"] == 0


@contextmanager
def rows_freed_within_two_steps(engine, monkeypatch):
    """The block must start a long request and then give it up."""
    from tts.engine.request import RequestState

    cancelled_at, cancel = [], RequestState.cancel

    def record_cancel(request):
        if not request.cancelled:
            cancelled_at.append(engine.stats().steps)
        cancel(request)

    monkeypatch.setattr(RequestState, "cancel", record_cancel)
    yield
    eventually(lambda: cancelled_at and engine.stats().rows_in_use == engine.stats().pages_in_use == 0)
    assert engine.stats().steps - cancelled_at[-1] <= 2


@contextmanager
def reports_truncation(server, route, monkeypatch, caplog):
    """Make mini's segments reach their length cap. The block's one request must be logged and counted as truncated."""
    runner, registry = server.service.default.runtime.engine.runner, server.service.metrics.registry
    vocode = runner._vocode_stream
    monkeypatch.setattr(
        runner, "_vocode_stream", lambda *args: (output := vocode(*args)) and replace(output, capped=output.last)
    )

    def count():
        return registry.get_sample_value("tts_truncated_requests_total", {"route": route}) or 0

    eventually(lambda: is_idle(server.url))
    caplog.clear()
    before = count()
    yield
    (line,) = eventually(lambda: [message for message in caplog.messages if message.startswith(f"route={route} ")])
    assert "outcome=truncated" in line
    assert count() == before + 1
