"""A fault in one request must not change another request's audio. These run on the kernels, with deferred vocoding."""

from dataclasses import replace
from functools import cached_property
from itertools import count

import numpy as np
import pytest
from support.signals import snr

from tts.compilation.config import BuildConfig
from tts.engine.core import Engine
from tts.engine.request import RequestState
from tts.errors import SynthesisError
from tts.models.registry import open_model
from tts.models.segments import Segment
from tts.settings import Settings
from tts.synthesis.runtime import create_engine

TEXT = "We all heard the bell."
GOOD_SEED, BAD_SEED = 1, 13


class Rig:
    """An engine on the optimized layers that the test steps itself."""

    def __init__(self, model):
        self.model, self.config = model, BuildConfig.of(model, Settings.from_env(), "cpu")
        self.network = self.config.backend.optimized_layers(self.config.load_network(model))
        self.voice = model.encode_preset(self.network, model.default_voice)

    def open(self, max_batch_size):
        return create_engine(self.model, self.network, replace(self.config, sizes=(max_batch_size,), streams=4))

    def submit(self, engine, seed):
        request = RequestState((), input_finished=True)
        request.pending.append(Segment(self.model.tokenize(TEXT), self.voice, (seed, 0), 0.3))
        engine.submit(request)
        return request

    @cached_property
    def undisturbed(self):
        engine = self.open(1)
        return outcome(engine, self.submit(engine, GOOD_SEED))

    def last_vocoder_call(self, engine):
        """Return the object and the name of the method that the vocoder calls last."""
        match self.model.family:
            case "mini":
                return self.network.vocoders[0].last, "forward"
            case "pocket":
                return self.network.mimi.convs[-1], "stream"
        return engine.runner.step.codec, "samples"


def outcome(engine, request):
    """Step the engine until it is idle. Return the request's samples, or its error."""
    while engine.step():
        pass
    *outputs, error = (request.outputs.get_nowait() for _ in range(request.outputs.qsize()))
    return error or np.concatenate([output.samples for output in outputs])


@pytest.fixture(scope="module", params=["mini", pytest.param("pocket", marks=pytest.mark.slow), "qwen"])
def rig(request, qwen_folders):
    if request.param == "pocket":
        return Rig(open_model(str(request.getfixturevalue("tiny_folder"))))
    return Rig(open_model(str(qwen_folders["small"]) if request.param == "qwen" else "mini"))


@pytest.fixture(autouse=True)
def idle_machine(monkeypatch, short_speech):
    """Admit every request and defer vocoding whenever possible, however busy the test machine is."""
    monkeypatch.setattr(Engine, "throughput", 100)
    monkeypatch.setattr(Engine, "_has_time", lambda engine, deadline: True)


def assert_same(got, expected):
    assert isinstance(got, np.ndarray), got
    assert len(got) == len(expected) and snr(got, expected) > 60


def inject_fault(engine, monkeypatch, owner, name, good_calls):
    """Make a method raise after it has done its work, in steps with the bad request, once `good_calls` have passed."""
    seeds, stepping, calls = {}, [], count()
    admit, run, method = engine.runner.allocate, engine._execute, getattr(owner, name)

    def remember_seed(row, segment):
        seeds[row] = segment.seed[0]
        admit(row, segment)

    def remember_rows(batch, deadline):
        stepping[:] = batch.rows
        return run(batch, deadline)

    def failing(*arguments):
        result = method(*arguments)
        if any(seeds[row] == BAD_SEED for row in stepping) and next(calls) >= good_calls:
            raise RuntimeError("injected")
        return result

    monkeypatch.setattr(engine.runner, "allocate", remember_seed)
    monkeypatch.setattr(engine, "_execute", remember_rows)
    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize("place", ["vocoder", "decode step"])
@pytest.mark.parametrize(("max_batch_size", "good_calls"), [(1, 0), (2, 2)], ids=["separate steps", "shared steps"])
def test_exception_spares_other_requests(rig, monkeypatch, place, max_batch_size, good_calls):
    expected, engine = rig.undisturbed, rig.open(max_batch_size)
    good, bad = (rig.submit(engine, seed) for seed in (GOOD_SEED, BAD_SEED))
    owner, name = rig.last_vocoder_call(engine) if place == "vocoder" else (engine.executor, "run")
    inject_fault(engine, monkeypatch, owner, name, good_calls)
    assert_same(outcome(engine, good), expected)
    assert isinstance(outcome(engine, bad), SynthesisError)


def test_allocation_error_fails_one_request(rig):
    expected, engine = rig.undisturbed, rig.open(2)
    good, bad = (rig.submit(engine, seed) for seed in (GOOD_SEED, BAD_SEED))
    bad.pending[0] = replace(bad.pending[0], prompt=replace(bad.pending[0].prompt, tokens=None))
    assert_same(outcome(engine, good), expected)
    assert isinstance(outcome(engine, bad), SynthesisError)


def test_nan_row_spares_other_requests(rig):
    expected, engine = rig.undisturbed, rig.open(2)
    good, bad = (rig.submit(engine, seed) for seed in (GOOD_SEED, BAD_SEED))
    while not bad.samples_sent:
        engine.step()
    cache = engine.runner.step.cache
    own_pages = set(cache.pool.block_tables[bad.sequences[0].row]) - set(cache.pool.block_tables[good.sequences[0].row])
    cache.layer(0)[1][sorted(own_pages - {cache.pool.null_page})] = float("nan")
    assert_same(outcome(engine, good), expected)
    assert isinstance(outcome(engine, bad), SynthesisError)
    later = [rig.submit(engine, GOOD_SEED) for _ in range(2)]  # One of them reuses the failed row and its pages.
    for request in later:
        assert_same(outcome(engine, request), expected)


@pytest.mark.slow
@pytest.mark.parametrize("rig", ["pocket"], indirect=True)
def test_restart_in_full_cache_after_prefix_withdrawn(rig, monkeypatch):
    expected, engine = rig.undisturbed, rig.open(2)
    good, bad = (rig.submit(engine, seed) for seed in (GOOD_SEED, BAD_SEED))
    inject_fault(engine, monkeypatch, engine.executor, "run", good_calls=0)
    engine.step()  # This admits and prefills both rows.
    pool = engine.runner.step.cache.pool
    assert pool.block_tables[0, 0] == pool.block_tables[1, 0]
    pool.invalidate(rig.voice.key)  # The cache does this when a row leaves before it has written the prefix.
    pool._free.clear()
    assert_same(outcome(engine, good), expected)
    assert isinstance(outcome(engine, bad), SynthesisError)
