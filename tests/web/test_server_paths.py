"""Clients never learn where the server keeps its files."""

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from support.signals import as_file, hum

from tts.errors import InputError, ModelError, Notice
from tts.synthesis.planning import Plan
from tts.web import redaction
from tts.web.errors import to_api_error

SECRET = "/home/alice smith/.cache/shiftvoice"


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (f"Cannot write {SECRET}: the disk is full.", "Cannot write [path]: the disk is full."),
        (f"It failed ([Errno 30] Read-only: '{SECRET}').", "It failed ([Errno 30] Read-only: '[path]')."),
        ("Copy /srv/a.yaml to /srv/b. See /var/x.log.", "Copy [path] to [path]. See [path]."),
        ("/models lacks config.yaml.", "[path] lacks config.yaml."),
        (r"See C:\Users\Alice Smith\build.log or \\nas\models\a.", "See [path] or [path]."),
        ("Accept https://huggingface.co/kyutai/pocket-tts for pocket:french/estelle, and/or close </voice>.", None),
        ("'[/voice]' is not a tag, and neither is <break /> or 1 / 2.", None),
        ("Write IPA as a dictionary does, such as /ʃɪˈvɔːn/.", None),
        ("See /home/ʃɪ/ or /srv/.", "See [path] or [path]."),
        pytest.param("(/" * 100_000, None, id="a long quotation of the client's input"),
    ],
)
def test_errors_redact_paths(message, shown):
    for kind in (InputError, ModelError):
        assert to_api_error(kind(message)).message == (shown or message)


def test_notices_redact_paths(server, monkeypatch):
    notice = f"{SECRET} cannot be written. Set TTS_CACHE_DIR."
    monkeypatch.setattr(server.service.default.runtime, "_device_notices", [notice])
    make_plan = Plan.__init__

    def with_notice(plan, *args, **options):
        make_plan(plan, *args, **options)
        plan.notices.append(Notice(notice, "cpu"))

    monkeypatch.setattr(Plan, "__init__", with_notice)
    with httpx.Client(base_url=server.url, timeout=60) as client:
        texts = [
            client.get("/health").text,
            client.get("/gradio_api/page/choices").text,
            client.post("/gradio_api/page/speak", json={"request": {"text": "Hi."}, "first": 0, "last": 3}).text,
            client.post("/v1/audio/speech", json={"input": "Hi."}).headers["x-notice"],
        ]
    assert all("Set TTS_CACHE_DIR" in text and "alice" not in text for text in texts)


def test_damaged_model_path_is_only_logged(server, monkeypatch, caplog):
    def damaged(settings):
        raise ModelError(f"{SECRET}/model.safetensors is damaged.")

    monkeypatch.setattr(server.service.models, "_load", damaged)
    monkeypatch.setattr("tts.web.pool.memory_warning", lambda *_: None)
    reply = httpx.post(f"{server.url}/v1/audio/speech", json={"input": "Hi.", "model": "pocket"})
    assert reply.json()["error"]["message"] == "[path] is damaged."
    with pytest.raises(AppError, match=r"^\[path] is damaged"):
        Client(server.url, verbose=False).predict("Hi.", model="pocket", api_name="/speak")
    assert SECRET in caplog.text


def test_unwritable_voices_path_is_only_logged(pocket_server, monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setattr(pocket_server.service.default.library.catalogue, "folder", tmp_path / "file" / "voices")
    form, files = {"name": "mine", "consent": "true"}, {"audio_sample": as_file(hum(1.5))}
    reply = httpx.post(f"{pocket_server.url}/v1/audio/voices", data=form, files=files, timeout=60)
    assert reply.status_code == 500 and tmp_path.name not in reply.text and f"Cannot write {tmp_path}" in caplog.text


@pytest.mark.parametrize("folder", ["/srv/OneDrive - Contoso Ltd/cache", "/srv/R&D, team/alice smith"])
def test_configured_folder_with_punctuation_is_redacted(monkeypatch, folder):
    monkeypatch.setenv("TTS_CACHE_DIR", folder)
    monkeypatch.setattr(redaction, "_known_folders", redaction._known_folders.__wrapped__)
    message = f"Cannot write {folder}: see [{folder}/build.log], from -I{folder}/include."
    assert redaction.redact_paths(message) == "Cannot write [path]: see [[path]], from -I[path]."
