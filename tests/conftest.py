import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SCRATCH = tempfile.TemporaryDirectory(prefix="shiftvoice-tests-")
for name in [name for name in os.environ if name.startswith(("TTS_", "GRADIO_"))]:
    del os.environ[name]
os.environ.update(
    OMP_NUM_THREADS="1",  # Otherwise the thread count follows the machine's load, which changes the last bits.
    TTS_MODEL="mini",
    TTS_COMPILE="off",
    TTS_DEVICE="cpu",
    TTS_CACHE_DIR=f"{SCRATCH.name}/cache",
    TTS_VOICES_DIR=f"{SCRATCH.name}/voices",
    TTS_BOOKS_DIR=f"{SCRATCH.name}/books",
    GRADIO_TEMP_DIR=f"{SCRATCH.name}/gradio",
    GRADIO_ANALYTICS_ENABLED="False",
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",  # Some tests import Piper before they import tts.
)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# `make test` runs these, except for the tests that need a peer package or are marked `slow`.
QUICK_PATHS = [
    Path(__file__).parent / name
    for name in (
        "audio",
        "backends/test_kernels.py",
        "cache",
        "engine",
        "models/test_mini.py",
        "synthesis/test_synthesizer.py",
        "test_layout.py",
        "test_settings.py",
        "text",
        "web/api/test_http_speech.py",
    )
]


def pytest_addoption(parser):
    parser.addoption("--tier", choices=["all", "quick", "slow"], default="all", help="which tests to run")


def is_in_quick_paths(path):
    return any(path.is_relative_to(quick) for quick in QUICK_PATHS)


def pytest_ignore_collect(collection_path, config):
    """The quick tier must not even import other test files or their conftest, because it lacks their packages."""
    is_needed = is_in_quick_paths(collection_path) or any(each.is_relative_to(collection_path) for each in QUICK_PATHS)
    if config.option.tier == "quick" and not is_needed:
        return True
    return None


def pytest_collection_modifyitems(config, items):
    def tier_of(item):
        is_slow = item.get_closest_marker("slow") or "tiny_folder" in item.fixturenames
        return "quick" if is_in_quick_paths(item.path) and not is_slow else "slow"

    if config.option.tier != "all":
        config.hook.pytest_deselected(items=[item for item in items if tier_of(item) != config.option.tier])
        items[:] = [item for item in items if tier_of(item) == config.option.tier]


@pytest.fixture(scope="session")
def mini():
    import tts

    with tts.load("mini") as synthesizer:
        yield synthesizer


@pytest.fixture(scope="session")
def tiny_folder():
    """A small Pocket with random weights. The peer package pocket-tts writes it."""
    from benchmarks.parity import random_checkpoint

    return random_checkpoint(Path(SCRATCH.name) / "tiny", "--tiny")


@pytest.fixture(scope="session")
def tiny(tiny_folder):
    import tts

    with tts.load(tiny_folder) as synthesizer:
        yield synthesizer


@pytest.fixture(scope="session")
def upstream_cases(tiny_folder):
    """Two presets and a clone, as pocket-tts speaks them."""
    from support.signals import hum

    from benchmarks.parity import ask_upstream
    from benchmarks.texts import SENTENCES

    return ask_upstream(str(tiny_folder), list(zip(SENTENCES, ["long", "short", hum(1.7)], strict=False)))


@pytest.fixture(scope="session")
def whisper():
    from benchmarks.scoring import Whisper

    return Whisper()


@pytest.fixture(scope="session")
def server():
    """The page and the API over the mini model, in this process."""
    from support.servers import running

    with running() as server:
        yield server


@pytest.fixture(scope="session")
def pocket_server(tiny_folder):
    from support.servers import running

    with running(model=str(tiny_folder)) as server:
        yield server


@pytest.fixture
def configure(server, monkeypatch):
    """Return a function that changes the running server's settings for one test."""
    return lambda **changes: monkeypatch.setattr(server.service, "settings", server.service.settings.replace(**changes))


@pytest.fixture(scope="session")
def qwen_folders():
    """Small Qwen checkpoints with random weights. Only `design` ever ends its speech before the length cap."""
    from benchmarks.qwen.checkpoints import random_checkpoint

    parent = Path(SCRATCH.name) / "qwen"
    return {
        "presets": random_checkpoint(parent, "custom_voice"),
        "small": random_checkpoint(parent, "custom_voice", "0b6"),
        "base": random_checkpoint(parent, "base"),
        "design": random_checkpoint(parent, "voice_design", end_gain=3),
    }


@pytest.fixture(scope="session")
def breeze_folders():
    """Small Breeze checkpoints with random weights. Only `ending` ever ends its speech before the length cap."""
    from benchmarks.breeze.checkpoints import random_checkpoint

    parent = Path(SCRATCH.name)
    return {
        "deep": random_checkpoint(parent / "breeze-deep"),
        "small": random_checkpoint(parent / "breeze-small", shallow=True),
        "ending": random_checkpoint(parent / "breeze-ending", shallow=True, end_gain=2.2),
    }


@pytest.fixture(scope="session")
def voxcpm_folders():
    """The same for VoxCPM2."""
    from benchmarks.voxcpm.checkpoints import random_checkpoint

    parent = Path(SCRATCH.name)
    return {
        "deep": random_checkpoint(parent / "voxcpm-deep"),
        "small": random_checkpoint(parent / "voxcpm-small", shallow=True),
        "ending": random_checkpoint(parent / "voxcpm-ending", shallow=True, stop_bias=-0.06),
    }


@pytest.fixture
def short_speech(monkeypatch):
    from support.parity import cap_speech, short_cap

    cap_speech(monkeypatch, short_cap)


@pytest.fixture(scope="session")
def polish_voice():
    """A Piper voice with random weights, at 16 kHz, with three speakers."""
    from support.piper import random_voice

    return random_voice(Path(SCRATCH.name) / "polish.onnx", ("ala", "ola", "ela"))


@pytest.fixture
def no_pocket_and_any_piper_voice(polish_voice, monkeypatch):
    """Make the hub refuse Pocket, and serve `polish_voice` as every Piper voice that is not English."""
    from tts.errors import DownloadError
    from tts.models import hub, registry

    def fetch(file, real_fetch=hub.fetch):
        if file.repo.startswith("kyutai/"):
            raise DownloadError("Refused.", status=403)
        if file.path.startswith("en/"):  # mini is built from two of these.
            return real_fetch(file)
        return polish_voice.with_suffix(".onnx.json" if file.path.endswith(".json") else ".onnx")

    monkeypatch.setattr(hub, "fetch", fetch)
    registry._is_available.cache_clear()
    registry._warn_once.cache_clear()
    yield
    registry._is_available.cache_clear()
