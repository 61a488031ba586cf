"""The deployment guide's recipes, run as they are written. Only their ports and folders are replaced."""

import configparser
import json
import os
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from gradio_client import Client, handle_file
from openai import OpenAI
from support.manual import ROOT, blocks_of
from support.mcp_client import call_tool
from support.servers import eventually
from support.signals import decode
from websockets.sync.client import connect

import tts
from benchmarks.browser import chromium, open_page, received, speak, wait_until_generated
from benchmarks.serving import free_port

GUIDE = ROOT / "docs/guides/deployment.md"
STATE_FOLDER = "/var/lib/shiftvoice"
KEY = "your-key"
AUTHORIZATION = {"Authorization": f"Bearer {KEY}"}


def recipe(start):
    (code,) = (block.code for block in blocks_of(GUIDE) if block.code.startswith(start))
    return code


@contextmanager
def service(folder, **variables):
    """Run the systemd unit's command with its environment, and yield the port. It must stop cleanly on SIGTERM."""
    port, unit = free_port(), configparser.ConfigParser()
    text = recipe("[Unit]").replace(STATE_FOLDER, str(folder)).replace("7860", str(port))
    unit.read_string(text.replace("/opt/shiftvoice/.venv/bin", str(Path(sys.executable).parent)))
    variables |= dict(pair.split("=") for pair in unit["Service"]["Environment"].split())
    hub = {"HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}  # The unit changes HOME.
    environment = os.environ | hub | variables | {"TTS_API_KEY": KEY}
    with subprocess.Popen(unit["Service"]["ExecStart"].split(), env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert select.select([process.stdout], [], [], 300)[0], "the server did not start"
            assert b"is speaking" in process.stdout.readline()
            yield port
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def nginx(folder, upstream_port, prefix):
    """Run nginx on loopback with the guide's server block, and yield the public URL."""
    port = free_port()
    server = recipe("server {").replace("7860", str(upstream_port)).replace("listen 80", f"listen 127.0.0.1:{port}")
    server = server.replace("location /", f"location {prefix}/")
    folders = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid nginx.pid; events {}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {folders} {server} }}")
    program = shutil.which("nginx") or "/usr/sbin/nginx"  # Debian leaves that folder out of a user's PATH.
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually((folder / "nginx.pid").exists)  # nginx writes this after it has opened its port.
            yield f"http://127.0.0.1:{port}{prefix}"
        finally:
            process.terminate()


def test_every_runnable_recipe_is_tested_here():
    runnable = [block.code for block in blocks_of(GUIDE) if not block.comment.startswith("not run: ")]
    assert runnable == [recipe(start) for start in ("[Unit]", "server {", "tar -czf", "mkdir")]


@pytest.mark.parametrize("prefix", ["", "/tts"], ids=["root", "sub-path"])
def test_every_client_works_behind_nginx(prefix, tmp_path):
    document = tmp_path / "large.html"  # This is over nginx's default limit of 1 MB.
    document.write_text(f"<p>A large upload.</p><!-- {'x' * 3_000_000} -->")
    with service(tmp_path, GRADIO_ROOT_PATH=prefix) as port, nginx(tmp_path, port, prefix) as url:
        assert httpx.post(f"{url}/v1/audio/speech", json={"input": "No key."}).status_code == 401
        sdk = OpenAI(base_url=f"{url}/v1", api_key=KEY, default_headers={"Host": "tts.example.com"})
        assert decode(sdk.audio.speech.create(model="tts-1", voice="alloy", input="Hello.").content)[0].std() > 0.02

        with connect(f"{url.replace('http', 'ws')}/v1/audio/speech/stream", additional_headers=AUTHORIZATION) as socket:
            socket.send(json.dumps({"type": "text", "text": "Hello."}))
            socket.send(json.dumps({"type": "end"}))
            *audio, last = socket
        assert audio and json.loads(last)["type"] == "done"

        client = Client(url, headers=AUTHORIZATION, verbose=False)
        assert client.predict(handle_file(document), api_name="/read_document").strip() == "A large upload."
        assert decode(Path(client.predict("Hello.", api_name="/speak")).read_bytes())[0].std() > 0.02

        link = call_tool(url, "speak", {"text": "Hello."}, AUTHORIZATION).content[0].text
        assert decode(httpx.get(link, headers=AUTHORIZATION).content)[0].std() > 0.02

        with chromium() as browser:
            page = open_page(browser, f"{url}/", http_credentials={"username": "anyone", "password": KEY})
            speak(page, "Hello.")
            wait_until_generated(page)
            assert received(page).std() > 500


def test_backup_restores_voices_and_books(tiny_folder, mini, tmp_path, monkeypatch):
    """The voice was saved by an earlier release, so this also covers an upgrade."""
    state, book = tmp_path / "state", tmp_path / "tale.md"
    (state / "voices").mkdir(parents=True)
    shutil.copy(ROOT / "tests/released/e0d932b/kept.voice", state / "voices")
    book.write_text("Once upon a time.")
    monkeypatch.setenv("TTS_VOICES_DIR", str(state / "voices"))
    monkeypatch.setenv("TTS_BOOKS_DIR", str(state / "books"))

    def run(start):
        subprocess.run(recipe(start).replace(STATE_FOLDER, str(state)), shell=True, check=True, cwd=tmp_path)

    run("tar -czf")  # There is no books folder yet.
    first = tts.make_audiobook(book, tmp_path / "tale.m4b", mini)
    run("tar -czf")
    shutil.rmtree(state)
    run("mkdir")

    again = tts.make_audiobook(book, tmp_path / "tale.m4b", mini)
    assert again.spoken_seconds == 0 and again.reused_seconds == pytest.approx(first.spoken_seconds)
    with tts.load(tiny_folder) as synthesizer:
        assert synthesizer.speak("Hello.", "kept").seconds > 0
