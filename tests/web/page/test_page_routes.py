"""The routes behind the page, called without a browser."""

import json
import socket
from contextlib import ExitStack

import httpx
import pytest

from tts.audio.encode import save
from tts.web.middleware import PAGE_PATH


@pytest.fixture
def routes(server):
    with httpx.Client(base_url=server.url + PAGE_PATH, timeout=60) as client:
        yield client


@pytest.mark.parametrize("kind", [TypeError, ValueError, KeyError])
def test_page_exception_is_logged_server_error(routes, monkeypatch, caplog, kind):
    error = kind("the visitor's text")

    def broken(*args):
        raise error

    monkeypatch.setattr("tts.web.page.routes.open_chapters", broken)
    assert routes.post("/document", files={"file": ("a.txt", b"Hi.")}).status_code == 500
    assert kind.__name__ in caplog.text and "the visitor's text" not in caplog.text


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/model", {"name": ["mini"]}),
        ("/model", {"name": "pockett"}),
        ("/speak", {"request": [], "first": -1}),
        ("/design", {"description": 7}),
        ("/design", {"description": "Calm.", "language": [], "seed": {}}),
        ("/design", {"description": "Calm.", "model": {}}),
        ("/document", {"file": "a.txt"}),
        ("/clone", {}),
        ("/encode?source_rate=0&format=wav", []),
        ("/encode?source_rate=8000&format=aiff", []),
        ("/captions?format=doc", []),
        ("/captions?format=srt", [["Hi", 0]]),
        ("/captions?format=vtt", [["Hi", 0, 1e308, 0, 1, 0]]),
        ("/captions?format=vtt", [["Hi", 0, float("nan"), 0, 1, 0]]),
    ],
)
def test_page_bad_input_is_400(routes, path, body):
    reply = routes.post(path, content=json.dumps(body), headers={"content-type": "application/json"})
    assert reply.status_code == 400


def test_stalled_uploads_hold_no_slot(server, configure):
    configure(max_requests=2)
    form = "multipart/form-data; boundary=x"
    paths = [f"{PAGE_PATH}/{name}" for name in ("encode?source_rate=8000&format=wav", "document", "clone", "speak")]
    with ExitStack() as stack:
        for path in [*paths, "/v1/audio/voices", "/v1/audio/speech", "/gradio_api/upload"] * 2:
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", server.page.server_port), timeout=60))
            headers = f"Host: localhost\r\nContent-Type: {form}\r\nContent-Length: 9\r\nExpect: 100-continue"
            stalled.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            assert b" 100 " in stalled.recv(999)  # The route is now waiting for the body.
        assert httpx.post(f"{server.url}/v1/audio/speech", json={"input": "Hi."}, timeout=60).status_code == 200


@pytest.mark.parametrize("name", ["..", "..\\../" + "語" * 300 + ".txt"], ids=["dots", "long"])
def test_upload_accepts_any_file_name(server, routes, name):
    assert routes.post("/document", files={"file": (name, b"Hi.")}).status_code == 200
    assert httpx.post(f"{server.url}/gradio_api/upload", files={"files": (name, b"Hi.")}).status_code in (200, 400)


def test_encode_fails_when_server_cancels_it(routes, server, monkeypatch):
    def save_during_shutdown(*args):
        for cancel in list(server.service.limiter.active):
            cancel()
        save(*args)

    monkeypatch.setattr("tts.web.page.routes.save", save_during_shutdown)
    response = routes.post("/encode?source_rate=8000&format=wav", content=bytes(16_000))
    assert response.status_code == 500 and "stopped before it was complete" in response.text
