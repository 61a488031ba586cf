import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.servers import eventually, rows_freed_within_two_steps
from support.signals import snr

import tts
from benchmarks.texts import SENTENCES, long_text
from tts.engine.drivers import READ_AHEAD_SEGMENTS, InlineDriver
from tts.synthesis.runtime import create_engine


@pytest.fixture(params=["mini", pytest.param("tiny", marks=pytest.mark.slow)])
def either(request):
    return request.getfixturevalue(request.param)


def test_output_is_independent_of_batch(either):
    voices = [voice.name for voice in either.voices()]
    requests = [(f"{SENTENCES[i]} {SENTENCES[i + 9]}", voices[i % 2], i) for i in range(5)]
    alone = [either.speak(*request).samples for request in requests]
    with ThreadPoolExecutor(5) as pool:
        together = list(pool.map(lambda request: either.speak(*request).samples, requests))
    assert min(map(snr, together, alone)) > 60


def test_seed_is_reproducible_across_threads(either):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda seed: either.speak("Testing again.", seed=seed).samples, [3, 3, 3, 4])
    assert snr(others[0], first) > 60 and snr(others[1], first) > 60
    assert len(others[2]) != len(first) or snr(others[2], first) < 30


def test_inline_driver_matches_threaded(tiny, monkeypatch):
    expected = tiny.speak(long_text(15), seed=1).samples
    engine = create_engine(tiny.model, tiny.runtime.network, tiny.runtime.config)
    monkeypatch.setattr(tiny.runtime, "driver", InlineDriver(engine))
    assert snr(tiny.speak(long_text(15), seed=1).samples, expected) > 60
    with tiny.stream(long_text(15)) as speech:
        next(speech)
    assert engine.stats().rows_in_use == engine.stats().pages_in_use == 0


@pytest.mark.parametrize("how", ["close", "drop", "cancel"])
def test_cancel_frees_rows_within_two_steps(mini, monkeypatch, how):
    with rows_freed_within_two_steps(mini.runtime.engine, monkeypatch):
        speech = mini.stream(long_text(100))
        for _ in range(4):
            next(speech)
        assert mini.runtime.engine.stats().rows_in_use
        if how == "drop":
            del speech
        else:
            getattr(speech, how)()
    if how == "cancel":
        with pytest.raises(tts.SynthesisError, match="stopped"):
            list(speech)


def test_slow_reader_holds_no_row(tiny, monkeypatch):
    engine, seeds, allocate = tiny.runtime.engine, [], tiny.runtime.engine.runner.allocate
    monkeypatch.setattr(
        engine.runner, "allocate", lambda row, segment: seeds.append(segment.seed[0]) or allocate(row, segment)
    )
    limit = engine.max_batch_size + READ_AHEAD_SEGMENTS
    with tiny.stream(long_text(100), seed=1) as speech:
        next(speech), next(speech)
        eventually(lambda: len(seeds) >= limit and not engine.stats().rows_in_use)
        assert tiny.speak("Others go on.", seed=2).seconds
        assert seeds.count(1) <= limit + 1  # The second chunk may have completed a segment.


@pytest.mark.parametrize("fault", ["before the step", "half-way", "nan"])
def test_failure_affects_only_its_request(tiny, monkeypatch, fault):
    expected, batch = tiny.speak(long_text(4), seed=1).samples, tiny.runtime.engine.runner
    doomed, shared, admit, step = set(), [], batch.allocate, batch.decode

    def marking(row, segment):
        (doomed.add if segment.seed[0] == 13 else doomed.discard)(row)
        admit(row, segment)

    def failing(rows, has_time):
        beside_an_innocent = any(row not in doomed and batch.states[row].frames > 1 for row in rows)
        struck = [row for row in rows if row in doomed and batch.states[row].frames and (beside_an_innocent or shared)]
        shared.extend(struck)
        if struck and fault == "half-way":  # the positions and most of the vocoder's history move on, with no audio
            with monkeypatch.context() as patch:
                patch.setattr(batch.step.network.mimi.convs[-1], "stream", lambda *_: 1 / 0)
                return step(rows, has_time)
        if struck and fault == "before the step":
            raise RuntimeError("planted")
        for row in struck:
            batch.states[row].previous = np.full(32, np.nan, np.float32)
        return step(rows, has_time)

    monkeypatch.setattr(batch, "allocate", marking)
    monkeypatch.setattr(batch, "decode", failing)
    monkeypatch.setattr(type(tiny.runtime.engine), "throughput", 100)  # both get a seat, however busy the machine is
    with ThreadPoolExecutor(2) as pool:
        good, bad = (pool.submit(tiny.speak, long_text(4), seed=seed) for seed in (1, 13))
    assert shared and isinstance(bad.exception(), tts.SynthesisError)
    assert snr(good.result().samples, expected) > 60
    assert snr(tiny.speak(long_text(4), seed=1).samples, expected) > 60


def test_transient_fault_loses_no_audio(either, monkeypatch):
    expected, batch = either.speak(long_text(4), seed=1), either.runtime.engine.runner
    step, shared_steps = batch.decode, []

    def failing_once(rows, *more):
        outputs = step(rows, *more)
        shared_steps.extend(rows[1:2])
        if len(rows) > 1 and len(shared_steps) == 5:
            raise MemoryError
        return outputs

    monkeypatch.setattr(batch, "decode", failing_once)
    got = either.speak(long_text(4), seed=1)
    assert len(shared_steps) >= 5 and snr(got.samples, expected.samples) > 60 and got.marks == expected.marks


def test_multi_step_decode_gives_same_audio(tiny, monkeypatch):
    engine, spoken = tiny.runtime.engine, []
    for has_time in (False, True):
        monkeypatch.setattr(engine, "_has_time", lambda deadline, has_time=has_time: has_time)
        spoken.append([chunk.samples for chunk in tiny.stream(long_text(1), seed=2, level=False) if len(chunk.samples)])
    assert [max(map(len, chunks)) for chunks in spoken] == [1920, 2 * 1920]  # all that the tiny window holds
    assert snr(*map(np.concatenate, spoken)) > 100


def test_batched_prefill_matches_single(tiny, monkeypatch):
    engine, prefilled, texts = tiny.runtime.engine, [], ["One.", "Two of us.", "And then there were three."]

    def streamed(text):  # `speak` would add prefills, by retrying the segments that these random weights never end.
        return np.concatenate([chunk.samples for chunk in tiny.stream(text, seed=3)])

    alone, prefill = [streamed(text) for text in texts], engine.runner.prefill
    monkeypatch.setattr(engine.runner, "prefill", lambda rows: prefilled.append(len(rows)) or prefill(rows))
    monkeypatch.setattr(type(engine), "throughput", 100)
    is_held = threading.Event()

    def until_all_have_come():
        is_held.set()
        deadline = time.monotonic() + 60
        while sum(bool(request.pending) for request in list(engine._arrivals)) < 3 and time.monotonic() < deadline:
            time.sleep(0.01)

    with ThreadPoolExecutor(4) as pool:
        pool.submit(tiny.runtime.driver.call, until_all_have_come)
        is_held.wait()
        together = list(pool.map(streamed, texts))
    assert prefilled == [3] and all(snr(*pair) > 60 for pair in zip(together, alone, strict=True))


@pytest.mark.parametrize("failing_layer", [0, 1])
def test_unfilled_prefix_is_not_shared(tiny, tiny_folder, monkeypatch, failing_layer):
    with tts.load(tiny_folder) as synthesizer:
        cache = synthesizer.runtime.engine.runner.cache
        fill, layer = cache.fill, cache.layer

        def partial_fill(*arguments):
            with monkeypatch.context() as patch:
                patch.setattr(cache, "layer", lambda index: 1 / 0 if index == failing_layer else layer(index))
                fill(*arguments)

        with monkeypatch.context() as patch, pytest.raises(tts.SynthesisError, match="ZeroDivisionError"):
            patch.setattr(cache, "fill", partial_fill)
            synthesizer.speak("Hello.", "long", seed=1)
        assert not cache.pool.has_prefix(tiny.library.encoded("long").key)
        assert snr(*(each.speak("Hello.", "long", seed=1).samples for each in (synthesizer, tiny))) > 60
        assert cache.pool.has_prefix(tiny.library.encoded("long").key)


def test_device_failure_reaches_every_reader(tiny_folder, monkeypatch):
    with tts.load(tiny_folder) as synthesizer, ThreadPoolExecutor(3) as pool:
        engine = synthesizer.runtime.engine
        for name in ("execute", "release"):
            monkeypatch.setattr(engine.runner, name, lambda *_: 1 / 0)
        requests = [pool.submit(synthesizer.speak, long_text(3)) for _ in range(5)]
        assert all(isinstance(request.exception(60), tts.SynthesisError) for request in requests)
        assert engine.stats().step_seconds == float("inf")


def test_close_ends_readers_and_threads(tiny_folder):
    def engines():
        return sum(thread.name == "shiftvoice-engine" for thread in threading.enumerate())

    gc.collect()
    before = engines()
    synthesizer = tts.load(tiny_folder)
    speech = synthesizer.stream(long_text(50))
    next(speech)
    synthesizer.close()
    with pytest.raises(tts.SynthesisError, match="closed"):
        list(speech)
    with pytest.raises(tts.SynthesisError, match="closed"):
        synthesizer.speak("Hello.")
    assert list(tts.load(tiny_folder).stream("It outlives its name."))
    gc.collect()
    eventually(lambda: engines() == before)
