import io

import httpx
import openai
import pytest
from openai.types.audio import Voice, VoiceDeleted
from starlette.testclient import TestClient
from support.signals import hum

import tts
from tts.web.middleware import AccessMiddleware


def wav(seconds):
    tts.Audio(hum(seconds), 24_000).save(file := io.BytesIO())
    return "clip.wav", file.getvalue()


@pytest.fixture
def folder(pocket_server):
    folder = pocket_server.service.settings.voices_dir
    yield folder
    for file in folder.glob("mine.*"):
        file.unlink()


@pytest.fixture
def sdk(pocket_server, folder):
    return openai.OpenAI(base_url=f"{pocket_server.url}/v1", api_key="secret", max_retries=0)


def add(sdk, **changes):
    return sdk.audio.voices.create(**{"name": "mine", "audio_sample": wav(1.5), "consent": "true"} | changes)


def saved(server, **headers):
    voices = httpx.get(f"{server.url}/v1/audio/voices", headers=headers).json()["voices"]
    return [voice["id"] for voice in voices if not voice["built_in"]]


def test_saved_voice_lifecycle(sdk, pocket_server, folder):
    large = wav(1.5)[1] + bytes(3_000_000)  # over the limit of other bodies
    voice = Voice.model_validate(add(sdk, audio_sample=("clip.wav", large)).to_dict())
    assert "mine" in saved(pocket_server)
    assert sdk.audio.speech.create(model="tts-1", voice={"id": voice.id}, input="Hi.").content
    kept = (folder / "mine.voice").read_bytes()
    with pytest.raises(openai.ConflictError, match="Delete it first"):
        add(sdk, audio_sample=wav(2))
    assert (folder / "mine.voice").read_bytes() == kept
    assert VoiceDeleted.model_validate(sdk.audio.voices.delete("mine").to_dict()).deleted
    assert "mine" not in saved(pocket_server)
    for name in ("mine", "long", "../mine"):
        with pytest.raises(openai.NotFoundError):
            sdk.audio.voices.delete(name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"consent": "false"}, "consent=true"),
        ({"consent": ""}, "consent=true"),
        ({"name": "../mine"}, "cannot name a voice"),
        ({"name": "alba"}, "built-in"),
        ({"audio_sample": ("clip.wav", b"words")}, "not audio"),
        ({"audio_sample": wav(0.2)}, "too short"),
        ({"model": "mini"}, "cannot clone"),
    ],
)
def test_invalid_voice_is_not_saved(sdk, folder, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        add(sdk, **change)
    assert not list(folder.glob("mine.*"))


def test_operator_clip_cannot_be_deleted(sdk, folder):
    folder.mkdir(exist_ok=True)
    (folder / "mine.wav").write_bytes(wav(1.5)[1])
    with pytest.raises(openai.BadRequestError, match="Remove it there"):
        sdk.audio.voices.delete("mine")
    assert (folder / "mine.wav").exists()


def test_voice_changes_and_listing_need_key(sdk, pocket_server, monkeypatch):
    service = pocket_server.service
    monkeypatch.setattr(service, "settings", service.settings.replace(api_key="secret"))
    stranger = sdk.with_options(api_key="wrong")
    with pytest.raises(openai.AuthenticationError):
        add(stranger)
    add(sdk)
    with pytest.raises(openai.AuthenticationError):
        stranger.audio.voices.delete("mine")
    assert saved(pocket_server) == [] and "mine" in saved(pocket_server, authorization="Bearer secret")
    monkeypatch.setattr(service, "settings", service.settings.replace(list_saved_voices=True))
    assert "mine" in saved(pocket_server)


def test_keyless_public_server_refuses_voice_changes(sdk, pocket_server):
    add(sdk)
    with pytest.raises(openai.PermissionDeniedError, match="TTS_API_KEY"):
        sdk.audio.voices.delete("mine", extra_headers={"X-Forwarded-For": "192.0.2.1"})
    public = TestClient(AccessMiddleware(pocket_server.api, pocket_server.service, on_loopback=False))
    assert public.delete("/v1/audio/voices/mine").status_code == public.post("/v1/audio/voices").status_code == 403
    assert "mine" in public.get("/v1/audio/voices").text
