import shutil
import weakref

import pytest
from support.servers import eventually
from support.signals import as_file, hum, snr

import tts
from tts.settings import Settings
from tts.synthesis.request import Request
from tts.web.pool import ModelPool


def pool_of(default, **settings):
    return ModelPool(
        Settings.from_env(**settings), lambda each: default if each.model == "mini" else tts.Synthesizer.open(each)
    )


def test_pool_unloads_only_unused_models(mini, tiny_folder):
    pool = pool_of(mini, models=(str(tiny_folder),), unload_seconds=0.2)
    with pool.use("tiny") as first, pool.use(None):
        voice = first.clone(as_file(hum(2)))
        pool.cache.unload_unused(0)
        before, weights = first.speak("Hello.", voice, 1).samples, weakref.ref(first.runtime.network)
        del first
    eventually(lambda: weights() is None)
    assert pool.loaded == {"mini": mini}
    with pool.use("tiny") as second:
        assert snr(second.speak("Hello.", voice, 1).samples, before) > 60
    pool.cache.unload_unused(0)


def test_preloaded_models_share_clones(mini, tiny_folder, tmp_path):
    pool = pool_of(mini, models=(str(tiny_folder), str(shutil.copytree(tiny_folder, tmp_path / "twin"))))
    pool.load_all()
    with pool.loaded["tiny"] as first, pool.loaded["twin"] as second:
        voice = first.clone(as_file(hum(2)))
        assert snr(*(each.speak("Hello.", voice.name, 1).samples for each in (first, second))) > 60


@pytest.mark.parametrize("unloaded", [False, True])
def test_forget_clone_works_when_unloaded(mini, tiny_folder, unloaded):
    pool = pool_of(mini, models=(str(tiny_folder),))
    with pool.use("tiny") as synthesizer:
        forgotten, kept = (synthesizer.clone(as_file(hum(1.2))).name for _ in range(2))
    pool.cache.unload_unused(0 if unloaded else 600)
    pool.cache.forget_clone(forgotten)
    with pool.use("tiny") as synthesizer:
        assert (
            list(synthesizer.library.unsaved_clones.clips) == [kept] and forgotten not in synthesizer.library._encoded
        )
    pool.cache.unload_unused(0)


def test_pool_offers_only_listed_models(mini, monkeypatch):
    assert "pocket" in pool_of(mini).names
    monkeypatch.setenv("TTS_MODELS", "pocket:french, pocket:german")
    pool = pool_of(mini)
    assert pool.names == ["mini", "pocket:french", "pocket:german"]
    with pytest.raises(tts.InputError, match="Choose one of: mini, pocket:french"), pool.use("pocket"):
        pass
    with pytest.raises(tts.InputError, match="pockett"):
        pool_of(mini, models=("pockett",))


def test_oversized_model_is_refused_before_download(mini, monkeypatch):
    monkeypatch.setattr("tts.models.resources.free_memory", lambda: 10**9)
    with (
        pytest.raises(tts.ShiftvoiceError, match=r"too little free memory.*5\.5 GB"),
        pool_of(mini, models=("qwen",)).use("qwen"),
    ):
        pass


def test_language_routes_only_to_offered_models(mini):
    pool = pool_of(mini, models=("pocket", "pocket:french"))
    speakers = [pool.model_for_request(Request("Hi", language=code), "pocket") for code in ("fr", "de", None)]
    assert speakers == ["pocket:french", "pocket", "pocket"]
