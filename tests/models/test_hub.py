"""Downloads, against a stand-in for the hub on loopback."""

import hashlib
import shutil
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants
from safetensors.torch import load, save
from support.hub import Hub
from support.signals import as_file, hum

import tts
from benchmarks.serving import free_port
from tts.errors import DownloadError
from tts.models import registry
from tts.models.hub import HubFile, fetch
from tts.models.pocket.releases import GATED_REPO, OPEN_REPO, RELEASES, REVISIONS, VOICES_REVISION
from tts.models.pocket.sources import FolderSource, HubSource
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request

WEIGHTS = "languages/english/model.safetensors"
BODY = bytes(range(256)) * 99
FILE = HubFile("some/repo", "voice.onnx", "a" * 40, hashlib.sha256(BODY).hexdigest())


def point_at(monkeypatch, url):
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")


@pytest.fixture
def hub(mini, tiny_folder, tmp_path, monkeypatch):
    """Serves the tiny model as Kyutai's `english`. The cache starts with only mini's vocoders."""
    vocoders = "models--rhasspy--piper-voices"
    (tmp_path / vocoders).symlink_to(Path(constants.HF_HUB_CACHE) / vocoders)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: sleep(min(seconds, 0.01)))  # between the hub client's retries
    release = replace(RELEASES["english"], architecture=FolderSource(tiny_folder).architecture)
    monkeypatch.setitem(RELEASES, "english", release)
    with Hub() as hub:
        point_at(monkeypatch, hub.url)
        for key, name in {
            (GATED_REPO, REVISIONS[release.gated], WEIGHTS): "model.safetensors",
            (OPEN_REPO, REVISIONS[release.open], WEIGHTS): "model.safetensors",
            (OPEN_REPO, REVISIONS[release.tokenizer], "languages/english/tokenizer.json"): "tokenizer.json",
            (
                OPEN_REPO,
                VOICES_REVISION,
                "languages/english/embeddings/alba.safetensors",
            ): "embeddings/long.safetensors",
        }.items():
            hub.files[key] = (tiny_folder / name).read_bytes()
        yield hub


def test_auto_downloads_pocket_then_works_offline(hub, monkeypatch):
    for _ in range(2):
        with tts.load("auto") as synthesizer:
            assert (synthesizer.model.name, synthesizer.notices) == ("pocket", [])
            assert synthesizer.speak("Hello.").sample_rate == 24_000
        point_at(monkeypatch, f"http://127.0.0.1:{free_port()}")
    assert {repo for repo, _, path in hub.requests if path == WEIGHTS} == {GATED_REPO}


def test_gated_weights_fall_back_to_open(hub):
    hub.gated.add(GATED_REPO)
    with tts.load("pocket") as synthesizer:
        labels = [voice.label for voice in synthesizer.voices()]
    assert len(labels) == 27 and labels[0] == "alba (en)"
    assert [label for label in labels if "non-commercial" in label] == [
        "cosette (en, non-commercial)",
        "jean (en, non-commercial)",
    ]
    assert (OPEN_REPO, REVISIONS["a7056f5"], WEIGHTS) in hub.requests


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda hub, patch: hub.gated.update([GATED_REPO, OPEN_REPO]), r"tokenizer\.json.*refused access.*HF_TOKEN"),
        (lambda hub, patch: hub.files.clear(), r"tokenizer\.json.*does not have it"),
        (
            lambda hub, patch: point_at(patch, f"http://127.0.0.1:{free_port()}"),
            r"tokenizer\.json.*Check the connection",
        ),
        (lambda hub, patch: patch.setattr(constants, "HF_HUB_OFFLINE", True), r"tokenizer\.json.*HF_HUB_OFFLINE"),
        (lambda hub, patch: hub.cut.add(WEIGHTS), r"model\.safetensors.*cut short.*start again"),
        (lambda hub, patch: patch.setattr(hub, "fault", lambda *_: 503), r"tokenizer\.json.*HTTP 503"),
    ],
    ids=["gated", "missing", "unreachable", "offline", "cut short", "down"],
)
def test_only_auto_falls_back(hub, monkeypatch, caplog, fault, reason):
    fault(hub, monkeypatch)
    with pytest.raises(DownloadError, match=reason) as refusal:
        tts.load("pocket")
    registry._warn_once.cache_clear()
    for _ in range(2):
        with tts.load("auto") as synthesizer:
            assert synthesizer.model.name == "mini"
    (notice,) = synthesizer.notices
    assert len(notice) <= 120 and notice.endswith("See docs/troubleshooting.md.")
    assert (f"HTTP {refusal.value.status}" in notice) == bool(refusal.value.status)
    assert caplog.messages.count(notice) == 1


def change_tensors(hub, repo, path, part, factor):
    key = next(key for key in hub.files if key[0] == repo and key[2].endswith(path))
    tensors = load(hub.files[key])
    hub.files[key] = save({name: tensor * factor if part in name else tensor for name, tensor in tensors.items()})


def test_mismatched_preset_is_refused(hub):
    change_tensors(hub, OPEN_REPO, "alba.safetensors", "cache", -1)
    with pytest.raises(tts.ModelError, match="'alba' does not match the weights"):
        tts.load("pocket")


def test_gated_clone_speaks_with_open_weights(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path / "voices"))
    with tts.load("pocket") as synthesizer:
        expected = synthesizer.library.encoded(synthesizer.clone(as_file(hum(2)), "me").name)
    next(tmp_path.glob(f"models--kyutai--pocket-tts/snapshots/*/{WEIGHTS}")).unlink()
    hub.gated.add(GATED_REPO)
    change_tensors(hub, OPEN_REPO, WEIGHTS, "mimi.encoder.", 0)
    with tts.load("pocket") as synthesizer:
        assert synthesizer.library.cloning_error() and synthesizer.library.encoded("me") == expected


def test_cut_or_damaged_download_recovers(hub, tmp_path):
    hub.cut.add(WEIGHTS)
    with pytest.raises(DownloadError):
        tts.load("pocket")
    hub.cut.clear()
    tts.load("pocket").close()
    next(tmp_path.glob(f"models--kyutai*/snapshots/*/{WEIGHTS}")).write_bytes(b"half")
    with pytest.raises(DownloadError, match=r"model\.safetensors was damaged"):
        tts.load("pocket")
    assert tts.load("pocket").model.name == "pocket"


def test_checksum_refuses_and_repairs(hub):
    hub.files[FILE.repo, FILE.revision, FILE.path] = BODY[::-1]
    with pytest.raises(DownloadError, match=r"voice\.onnx.*wrong checksum"):
        fetch(FILE)
    hub.files[FILE.repo, FILE.revision, FILE.path] = BODY
    fetch(FILE).write_bytes(BODY[:9])
    assert fetch(FILE).read_bytes() == BODY


def test_mirror_with_only_main_branch(hub):
    hub.files[FILE.repo, "main", FILE.path] = BODY
    assert fetch(FILE).read_bytes() == BODY
    with pytest.raises(DownloadError):
        fetch(replace(FILE, sha256=None))


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("failing_request", [0, 1, 2], ids=["probe", "metadata", "content"])
def test_transient_error_is_retried(hub, status, failing_request):
    hub.files[FILE.repo, FILE.revision, FILE.path] = BODY
    hub.fault = lambda *_: status if len(hub.requests) == failing_request + 1 else None
    assert fetch(FILE).read_bytes() == BODY
    assert len(hub.requests) > failing_request + 1


def test_auto_survives_stalled_probe(hub, monkeypatch):
    monkeypatch.setattr("tts.models.hub.PROBE_SECONDS", 0.2)
    asked_again = threading.Event()

    def stall_the_first_request(method, repo):
        if len(hub.requests) == 1:
            asked_again.wait(30)
        asked_again.set()

    hub.fault = stall_the_first_request
    with tts.load("auto") as synthesizer:
        assert (synthesizer.model.name, synthesizer.notices) == ("pocket", [])


def test_gated_server_error_falls_back_to_open(hub, caplog):
    hub.fault = lambda method, repo: 503 if repo == GATED_REPO else None
    weights = HubSource("english").weights()
    assert OPEN_REPO.replace("/", "--") in str(weights)
    assert "open weights, which cannot clone" in caplog.text and "HTTP 503" in caplog.text

    hub.requests.clear()
    assert HubSource("english").weights() == weights
    assert len(hub.requests) == 1  # With a usable file in the cache, the start does not wait for retries.


def test_unreachable_hub_is_not_retried(hub, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    point_at(monkeypatch, f"http://127.0.0.1:{free_port()}")
    with pytest.raises(DownloadError, match="Check the connection"):
        fetch(FILE)
    assert not waits


@pytest.mark.parametrize(
    ("config", "card", "language"),
    [("language: Czech\n", "", "cs"), ("language: no\n", "", "no"), ("", "---\nlanguage:\n- hi\n---\n", "hi")],
)
def test_community_checkpoint_declares_its_language(hub, tiny_folder, tmp_path, config, card, language):
    folder = shutil.copytree(tiny_folder, tmp_path / "english-finetuned")
    (folder / "config.yaml").write_text((folder / "config.yaml").read_text() + config)
    (folder / "README.md").write_text(card)
    for file in filter(Path.is_file, folder.rglob("*")):
        hub.files[f"someone/{language}", "f" * 40, file.relative_to(folder).as_posix()] = file.read_bytes()
    for name in (folder, f"pocket:someone/{language}"):
        with tts.load(name) as synthesizer:
            assert synthesizer.model.capabilities.languages == (language,)
            (segment,) = Plan(Request("यह 12 है।" if language == "hi" else "Je 12."), synthesizer.library.catalogue)
            assert "12" in segment.sentence.spoken and synthesizer.speak("Ano.").seconds > 0.3
    with pytest.raises(DownloadError, match="Could not fetch someone/missing"):
        tts.load("pocket:someone/missing")
