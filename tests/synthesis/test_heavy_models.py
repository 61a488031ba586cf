"""A model that is too slow or too large for the machine: a tiny one, with the cost of Qwen's 1.7B."""

import logging

import pytest
from support.servers import eventually

import tts
from tts.engine.admission import room_on
from tts.engine.request import RequestState
from tts.models import resources
from tts.models.registry import open_model
from tts.settings import Settings


@pytest.fixture
def model(qwen_folders):
    model = open_model(str(qwen_folders["small"]))
    model.cost = open_model("qwen").cost
    return model


def test_a_machine_too_slow_or_too_small_is_told_before_the_weights_are_fetched(model, monkeypatch, caplog):
    load, said = model.load_network, []
    monkeypatch.setattr(model, "load_network", lambda int8: said.extend(caplog.messages) or load(int8))
    monkeypatch.setattr(resources, "free_memory", lambda: 2 * 10**9)
    with caplog.at_level(logging.WARNING), tts.Synthesizer(model, Settings.from_env()) as synthesizer:
        assert said == synthesizer.notices and "5.5 GB of memory, and 2.0 GB" in said[0] and "for a GPU" in said[1]


def test_a_containers_limit_counts_as_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "CONTAINER", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 400\nfile 500\n")
    (tmp_path / "memory.max").write_text("1000\n")
    assert resources.free_memory() == 600
    (tmp_path / "memory.max").write_text("max\n")
    assert resources.free_memory() > 10**6


def test_no_second_copy_is_loaded_to_compile_where_it_would_not_fit(model, monkeypatch):
    with tts.Synthesizer(model, Settings.from_env(compile="aot"), tune=False) as synthesizer:
        monkeypatch.setattr(synthesizer.runtime.tuner, "optimized_layers", lambda network: None)
        monkeypatch.setattr(resources, "free_memory", lambda: 2 * 10**9)
        synthesizer.warm_up(wait=False)
        synthesizer.runtime.tuner.wait()
        assert synthesizer.path == "eager" and "second copy" in synthesizer.notices[-1]


def test_its_listener_keeps_nobody_from_a_lighter_model(model, mini, monkeypatch):
    monkeypatch.setattr(mini, "max_wait_seconds", 0)
    with tts.Synthesizer(model, Settings.from_env()) as heavy, heavy.stream("On and on. " * 999) as speech:
        heavy.runtime.engine._meter.add, heavy.runtime.engine._meter.capacity = lambda *_: None, 0.3
        next(speech)
        assert mini.speak("There is room for me.").seconds > 0.5


def test_it_rests_while_another_listener_is_short_of_audio_and_then_goes_on(model):
    other = RequestState([])
    with tts.Synthesizer(model, Settings.from_env()) as heavy, heavy.stream("On and on. " * 999) as speech:
        next(speech)
        engine, other.asks, other.begun, other.lead = heavy.runtime.engine, True, True, 0.1
        looks, step = [], engine.step
        room_on("cpu").enter(other)
        try:
            engine.step = lambda: looks.append(step()) or looks[-1]
            eventually(lambda: len(looks) > 3)
            assert not any(looks) and engine.stats().rows_in_use
        finally:
            room_on("cpu").leave(other)
        eventually(lambda: any(looks))
