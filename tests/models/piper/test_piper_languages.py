"""A language chooses a voice. The hub here lacks most voices, so a random one stands in for each that is fetched."""

from unittest.mock import Mock

import httpx
import pytest
from support.documents import write_epub
from support.servers import running

import tts
from tts.cli import main
from tts.errors import BusyError, DownloadError
from tts.settings import Settings
from tts.web.api.wyoming.connection import describe, options_for
from tts.web.pool import ModelPool

GOSIA, SIWIS = "piper:pl_PL-gosia-medium", "piper:fr_FR-siwis-medium"

pytestmark = pytest.mark.usefixtures("no_pocket_and_any_piper_voice")


def test_auto_chooses_by_language_and_a_named_model_does_not(mini, caplog):
    with tts.load("auto") as auto:
        rates = [auto.speak("Tak.", language=code).sample_rate for code in ("en", "Polish", "fr-CA")]
        assert rates == [22_050, 16_000, 16_000] and list(auto._variants.loaded) == [GOSIA, SIWIS]
    assert [notice.kind for notice in auto.notices if "piper" in notice] == ["model"]
    assert f"Using {SIWIS}, because pocket:french could not be downloaded" in caplog.text
    with pytest.raises(tts.InputError, match="mini does not speak Polish"):
        mini.speak("Tak.", language="pl")
    with tts.load(GOSIA) as named, pytest.raises(tts.InputError, match="does not speak French"):
        named.speak("Oui.", language="fr")


def test_auto_prefers_pocket_where_it_can_be_fetched(monkeypatch):
    from tts.models import registry

    monkeypatch.setattr("tts.models.pocket.model.PocketModel.tokenize", lambda *_: None)
    assert [registry.first_available(registry.default_models(code)) for code in ("fr", "pl")] == [
        "pocket:french",
        GOSIA,
    ]


@pytest.mark.parametrize("command", [["say", "--file"], ["book"]])
def test_declared_language_chooses_the_voice(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_epub(tmp_path / "a.epub", {"a.xhtml": "<p>Ala ma kota.</p>"}, metadata="<dc:language>pl-PL</dc:language>")
    main([*command, "a.epub", "--model", "auto"])
    told = capsys.readouterr().err
    assert "language as Polish" in told and f"({GOSIA}, seed" in told and "mini" not in told


def test_fallback_to_piper_keeps_the_speech_of_the_usual_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_epub(tmp_path / "a.epub", {"a.xhtml": "<p>Oui, merci.</p>"}, metadata="<dc:language>fr</dc:language>")
    main(["book", "a.epub", "--model", "auto", "--work", "work"])
    (usual := next(tmp_path.glob("work/*.speech")) / "pocket-0123.npz").touch()
    main(["book", "a.epub", "--model", "auto", "--work", "work"])
    assert usual.exists()


def test_voices_lists_a_language(capsys):
    main(["voices", "--language", "Polish"])
    _, first, *others, last = (line.split() for line in capsys.readouterr().out.splitlines())
    assert first[:3] == [GOSIA, "medium", "1"] and first[3].endswith("/pl/pl_PL/gosia/medium/MODEL_CARD")
    assert [row[1] for row in others] == ["medium", "medium", "high", "low"]
    assert last == ["voxcpm", "2", "https://huggingface.co/openbmb/VoxCPM2"]


def test_server_offers_and_chooses_voices():
    with running(model="auto") as server, httpx.Client(base_url=server.url, timeout=60) as client:
        first = client.get("/v1/models?language=pl").json()["data"][0]
        assert (first["id"], first["languages"], first["quality"]) == (GOSIA, ["pl"], "medium")
        assert client.get(f"/v1/audio/voices?model={GOSIA}").json()["voices"][0]["licence"] == first["licence"]

        body = {"input": "Tak.", "voice": "onyx", "language": "pl", "response_format": "wav"}
        assert client.post("/v1/audio/speech", json=body | {"model": "tts-1"}).status_code == 200
        assert list(server.service.models.loaded) == ["mini", GOSIA]
        refused = client.post("/v1/audio/speech", json=body | {"model": "mini"})
        assert refused.status_code == 400 and GOSIA in refused.text

        voices = {voice.name: voice for voice in describe(server.service).tts[0].voices}
        assert voices[f"{GOSIA}/gosia"].languages == ["pl"] and not voices[f"{GOSIA}/gosia"].speakers
        assert [each.name for each in voices["piper:fr_FR-upmc-medium/jessica"].speakers] == ["jessica", "pierre"]


def test_wyoming_speaker_selects_the_voice():
    from wyoming.tts import SynthesizeVoice

    options = options_for(SynthesizeVoice("piper:fr_FR-upmc-medium/jessica", speaker="pierre"))
    assert (options.model, options.voice) == ("piper:fr_FR-upmc-medium", "pierre")


def pool_of(mini, **settings):
    settings = Settings.from_env(model="auto", **settings)
    return ModelPool(settings, lambda each: mini if each.model == "auto" else tts.Synthesizer.open(each))


def test_listed_models_limit_the_choice(mini):
    pool = pool_of(mini, models=(darkman := "piper:pl_PL-darkman-medium",))
    assert [pool.name_for_language(None, code) for code in ("pl", "fr")] == [darkman, "mini"]
    with pytest.raises(tts.InputError, match="can add it to TTS_MODELS"):
        pool.name_of(GOSIA)
    with pytest.raises(tts.InputError, match="Did you mean"):
        pool_of(mini, models=("piper:pl_PL-gosha-medium",))


def test_unavailable_checkpoint_is_not_offered(mini, monkeypatch, caplog):
    monkeypatch.setattr("tts.models.hub.fetch_repo", Mock(side_effect=DownloadError("Gone.")))
    assert pool_of(mini, models=("pocket:someone/gone", GOSIA)).names == ["mini", GOSIA] and "Gone." in caplog.text


def test_loaded_voices_are_bounded(mini):
    pool, third = pool_of(mini, max_loaded_models=2), "piper:cs_CZ-jirka-medium"
    with pool.use(GOSIA), pool.use(SIWIS), pytest.raises(BusyError, match="all are in use"), pool.use(third):
        pass
    with pytest.raises(DownloadError), pool.use("pocket"):
        pass
    assert list(pool.loaded) == ["mini", GOSIA, SIWIS]
    with pool.use(third):
        assert list(pool.loaded) == ["mini", GOSIA, third]
    pool.cache.unload_unused(0)
