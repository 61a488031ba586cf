"""The documented interface keeps working. Each folder here holds data that a release stored, and is never edited."""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import httpx
import numpy as np
import pytest
from gradio_client import Client
from support.signals import snr

import tts
from tts.cli import main
from tts.settings import Settings

RELEASE = Path(__file__).with_name("e0d932b")
NAMES = json.loads(
    Path(__file__).with_name("public_names.json").read_text()
)  # with their arguments: * by keyword only, = optional
SPEECH = "text voice seed model speed temperature normalize pronunciations"
ENDPOINTS = {
    "/speak": f"{SPEECH} format sample_rate",
    "/speak_with_captions": f"{SPEECH} format sample_rate captions",
    "/stream": f"{SPEECH} sample_rate marks",
    "/clone": "clip consent model",
    "/read_document": "document",
    "/voices": "model",
}
FLAGS = {
    "say": "--model --precision -f --file -o --output --format --sample-rate --voice --seed --speed --temperature "
    "--captions --pronunciations --no-normalize --dry-run",
    "voices": "--model --precision",
    "clone": "--model --precision --name",
    "serve": "--model --precision --host --port",
    "deploy": "--hardware --private --with-voices",
}
SETTINGS = [
    ("TTS_MODEL", "pocket:french", "model", "pocket:french"),
    ("TTS_PRECISION", " fast ", "precision", "fast"),
    ("TTS_PRECISION", "", "precision", "exact"),
    ("TTS_DEVICE", "cuda", "device", "cuda"),
    ("TTS_COMPILE", "jit", "compile", "jit"),
    ("TTS_BATCH_SIZES", "1, 4,8", "batch_sizes", (1, 4, 8)),
    ("TTS_CACHE_DIR", "~/built", "cache_dir", Path.home() / "built"),
    ("TTS_VOICES_DIR", "~/voices", "voices_dir", Path.home() / "voices"),
    ("GRADIO_SERVER_NAME", "0.0.0.0", "host", "0.0.0.0"),
    ("GRADIO_SERVER_PORT", "8000", "port", 8000),
    ("TTS_API_KEY", "1234", "api_key", "1234"),
    ("TTS_MAX_REQUESTS", "3", "max_requests", 3),
    ("TTS_IDLE_SECONDS", "1.5", "idle_seconds", 1.5),
    ("TTS_DRAIN_SECONDS", "2", "drain_seconds", 2),
    ("TTS_STUCK_SECONDS", "9", "stuck_seconds", 9),
    ("TTS_VOICE_MAP", "alloy=john, nova = ljspeech", "voice_map", {"alloy": "john", "nova": "ljspeech"}),
    ("TTS_OPEN_BROWSER", "1", "open_browser", True),
]
HEALTH = (
    "status model path compiled_sizes compiling device precision sample_rate notices requests steps rows rows_in_use "
    "pages pages_in_use waiting other_models"
)
METRICS = (
    "first_audio_seconds speed_ratio audio_seconds_total requests_total active_requests queue_length rows rows_in_use "
    "pages pages_in_use underruns_total errors_total"
)


@pytest.mark.parametrize("name", NAMES)
def test_public_name_and_signature_exist(name):
    thing = resolve_name(name)
    if not NAMES[name]:
        assert thing is not None
        return
    signature, released = inspect.signature(thing), NAMES[name].split(", ")
    by_place = [each.strip("=") for each in released if each[0] != "*"]
    assert list(signature.parameters)[: len(by_place)] == by_place
    signature.bind(**{each.strip("*="): None for each in released})
    signature.bind(**{each.strip("*"): None for each in released if each[-1] != "="})


@pytest.mark.parametrize(("variable", "text", "field", "value"), SETTINGS)
def test_setting_parses_as_released(variable, text, field, value, monkeypatch):
    monkeypatch.setenv(variable, text)
    assert getattr(Settings.from_env(), field) == value


@pytest.mark.parametrize("command", FLAGS)
def test_command_has_released_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(FLAGS[command].split()) <= set(capsys.readouterr().out.replace(",", " ").split())


def test_server_has_released_routes_and_metrics(server):
    endpoints = Client(server.url, verbose=False).view_api(return_format="dict")["named_endpoints"]
    for name, arguments in ENDPOINTS.items():
        now = [each["parameter_name"] for each in endpoints[name]["parameters"]]
        assert now[: len(arguments.split())] == arguments.split()
    for path in ("/v1/models", "/v1/audio/models", "/v1/audio/voices", "/docs", "/openapi.json"):
        assert httpx.get(server.url + path).status_code == 200
    assert set(HEALTH.split()) <= set(httpx.get(f"{server.url}/health").json())
    metrics = httpx.get(f"{server.url}/metrics").text
    assert [name for name in METRICS.split() if f"# TYPE tts_{name} " not in metrics] == []


def test_ray_application_path_exists():
    stand_in = "import sys, types; sys.modules['ray'] = types.SimpleNamespace(serve=None)"  # Ray is an extra
    result = subprocess.run([sys.executable, "-c", f"{stand_in}; from tts.web.replica import build"])
    assert result.returncode == 0


def test_format_1_voice_speaks_as_released(tiny_folder, tmp_path):
    shutil.copy(RELEASE / "kept.voice", tmp_path)
    expected = np.load(RELEASE / "kept.npy")
    with tts.Synthesizer.open(Settings.from_env(model=str(tiny_folder), voices_dir=tmp_path)) as synthesizer:
        assert snr(synthesizer.speak("Hello.", "kept", 1, level=False).samples[: len(expected)], expected) > 60
