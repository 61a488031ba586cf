import shutil
from dataclasses import replace
from functools import partial

import pytest
import torch
from support.signals import snr

import tts
from benchmarks.parity import STEP_TOLERANCE, compare
from benchmarks.texts import SENTENCES, long_text
from tts.settings import Settings
from tts.tuning import tuner
from tts.tuning.aot import export_step
from tts.tuning.selfcheck import SelfCheck


def open_tuned(model, sizes, **settings):
    synthesizer = tts.Synthesizer.open(
        Settings.from_env(model=str(model), batch_sizes=sizes, **{"compile": "aot"} | settings)
    )
    synthesizer.warm_up(wait=False)
    return synthesizer


@pytest.fixture(scope="module")
def compiled_mini():
    with open_tuned("mini", (2,)) as synthesizer:
        before = synthesizer.speak(long_text(3), seed=1), synthesizer.path
        synthesizer.warm_up()
        yield synthesizer, *before


@pytest.mark.parametrize("name", ["mini", "tiny"])
def test_under_torch_compile_the_step_is_one_graph_with_no_item_for_any_text_voice_or_position(
    name, request, monkeypatch
):
    synthesizer, graphs = request.getfixturevalue(name), []
    runner, voices = synthesizer.runtime.engine.batch.runner, synthesizer.voices()
    expected = synthesizer.speak(SENTENCES[0], seed=0).samples
    torch.compiler.reset()
    step = torch.compile(runner.step, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    monkeypatch.setattr(runner, "compiled", {1: step})
    assert snr(synthesizer.speak(SENTENCES[0], seed=0).samples, expected) > 60
    synthesizer.speak("No.", voices[1], seed=1)
    synthesizer.speak(SENTENCES[1], voices[1], seed=2, temperature=0.1)
    assert len(graphs) == 1
    for graph in (graphs[0].graph, export_step(runner, 4).graph):
        assert not [
            node for node in graph.nodes if any(word in str(node.target) for word in (".item", "scalar_dense", "rand"))
        ]
        assert not [node for node in graph.nodes if node.target == "item"]


def test_it_speaks_eagerly_while_it_compiles_and_the_same_afterwards(compiled_mini):
    synthesizer, before, path_before = compiled_mini
    assert (path_before, synthesizer.path, synthesizer.notices) == ("eager", "compiled", [])
    assert snr(synthesizer.speak(long_text(3), seed=1).samples, before.samples) > 60


def test_the_next_start_loads_from_disk_and_needs_no_compiler(compiled_mini, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with open_tuned("mini", (2,)) as synthesizer:
        synthesizer.warm_up()
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])


def test_with_no_compiler_it_stays_eager_and_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with open_tuned("mini", (1,), cache_dir=tmp_path) as synthesizer:
        synthesizer.warm_up()
        assert synthesizer.path == "eager" and synthesizer.notices == [tuner.NO_COMPILER]
        assert tuner.NO_COMPILER in caplog.text and synthesizer.speak("Still here.").seconds > 0.3


@pytest.mark.parametrize("fault", ["differs", "damaged"])
def test_a_bad_package_gives_way_to_the_eager_step_with_a_notice(compiled_mini, tmp_path, monkeypatch, fault):
    folder = shutil.copytree(Settings.from_env().cache_dir, tmp_path / "cache")
    (package,) = folder.glob("mini-*-2.pt2")
    if fault == "damaged":
        package.write_bytes(package.read_bytes()[:1000])
    else:
        load = tuner.load_step
        monkeypatch.setattr(tuner, "load_step", lambda *args: lambda *inputs: load(*args)(*inputs) * 1.02)
    with open_tuned("mini", (2,), cache_dir=folder) as synthesizer:
        synthesizer.warm_up()
        assert synthesizer.path == "eager" and "gave way" in synthesizer.notices[0] and not package.exists()
        assert snr(synthesizer.speak(long_text(3), seed=1).samples, compiled_mini[1].samples) > 60


def test_compiled_pocket_matches_upstream_with_idle_places_and_late_rows(tiny_folder, upstream_cases):
    with open_tuned(tiny_folder, (4,)) as synthesizer:
        synthesizer.warm_up()
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])
        errors = compare(synthesizer, upstream_cases, forced=True)
    assert errors.same_length and max(errors.latent, errors.logit, errors.audio) < STEP_TOLERANCE


def test_jit_mode_serves_from_torch_compile(mini, monkeypatch):
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))  # Inductor has its turn above
    with open_tuned("mini", (1,), compile="jit") as synthesizer:
        synthesizer.warm_up()
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])
        assert snr(synthesizer.speak("Hello.", seed=1).samples, mini.speak("Hello.", seed=1).samples) > 60


def test_fast_minis_tuned_vocoder_keeps_the_timing_and_stays_close_to_its_eager_one(compiled_mini):
    with tts.load("mini", "fast") as synthesizer:
        runtime, expected = synthesizer.runtime, synthesizer.speak(long_text(2), seed=1).samples
        runtime.engine.batch.runner.step.network = runtime.target.tuned_layers(runtime.network)
        assert snr(synthesizer.speak(long_text(2), seed=1).samples, expected) > 40


def test_fast_is_close_to_exact_but_not_the_same(tiny_folder, upstream_cases):
    with tts.load(tiny_folder, "fast") as synthesizer:
        assert 1e-4 < compare(synthesizer, upstream_cases, forced=True).latent < 0.05


def test_half_precision_layers_pass_their_check(tiny):
    runtime, on_gpu = tiny.runtime, replace(tiny.runtime.target, precision="fast", device="cuda")
    half = on_gpu.tuned_layers(runtime.network)
    assert half.backbone.layers[0].mlp.fc1.weight.dtype == torch.float16
    SelfCheck(tiny.model, runtime.network, runtime.default_voice, on_gpu).verify(half)
