"""The API key, overload, disconnects and failures."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import openai
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from support.servers import at_capacity, eventually, is_idle, rows_freed_within_two_steps, running
from support.signals import as_file, from_pcm, hum, snr
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from benchmarks.serving import free_port
from benchmarks.texts import long_text
from tts.models.segments import Prompt
from tts.settings import Settings
from tts.web.context import RequestContext
from tts.web.metrics import UnderrunDetector


def request(url, text, **fields):
    return httpx.stream(
        "POST", f"{url}/v1/audio/speech", json={"input": text, "response_format": "pcm"} | fields, timeout=120
    )


def pcm(url, text, **fields):
    with request(url, text, **fields) as reply:
        assert reply.status_code == 200
        return from_pcm(reply.read())


def test_default_host_is_loopback_except_on_space(monkeypatch):
    assert Settings.from_env().host == "127.0.0.1"
    monkeypatch.setenv("SPACE_ID", "someone/shiftvoice")
    assert Settings.from_env().host == "0.0.0.0"
    monkeypatch.setenv("GRADIO_SERVER_NAME", "::1")
    assert Settings.from_env().host == "::1"


def test_api_key_guards_all_private_routes(tiny_folder, tmp_path, caplog):
    (tmp_path / "mine.wav").write_bytes(as_file(hum(2)))
    with running(model=str(tiny_folder), api_key="s3cret", voices_dir=tmp_path) as server:
        assert "invalid_api_key" not in caplog.text  # No client has connected yet.
        url, key = server.url, {"Authorization": "Bearer s3cret"}
        paths = {getattr(route, "path", "/") for route in server.page.app.routes} | {
            "/v1/audio/speech",
            "/metrics",
            "/docs",
        }
        paths |= {f"/gradio_api/{name}" for name in ("queue/join", "upload", "call/speak", "info", "startup-events")}
        with httpx.Client(base_url=url, headers={"Authorization": "Bearer wrong"}) as stranger:
            assert {stranger.request(method, path).status_code for path in paths for method in ("GET", "POST")} == {401}
            assert {stranger.get(path).status_code for path in ("/health", "/v1/models", "/v1/audio/models")} == {200}
            assert "mine" not in stranger.get("/v1/audio/voices").text
        for path in ("/v1/realtime", "/v1/audio/speech/stream"):
            with pytest.raises(InvalidStatus, match="401"):
                connect(url.replace("http", "ws") + path)
        with pytest.raises(openai.AuthenticationError):
            openai.OpenAI(base_url=f"{url}/v1", api_key="wrong").audio.speech.create(
                model="tts-1", voice="alloy", input="Hi."
            )

        assert "mine" in httpx.get(f"{url}/v1/audio/voices", headers=key).text
        assert httpx.get(url, auth=("", "s3cret")).status_code == 200
        assert (
            openai.OpenAI(base_url=f"{url}/v1", api_key="s3cret")
            .audio.speech.create(model="tts-1", voice="mine", input="Hi.")
            .content
        )
        assert (
            Client(url, headers=key, verbose=False, download_files=tmp_path)
            .predict("Hi.", api_name="/speak")
            .endswith(".wav")
        )


def test_concurrency_limit_spans_all_routes(server, configure, mini):
    configure(max_requests=1)
    client = Client(server.url, verbose=False)
    with connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream") as served:
        served.send(json.dumps({"type": "text", "text": "This one is being served. And"}))
        served.recv(60)
        with request(server.url, "Hi.") as refused:
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert json.loads(refused.read())["error"]["code"] == "server_busy"
        with pytest.raises(AppError, match="busy"):
            client.predict("Hi.", api_name="/speak")
        served.send(json.dumps({"type": "end"}))
        assert json.loads(list(served)[-1])["type"] == "done"
    eventually(lambda: is_idle(server.url))
    assert pcm(server.url, "Hi.").any()


def test_queue_timeout_is_busy_on_every_route(server, monkeypatch):
    monkeypatch.setattr(server.service.default, "max_wait_seconds", 0)
    sockets, busy = server.url.replace("http", "ws"), server.service.metrics.errors.labels("busy")._value
    before = busy.get()
    with at_capacity(server, monkeypatch):
        with request(server.url, "Hi.") as refused:
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        with pytest.raises(AppError, match="at capacity"):
            Client(server.url, verbose=False).predict("Hi.", api_name="/speak")
        for path, event in (
            ("/v1/audio/speech/stream", {"type": "text", "text": "Hello there. And"}),
            ("/v1/realtime", {"type": "response.create", "response": {"input": [{"content": [{"text": "Hi."}]}]}}),
        ):
            with connect(sockets + path) as socket:
                socket.send(json.dumps(event))
                assert "server_busy" in next(message for message in socket if '"error"' in message)
        assert httpx.get(f"{server.url}/health").json()["capacity"] == 1.1
        assert "tts_capacity 1.1" in httpx.get(f"{server.url}/metrics").text
    assert busy.get() == before + 4


def test_queued_socket_is_not_idle(server, monkeypatch, conversations):
    with ExitStack() as stack:
        with at_capacity(server, monkeypatch):
            waiting = stack.enter_context(connect(server.url.replace("http", "ws") + "/v1/audio/speech/stream"))
            waiting.send(json.dumps({"type": "text", "text": "Hello there. And"}))
            eventually(lambda: httpx.get(f"{server.url}/health").json()["waiting"] == 1)
            with monkeypatch.context() as patch:
                patch.setattr(conversations[-1], "idle_seconds", 0.5)
                queued_at = time.monotonic()
                eventually(lambda: conversations[-1]._active_at > queued_at + 1.5)
            assert httpx.get(f"{server.url}/health").json()["waiting"] == 1
        assert isinstance(waiting.recv(60), bytes)


def test_disconnect_stops_text_processing(server, monkeypatch):
    planned, cancelled, cancel = [], threading.Event(), RequestContext.cancel

    def blocked_and_silent(text):
        planned.append(text)
        assert cancelled.wait(60)
        return Prompt((), 0)

    eventually(lambda: is_idle(server.url))
    monkeypatch.setattr(RequestContext, "cancel", lambda context: (cancel(context), cancelled.set()))
    monkeypatch.setattr(server.service.default.model, "tokenize", blocked_and_silent)
    with closing(HTTPConnection("127.0.0.1", server.page.server_port)) as client:
        body = json.dumps({"input": long_text(1500)})
        client.request("POST", "/v1/audio/speech", body, {"Content-Type": "application/json"})
        eventually(lambda: planned)
    eventually(cancelled.is_set)
    eventually(lambda: is_idle(server.url) and "shiftvoice-text" not in str(threading.enumerate()))
    assert len(planned) < 1000


def test_disconnect_frees_rows_within_two_steps(server, monkeypatch):
    with (
        rows_freed_within_two_steps(server.service.default.runtime.engine, monkeypatch),
        request(server.url, long_text(100)) as reply,
    ):
        next(reply.iter_raw())
    assert pcm(server.url, "Hi.").any()


def test_concurrent_requests_get_their_own_audio(server):
    texts = ["Apples only.", "Oranges only."]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda text: pcm(server.url, text, seed=1), texts))
    assert all(snr(got, pcm(server.url, text, seed=1)) > 60 for got, text in zip(together, texts, strict=True))


def test_stalled_reader_and_body_time_out(server, configure):
    configure(idle_seconds=1)
    with request(server.url, "[pause 60s] " * 9, sample_rate=96_000) as stalled:
        eventually(lambda: is_idle(server.url))
        with pytest.raises(httpx.TransportError):
            stalled.read()
    with socket.create_connection(("127.0.0.1", server.page.server_port), timeout=60) as silent:
        silent.sendall(b"POST /v1/audio/speech HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert b" 408 " in silent.recv(999)


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"GET /health HTTP/1.1\r\nX: ",
        b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /",
        b"POST /v1/audio/speech HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n",
    ],
)
def test_unfinished_request_is_closed(server, configure, start):
    configure(idle_seconds=0.3)
    with socket.create_connection(("127.0.0.1", server.page.server_port), timeout=30) as slow:
        slow.sendall(start)
        assert start or slow.recv(1) == b""
        with pytest.raises(ConnectionError):
            for _ in range(600):
                slow.sendall(b"a")
                time.sleep(0.05)  # This paces the slow client.


def test_disconnects_leak_no_threads_or_rows(pocket_server):
    def one(number):
        with request(pocket_server.url, f"Sentence {number}.") as reply:
            return next(reply.iter_raw()) if number % 10 == 0 else reply.read()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(one, range(60)))
    eventually(lambda: is_idle(pocket_server.url))
    eventually(
        lambda: (
            not [
                thread
                for thread in threading.enumerate()
                if thread.name.startswith(("shiftvoice-call", "shiftvoice-text"))
            ]
        )
    )


@pytest.mark.parametrize("stream_format", ["audio", "sse"])
def test_midstream_failure_breaks_connection_without_logging_text(server, monkeypatch, caplog, stream_format):
    caplog.set_level(logging.DEBUG, "tts")
    runner, calls = server.service.default.runtime.engine.runner, iter(range(10**6))
    vocode, data = runner._vocode_stream, b""
    monkeypatch.setattr(runner, "_vocode_stream", lambda *args: 1 / 0 if next(calls) in (0, 4) else vocode(*args))
    with request(server.url, "My secret plan.") as early:
        assert early.status_code == 500
    with (
        request(server.url, f"My secret plan. {long_text(3)}", stream_format=stream_format) as reply,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        for part in reply.iter_raw():
            data += part
    assert data and b"speech.audio.done" not in data and (b"speech.audio.error" in data) == (stream_format == "sse")
    assert pcm(server.url, "The engine goes on.").any()
    assert "ZeroDivisionError" in caplog.text and "secret" not in caplog.text


def test_health_reports_stuck_engine(server, configure):
    configure(stuck_seconds=0.2)
    free = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(server.service.default.runtime.driver.call, free.wait)
        try:
            eventually(lambda: httpx.get(f"{server.url}/health").status_code == 503)
            assert httpx.get(f"{server.url}/health").json()["status"] == "stuck"
        finally:
            free.set()
    eventually(lambda: httpx.get(f"{server.url}/health").status_code == 200)


def test_underrun_counts_only_while_client_waits():
    playback = UnderrunDetector()
    times = [(0.0, 0.5), (0.5, 1.0), (1.0, 3.0), (9.0, 9.0)]
    assert [playback.is_underrun(asked, came, 1.0) for asked, came in times] == [False, False, True, False]


def test_sigterm_drains_then_cancels(mini):
    port = free_port()
    url, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", "tts", "serve", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"TTS_DRAIN_SECONDS": "10"}, stdout=subprocess.PIPE) as serve:
        try:
            assert url.encode() in serve.stdout.readline()
            with (
                request(url, long_text(2), seed=1, sample_rate=22_050) as short,
                request(url, long_text(1900)) as endless,
            ):
                serve.send_signal(signal.SIGTERM)
                eventually(lambda: httpx.get(f"{url}/health").json()["status"] == "draining")
                with request(url, "Too late.") as refused:
                    assert refused.status_code == 503
                assert snr(from_pcm(short.read()), mini.speak(long_text(2), seed=1).samples) > 60
                with pytest.raises(httpx.TransportError):
                    endless.read()
            assert serve.wait(60) == 0
        finally:
            serve.kill()
