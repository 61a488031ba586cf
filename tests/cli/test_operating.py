"""The commands and flags that an operator uses: --version, download and serve."""

import logging
import os
import socket
import subprocess
import sys

import pytest

import tts
from tts.cli import main
from tts.settings import Settings
from tts.web.server import Server
from tts.web.service import Service


def test_version_flag_prints_package_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"shiftvoice {tts.__version__}\n" and tts.__version__[0].isdigit()


def test_download_fetches_every_voice(tiny_folder, monkeypatch, capsys):
    from tts.models.pocket.sources import FolderSource

    asked, find = [], FolderSource._find
    monkeypatch.setattr(FolderSource, "_find", lambda source, name: asked.append(name) or find(source, name))
    main(["download", "--model", str(tiny_folder)])
    assert {name.rpartition("/")[2] for name in asked} >= {"tokenizer.json", "long.safetensors", "short.safetensors"}
    assert "work with no network" in capsys.readouterr().out


def test_downloaded_voices_work_offline(tmp_path):
    main(["download", "--model", "mini"])
    command = [sys.executable, "-m", "tts", "say", "One. [voice john] Two.", "-o", tmp_path / "a.wav"]
    subprocess.run(command, check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert (tmp_path / "a.wav").stat().st_size > 20_000


def test_serve_flags_become_settings(monkeypatch):
    seen = []
    monkeypatch.setattr("tts.cli.serve.run", lambda args, settings: seen.append(settings))
    monkeypatch.setenv("TTS_WYOMING_DISCOVERY", "1")
    main(["serve", "--wyoming-port", "10200", "--log-level", "WARNING"])
    assert (seen[0].wyoming_port, seen[0].wyoming_discovery, seen[0].log_level) == (10200, True, "warning")
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "--port", "70000"])


def test_log_level_and_busy_port_error(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "tts")  # This also restores the level after the test.
    monkeypatch.setenv("TTS_LOG_LEVEL", "WARNING")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service = Service(Settings.from_env().replace(port=taken.getsockname()[1]))
        with pytest.raises(tts.InputError, match="--port"):
            Server(service).start()
    service.models.close()
    assert not logging.getLogger("tts.requests").isEnabledFor(logging.INFO)
