import base64
import errno
import json
import os
import signal
import threading
import time
import wave
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import AsyncMock

import httpx
import numpy as np
import pytest
from gradio.utils import get_upload_folder
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from support.hub import Hub
from support.servers import eventually, is_idle, rows_freed_within_two_steps
from support.signals import as_file, decode, from_pcm, hum, snr

from benchmarks.texts import long_text
from tts.documents import subprocess_parser
from tts.web.page import files
from tts.web.server import MAX_SESSIONS


@pytest.fixture(scope="module")
def client(server, tmp_path_factory):
    return Client(server.url, verbose=False, download_files=tmp_path_factory.mktemp("downloads"))


def read_wav(path):
    with wave.open(path) as file:
        return from_pcm(file.readframes(file.getnframes()))


def test_gradio_speak_and_stream_match_python(client, mini):
    text, expected = long_text(2), mini.speak(long_text(2), "john", 7).samples
    assert snr(read_wav(client.predict(text, voice="john", seed=7, api_name="/speak")), expected) > 60
    chunks = list(client.submit(text, voice="john", seed=7, api_name="/stream"))
    assert [chunk["seq"] for chunk in chunks] == list(range(len(chunks))) and len(chunks) > 3
    assert set(chunks[0]) == {"seq", "sample_rate", "pcm"} and chunks[0]["sample_rate"] == 22_050
    assert snr(from_pcm(b"".join(base64.b64decode(chunk["pcm"]) for chunk in chunks)), expected) > 60


def test_concurrent_gradio_clients_get_own_audio(server, client, mini):
    texts = ["Apples only.", "Oranges only."]
    jobs = [
        each.submit(text, seed=1, api_name="/speak")
        for each, text in zip((client, Client(server.url, verbose=False)), texts, strict=True)
    ]
    assert all(
        snr(read_wav(job.result()), mini.speak(text, seed=1).samples) > 60
        for job, text in zip(jobs, texts, strict=True)
    )


def test_document_text_has_visible_escapes_and_a_length_limit(client, tmp_path):
    (page := tmp_path / "page.html").write_text("<p>Use a*b.</p>")
    assert client.predict(handle_file(page), api_name="/read_document") == r"Use a\*b."
    (note := tmp_path / "note.txt").write_text("a" * 100_001)
    with pytest.raises(AppError, match="100,001 characters"):
        client.predict(handle_file(note), api_name="/read_document")


def test_gradio_document_options_and_captions(client, mini, tmp_path):
    (page := tmp_path / "page.html").write_text("<h1>SQL</h1><p>It costs $5 &lt;b&gt;.</p>", encoding="utf-16")
    text = client.predict(handle_file(page), api_name="/read_document")
    options = {"seed": 1, "speed": 2, "pronunciations": {"SQL": "sequel"}}
    audio, captions = client.predict(
        text, **options, format="flac", sample_rate=8000, captions="json", api_name="/speak_with_captions"
    )
    samples, rate = decode(Path(audio).read_bytes())
    assert rate == 8000 and len(samples) / rate == pytest.approx(mini.speak(text, **options).seconds, abs=0.01)
    assert [mark["text"] for mark in json.loads(Path(captions).read_text())][:4] == ["SQL", "It", "costs", "$5"]


@pytest.mark.parametrize("api_name", ["/speak", "/stream"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " "}, "blank"),
        ({"text": None}, "blank"),
        ({"text": "a " * 50_001}, "limit of 100,000"),
        ({"voice": "../john"}, "ljspeech, john"),
        ({"seed": "x"}, "seed"),
        ({"model": "/etc"}, "Unknown model"),
        ({"sample_rate": 1}, "sample rate"),
    ],
)
def test_gradio_reports_bad_input(client, api_name, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(**{"text": "Hello."} | arguments, api_name=api_name)


@pytest.mark.parametrize("api_name", ["/speak", "/stream"])
def test_gradio_cancel_frees_rows(server, client, monkeypatch, api_name):
    engine = server.service.default.runtime.engine
    with rows_freed_within_two_steps(engine, monkeypatch):
        job = client.submit(long_text(1000), api_name=api_name)
        eventually(lambda: engine.stats().rows_in_use > 1)
        job.cancel()
    eventually(lambda: is_idle(server.url))


def test_disconnect_cancels_unqueued_call(server, monkeypatch):
    engine, body = server.service.default.runtime.engine, json.dumps({"data": [long_text(1000)]})
    eventually(lambda: is_idle(server.url))
    with (
        rows_freed_within_two_steps(engine, monkeypatch),
        closing(HTTPConnection("127.0.0.1", server.page.server_port)) as connection,
    ):
        connection.request("POST", "/gradio_api/run/speak", body, {"Content-Type": "application/json"})
        eventually(lambda: engine.stats().rows_in_use > 1)
    eventually(lambda: is_idle(server.url))
    assert "path" in httpx.post(f"{server.url}/gradio_api/run/speak", json={"data": ["Hi."]}, timeout=60).text


def test_refused_design_leaves_no_folder(client):
    before = set(Path(get_upload_folder()).iterdir())
    with pytest.raises(AppError, match="Describe"):
        client.predict(" ", api_name="/design")
    assert set(Path(get_upload_folder()).iterdir()) <= before


@pytest.mark.parametrize("api_name", ["/speak", "/stream"])
def test_gradio_cancel_before_event_id(server, client, monkeypatch, caplog, api_name):
    cancelled, send = threading.Event(), client.send_data
    monkeypatch.setattr(client, "send_data", lambda *args: cancelled.wait(60) and send(*args))
    eventually(lambda: is_idle(server.url))
    caplog.clear()
    job = client.submit(long_text(1000), api_name=api_name)
    job.cancel()
    cancelled.set()
    eventually(lambda: job.communicator.event_id)
    eventually(
        lambda: not server.page._queue.event_ids_to_events.get(job.communicator.event_id) and is_idle(server.url)
    )
    assert "outcome=done" not in caplog.text
    eventually(lambda: job.communicator.event_id not in client.pending_event_ids)


def test_gradio_stream_buffer_is_bounded(server, configure, caplog):
    eventually(lambda: is_idle(server.url))
    caplog.clear()
    configure(idle_seconds=1)
    endpoint = next(index for index, fn in server.page.fns.items() if fn.api_name == "stream")
    data = [long_text(1000), None, None, None, 1, None, True, None, None, False]
    httpx.post(f"{server.url}/gradio_api/queue/join", json={"data": data, "fn_index": endpoint, "session_hash": "deaf"})
    eventually(lambda: "route=gradio outcome=stopped" in caplog.text)
    eventually(lambda: is_idle(server.url))
    assert server.page._queue.pending_messages_per_session["deaf"].qsize() < 25


def test_server_path_is_not_an_upload(server, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("Not for visitors.")
    for document in (str(secret), {"path": str(secret)}, {"path": str(secret), "meta": {"_type": "gradio.FileData"}}):
        started = httpx.post(f"{server.url}/gradio_api/call/read_document", json={"data": [document]}).json()
        reply = httpx.get(f"{server.url}/gradio_api/call/read_document/{started['event_id']}").text
        assert "event: error" in reply and "visitors" not in reply and secret.exists()


def test_gradio_clone_is_private_and_needs_consent(pocket_server, tiny, tmp_path):
    (clip := tmp_path / "clip.flac").write_bytes(as_file(hum(2), format="FLAC"))
    client = Client(pocket_server.url, verbose=False, download_files=tmp_path)
    with pytest.raises(AppError, match="consent"):
        client.predict(handle_file(clip), api_name="/clone")
    voice = client.predict(handle_file(clip), True, api_name="/clone")["voice"]
    expected = tiny.speak("Hello.", tiny.clone(clip), 1).samples
    assert snr(read_wav(client.predict("Hello.", voice, 1, api_name="/speak")), expected) > 60
    assert [each["id"] for each in client.predict(api_name="/voices")] == ["long", "short"]
    assert voice not in httpx.get(f"{pocket_server.url}/v1/audio/voices").text
    assert not list(Path(pocket_server.page.app.uploaded_file_dir).rglob("clip.flac"))

    (silent := tmp_path / "silent.wav").write_bytes(as_file(np.zeros(48_000)))
    with pytest.raises(AppError, match="silent"):
        client.predict(handle_file(silent), True, api_name="/clone")
    assert read_wav(client.predict("Hello.", model="mini", api_name="/speak")).any()


def test_identical_uploads_do_not_collide(server):
    uploads = [httpx.post(f"{server.url}/gradio_api/upload", files={"files": ("a.txt", b"Same.")}) for _ in range(2)]
    for (path,) in (upload.json() for upload in uploads):
        assert "Same." in call(server, "read_document", {"path": path, "meta": {"_type": "gradio.FileData"}})


def test_url_input_is_not_fetched(client):
    with Hub() as elsewhere, pytest.raises(AppError, match="not fetched from URLs"):
        client.predict("Hello.", voice=handle_file(f"{elsewhere.url}/voice.wav"), api_name="/speak")
    assert not elsewhere.requests


def test_file_route_is_not_a_proxy(server, monkeypatch):
    # Gradio's own fetch would ask Google's DNS about a private address.
    monkeypatch.setattr("safehttpx.async_resolve_hostname_google", AsyncMock(return_value=[]))
    with Hub() as elsewhere:
        reply = httpx.get(f"{server.url}/gradio_api/file={elsewhere.url}/voice.wav")
    assert reply.status_code == 400 and "not fetched from URLs" in reply.text and not elsewhere.requests


def test_sweep_enforces_age_and_size_limits(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setattr(files, "MAX_TOTAL_BYTES", 250_000)
    folders = [files.download_folder() for _ in range(4)]
    for folder, age, size in zip(folders, (0, 60, 120, 3600), (10**5, 10**5, 10**5, 1), strict=True):
        (folder / "a.wav").write_bytes(bytes(size))
        for path in (folder / "a.wav", folder):
            os.utime(path, (time.time() - age,) * 2)
    files.sweep_files()
    assert set(tmp_path.iterdir()) == set(folders[:2])


def test_cancel_kills_document_parser(server, client, tmp_path, monkeypatch):
    children, popen = [], subprocess_parser.subprocess.Popen

    def frozen(*args, **more):
        children.append(child := popen(*args, **more))
        child.send_signal(signal.SIGSTOP)
        return child

    monkeypatch.setattr(subprocess_parser.subprocess, "Popen", frozen)
    monkeypatch.setattr(subprocess_parser, "MAX_CPU_SECONDS", 1000)
    (page := tmp_path / "page.html").write_text(("<" + "='" * 100) * 100)
    job = client.submit(handle_file(page), api_name="/read_document")
    eventually(lambda: children)
    assert not is_idle(server.url)
    job.cancel()
    eventually(lambda: is_idle(server.url))
    assert children[0].returncode == -signal.SIGKILL


def test_startup_deletes_only_dead_servers_files(tmp_path, monkeypatch):
    (dead := tmp_path / "shiftvoice-dead").mkdir()
    for file in (dead / "clip.wav", dead.with_suffix(".lock"), tmp_path / "another-apps.wav"):
        file.touch()
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with files.private_temp_folder():
        living = files.download_folder()
        os.environ["GRADIO_TEMP_DIR"] = str(tmp_path)
        with files.private_temp_folder():
            assert living.exists() and not dead.exists()
    assert [file.name for file in tmp_path.iterdir()] == ["another-apps.wav"]


def call(server, name, *data):
    started = httpx.post(f"{server.url}/gradio_api/call/{name}", json={"data": data}).json()
    return httpx.get(f"{server.url}/gradio_api/call/{name}/{started['event_id']}", timeout=60).text


def test_gradio_call_may_omit_defaults(server, mini):
    (file,) = json.loads(call(server, "speak", "Hello.", None, 3).rpartition("data: ")[2])
    assert snr(decode(httpx.get(file["url"]).content)[0], mini.speak("Hello.", seed=3).samples) > 60
    assert "event: complete" in call(server, "stream", "Hello.") and "blank" in call(server, "speak")


def test_malformed_call_text_is_not_logged(server, capfd, caplog):
    secret = "My secret plan."
    with httpx.Client(base_url=f"{server.url}/gradio_api", timeout=60) as raw:
        for index, fn in server.page.fns.items():
            for value in (secret, [secret], {"path": secret, "meta": {"_type": "gradio.FileData"}}):
                body = {"data": [value] * max(1, len(fn.inputs)), "fn_index": index, "session_hash": "odd"}
                if fn.fn and raw.post("/queue/join", json=body).is_success:
                    assert "process_completed" in raw.get("/queue/data?session_hash=odd").text
        assert raw.post("/call/v2/speak", json={secret: 1}).status_code == 400
        assert raw.post(f"/call/{secret}", json={"data": []}).status_code == 400
    assert "secret" not in "".join(capfd.readouterr()) + caplog.text


def test_gradio_cancel_spares_other_jobs(server, client):
    cancelled, other = (client.submit(long_text(1000), api_name="/stream") for _ in range(2))
    eventually(lambda: cancelled.outputs() and other.outputs())
    cancelled.cancel()
    eventually(lambda: httpx.get(f"{server.url}/health").json()["requests"] == 1)
    so_far = len(other.outputs())
    eventually(lambda: len(other.outputs()) > so_far + 20)
    other.cancel()
    eventually(lambda: is_idle(server.url))


@pytest.mark.parametrize("endpoint", ["clone", "read_document"])
def test_refused_upload_is_deleted(server, endpoint):
    (path,) = httpx.post(f"{server.url}/gradio_api/upload", files={"files": ("refused.wav", as_file(hum(2)))}).json()
    assert httpx.get(f"{server.url}/gradio_api/file={path}").is_success
    reply = call(server, endpoint, {"path": path, "meta": {"_type": "gradio.FileData"}})
    assert "event: error" in reply and not httpx.get(f"{server.url}/gradio_api/file={path}").is_success
    assert not list(Path(server.page.app.uploaded_file_dir).rglob("refused.wav"))


def test_full_disk_is_reported(server, client, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "mkdir", full)
    upload = httpx.post(f"{server.url}/gradio_api/upload", files={"files": b"Hi."})
    assert upload.status_code == 507 and "disk is full" in upload.text
    assert "disk is full" in call(server, "speak", "Hi.")


def test_gradio_state_is_pruned(server):
    queue = server.page._queue
    for _ in range(MAX_SESSIONS + 4):
        call(server, "voices")
    queue.pending_messages_per_session.clear()  # as its own bound does, in time
    server.sweep()
    eventually(lambda: not queue.pending_event_ids_session)
    assert len(server.page.state_holder.session_data) <= MAX_SESSIONS and not queue.event_analytics
