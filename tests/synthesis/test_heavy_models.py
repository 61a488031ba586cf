"""A model that is too slow or too large for the machine: a tiny one, with the cost of Qwen's 1.7B."""

import logging
from dataclasses import replace

import pytest
from support.servers import eventually

import tts
from tts.compilation.manager import Stage
from tts.engine.admission import device_controller
from tts.engine.request import Demand, RequestState
from tts.models import resources
from tts.models.registry import open_model
from tts.settings import Settings


@pytest.fixture
def model(qwen_folders):
    model = open_model(str(qwen_folders["small"]))
    model.capabilities = replace(model.capabilities, cost=open_model("qwen").capabilities.cost)
    return model


def test_resource_warning_precedes_download(model, monkeypatch, caplog):
    load, said = model.load_network, []
    monkeypatch.setattr(model, "load_network", lambda int8: said.extend(caplog.messages) or load(int8))
    monkeypatch.setattr(resources, "free_memory", lambda: 2 * 10**9)
    with caplog.at_level(logging.WARNING), tts.Synthesizer(model, Settings.from_env()) as synthesizer:
        assert said == synthesizer.notices and "5.5 GB of memory, and 2.0 GB" in said[0] and "for a GPU" in said[1]


def test_container_memory_limit_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "CGROUP", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 400\nfile 500\n")
    (tmp_path / "memory.max").write_text("1000\n")
    assert resources.free_memory() == 600
    (tmp_path / "memory.max").write_text("max\n")
    assert resources.free_memory() > 10**6


def test_compile_is_skipped_without_memory(model, monkeypatch):
    with tts.Synthesizer(model, Settings.from_env(compile="aot"), tune=False) as synthesizer:
        synthesizer.runtime.compile_manager.pending = (Stage.PACKAGE,)
        monkeypatch.setattr(resources, "free_memory", lambda: 2 * 10**9)
        synthesizer.warm_up(wait=False)
        synthesizer.runtime.compile_manager.wait()
        assert synthesizer.path == "eager" and "second copy" in synthesizer.notices[-1]


def test_slow_model_does_not_block_fast_model(model, mini, monkeypatch):
    monkeypatch.setattr(mini, "max_wait_seconds", 0)
    with tts.Synthesizer(model, Settings.from_env()) as heavy, heavy.stream("On and on. " * 999) as speech:
        estimator = heavy.runtime.engine._estimator
        estimator.record, estimator.throughput = lambda *_: None, 0.3
        next(speech)
        assert mini.speak("There is room for me.").seconds > 0.5


def test_slow_model_yields_to_low_buffer(model):
    other = RequestState([])
    with tts.Synthesizer(model, Settings.from_env()) as heavy, heavy.stream("On and on. " * 999) as speech:
        next(speech)
        engine, other.has_reservation = heavy.runtime.engine, True
        other.demand = Demand(has_text=True, buffered_seconds=0.1)
        looks, step = [], engine.step
        device_controller("cpu").add(other)
        try:
            engine.step = lambda: looks.append(step()) or looks[-1]
            eventually(lambda: len(looks) > 3)
            assert not any(looks) and engine.stats().rows_in_use
        finally:
            device_controller("cpu").remove(other)
        eventually(lambda: any(looks))
