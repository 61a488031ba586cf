"""The wheel, and the upload of a Space to a stand-in for the hub."""

import base64
import json
import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import httpx
import pytest
import yaml
from huggingface_hub import constants
from support.hub import Quiet, StandIn
from support.signals import decode

from benchmarks.serving import free_port
from tts.cli import main

ROOT = Path(__file__).parent.parent


def shipped_files(folder):
    return {path.relative_to(folder) for path in folder.glob("tts/**/[!.]*.*") if path.suffix != ".pyc"}


def test_wheel_works_outside_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("shiftvoice-*.whl")
    assert {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"tts", "shiftvoice-0.2.0.dist-info"}

    # A new environment that borrows only our dependencies: a path in a .pth file does not run the .pth files there.
    venv.create(tmp_path / "env", symlinks=True)
    subprocess.run([*pip, "--python", tmp_path / "env/bin/python", "install", "--no-deps", wheel], check=True)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    assert shipped_files(ROOT) <= shipped_files(packages)
    environment = {name: value for name, value in os.environ.items() if name not in ("TTS_VOICES_DIR", "PYTHONPATH")}
    away = {"cwd": tmp_path, "env": environment | {"XDG_DATA_HOME": str(tmp_path / "data")}, "text": True}
    command, port = tmp_path / "env/bin/shiftvoice", free_port()

    (tmp_path / "data/shiftvoice/voices").mkdir(parents=True)
    (tmp_path / "data/shiftvoice/voices/mine.wav").touch()
    listed = subprocess.check_output([command, "voices", "--model", "pocket"], **away)
    assert "Alba MacKenna" in listed and "mine" in listed

    with subprocess.Popen([command, "serve", "--port", str(port)], stdout=subprocess.PIPE, **away) as serve:
        try:
            assert subprocess.check_output([command, "say", "--dry-run", "Pay $5."], **away) == "Pay five dollars.\n"
            assert "is speaking" in serve.stdout.readline()
            assert "class PlaybackScheduler" in httpx.get(f"http://127.0.0.1:{port}/config").text
            speech = httpx.post(f"http://127.0.0.1:{port}/v1/audio/speech", json={"input": "Installed."}, timeout=60)
        finally:
            serve.terminate()
    assert decode(speech.content)[0].std() > 0.02


class Uploads(Quiet):
    def do_GET(self):
        if self.path.endswith("/runtime"):
            return self.reply(
                200, json.dumps({"stage": "RUNNING", "hardware": {"requested": self.server.hardware}}).encode()
            )
        if "/tree/" not in self.path:
            return self.reply(401, b'{"error": "Invalid credentials"}')
        return self.reply(200, json.dumps([{"type": "file", "path": "tts/gone.py", "size": 1, "oid": "0"}]).encode())

    def do_POST(self):
        body, hub = self.rfile.read(int(self.headers["Content-Length"])), self.server
        hub.requests.append((self.path, body))
        if self.headers["Authorization"] != "Bearer hf_writer":
            return self.reply(401, b'{"error": "Invalid credentials"}')
        if self.path.endswith("/create"):
            asked = json.loads(body).get("hardware", "cpu-basic")
            if hub.free_account and asked != "zero-a10g":
                return self.reply(402, b'{"error": "Payment required"}')
            if hub.hardware:
                return self.reply(409, json.dumps({"url": f"{hub.url}/spaces/me/voice"}).encode())
            hub.hardware = asked
        if self.path.endswith("/hardware"):
            hub.hardware = json.loads(body)["flavor"]
            return self.reply(200, json.dumps({"stage": "BUILDING", "hardware": {"requested": hub.hardware}}).encode())
        answer = {
            "url": f"{hub.url}/spaces/me/voice",
            "commitUrl": f"{hub.url}/spaces/me/voice/commit/1",
            "commitOid": "1",
        }
        if self.path.endswith("/variables"):
            answer = {}
        if "preupload" in self.path:
            files = json.loads(body)["files"]
            answer = {
                "files": [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]
            }
        return self.reply(200, json.dumps(answer).encode())

    do_PUT = do_POST


@pytest.fixture
def hub(monkeypatch):
    with StandIn(Uploads) as hub:
        hub.hardware, hub.free_account = None, False  # the hardware of the Space, once it exists
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        yield hub


def test_deploy_uploads_nothing_private(hub, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hf_writer")
    ignored = shutil.ignore_patterns(".venv", ".git", ".*_cache", ".hypothesis", "work")
    checkout = shutil.copytree(ROOT, tmp_path / "checkout", symlinks=True, ignore=ignored)
    for private in ("voices/a-test-voice.wav", ".env", "tts/__pycache__/gone.pyc"):
        (checkout / private).parent.mkdir(exist_ok=True)
        (checkout / private).touch()
    monkeypatch.setattr(sys.modules["tts.cli.deploy"], "CHECKOUT", checkout)
    main(["deploy", "me/voice", "--hardware", "zero-a10g"])
    created = json.loads(hub.requests[0][1])
    assert (created["type"], created["sdk"], created["hardware"]) == ("space", "gradio", "zero-a10g")
    assert json.loads(hub.requests[1][1]) == {"key": "GRADIO_SSR_MODE", "value": "false"}
    commit = [json.loads(line) for line in hub.requests[-1][1].splitlines()]
    files = {
        each["value"]["path"]: base64.b64decode(each["value"]["content"]) for each in commit if each["key"] == "file"
    }
    assert {
        "app.py",
        "requirements.txt",
        "voices/john.toml",
        "tts/models/mini/mini.safetensors",
        "tts/web/page/static/player.js",
    } <= set(files)
    assert not [
        name for name in files if name.endswith((".pyc", "voice.wav")) or name.startswith((".", "tests", "training"))
    ]
    assert [each["value"]["path"] for each in commit if each["key"] == "deletedFile"] == ["tts/gone.py"]

    header = yaml.safe_load(files["README.md"].decode().split("---")[1])
    assert (header["sdk"], header["python_version"], header["app_file"]) == ("gradio", "3.12", "app.py")
    assert (
        len(header["short_description"]) <= 60
        and f"gradio=={header['sdk_version']}" in (ROOT / "constraints.txt").read_text()
    )
    assert "/spaces/me/voice" in capsys.readouterr().out


def test_free_account_gets_zerogpu(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_writer")
    hub.free_account = True
    with pytest.raises(SystemExit):
        main(["deploy", "me/voice", "--hardware", "t4-small"])
    assert "needs a paid plan" in (said := capsys.readouterr().err) and "hf auth login" not in said
    main(["deploy", "me/voice"])
    assert hub.hardware == "zero-a10g" and "Asking for ZeroGPU" in capsys.readouterr().out


def test_existing_space_changes_only_as_asked(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_writer")
    hub.hardware = "t4-small"
    main(["deploy", "me/voice"])
    assert hub.hardware == "t4-small" and "/api/spaces/me/voice/settings" not in dict(hub.requests)
    main(["deploy", "me/voice", "--hardware", "zero-a10g", "--private"])
    assert hub.hardware == "zero-a10g" and b"private" in dict(hub.requests)["/api/spaces/me/voice/settings"]


def test_deploy_without_token_explains_login(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_reader")
    with pytest.raises(SystemExit):
        main(["deploy", "me/voice"])
    assert "hf auth login" in capsys.readouterr().err
