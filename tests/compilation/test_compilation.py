import os
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import torch
from support.servers import eventually
from support.signals import snr

import tts
from benchmarks.parity import STEP_TOLERANCE, compare
from benchmarks.texts import SENTENCES, long_text
from tts.backends.checksum import has_valid_checksum
from tts.backends.cpu.kernels.build import library_name
from tts.backends.cpu.kernels.library import DotFormat
from tts.backends.cpu.packed import PackedGemm
from tts.compilation import stages
from tts.compilation.aot import export_step
from tts.compilation.selfcheck import SelfCheck, SelfCheckError
from tts.settings import Settings


def open_optimized(model, sizes, **settings):
    synthesizer = tts.Synthesizer.open(
        Settings.from_env(model=str(model), batch_sizes=sizes, **{"compile": "aot"} | settings)
    )
    synthesizer.warm_up(wait=False)
    return synthesizer


@pytest.fixture(scope="module")
def compiled_mini():
    with open_optimized("mini", (2,)) as synthesizer:
        before = synthesizer.speak(long_text(3), seed=1), synthesizer.path
        synthesizer.warm_up()
        yield synthesizer, *before


@pytest.mark.parametrize("name", ["mini", "tiny"])
def test_step_is_one_graph_without_item(name, request, monkeypatch):
    synthesizer, graphs = request.getfixturevalue(name), []
    runner, voices = synthesizer.runtime.engine.executor, synthesizer.voices()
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


def test_speech_is_unchanged_by_compilation(compiled_mini):
    synthesizer, before, path_before = compiled_mini
    assert (path_before, synthesizer.path, synthesizer.notices) == ("eager", "compiled", [])
    assert snr(synthesizer.speak(long_text(3), seed=1).samples, before.samples) > 60


def test_warm_start_is_compiled_without_compiler(compiled_mini, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with tts.Synthesizer.open(Settings.from_env(compile="aot", batch_sizes=(2,))) as synthesizer:
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])


def test_package_has_no_exec_stack_or_leftovers(compiled_mini):
    folder = Settings.from_env().cache_dir
    (package,) = folder.glob("mini-*-2.so")
    headers = subprocess.check_output(["readelf", "-lW", package], text=True)
    assert re.search(r"GNU_STACK.* RW ", headers) and not list(folder.glob("*draft*"))
    assert b"libgomp" not in package.read_bytes()


def test_missing_compiler_falls_back_to_eager(tiny_folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with open_optimized(tiny_folder, (1,), cache_dir=tmp_path) as synthesizer:
        synthesizer.warm_up()
        (notice,) = synthesizer.notices
        assert synthesizer.path == "eager" and "No C++ compiler" in notice and notice in caplog.text
        assert synthesizer.speak("Still here.").seconds > 0.3


def test_unwritable_cache_gives_notice(tiny_folder, tmp_path):
    (tmp_path / "file").touch()
    with open_optimized(tiny_folder, (1,), cache_dir=tmp_path / "file" / "cache") as synthesizer:
        assert "Set TTS_CACHE_DIR" in synthesizer.notices[0] and synthesizer.speak("Still here.").seconds > 0.3


def test_damaged_files_and_killed_builder(compiled_mini, tmp_path):
    folder = shutil.copytree(Settings.from_env().cache_dir, tmp_path / "cache")
    for file in (folder / library_name(), *folder.glob("mini-*-2.so")):
        file.write_bytes(file.read_bytes()[:20_000])
    with open_optimized("mini", (2,), cache_dir=folder) as synthesizer:
        assert has_valid_checksum(folder / library_name()) and synthesizer.path == "eager"
        (builder,) = eventually(lambda: [p for p in psutil.Process().children() if str(folder) in str(p.cmdline())])
        eventually(lambda: os.sched_getscheduler(builder.pid) == os.SCHED_IDLE)
        assert os.getsid(builder.pid) == os.getsid(0)

        with synthesizer.stream(long_text(100), speed=4) as speech, pytest.MonkeyPatch.context() as patch:
            patch.setattr("tts.engine.admission.LOW_BUFFER_S", float("inf"))
            eventually(lambda: next(speech) and builder.status() == psutil.STATUS_STOPPED)
        eventually(lambda: builder.status() != psutil.STATUS_STOPPED)

        with subprocess.Popen(["sleep", "600"], process_group=builder.pid) as compiler:  # as its compilers are
            builder.kill()
            assert compiler.wait(60) == -signal.SIGKILL
        synthesizer.warm_up()
        assert synthesizer.path == "eager" and "build.log" in synthesizer.notices[0]
        assert snr(synthesizer.speak(long_text(3), seed=1).samples, compiled_mini[1].samples) > 60


def test_package_survives_oom_but_not_failed_check(compiled_mini, mini, tmp_path, monkeypatch):
    runtime, (good,) = compiled_mini[0].runtime, Settings.from_env().cache_dir.glob("mini-*-2.so")
    target, compiled = replace(runtime.config, folder=str(tmp_path)), []
    load, check = target.backend.load_package, SelfCheck(mini.model, mini.runtime.network, target)
    build = partial(stages.build_package, target, mini.model, mini.model.create_runner(runtime.network, target.rows))
    monkeypatch.setattr(stages, "compile_step", lambda *args: compiled.append(1) or shutil.copy(good, args[2]))
    monkeypatch.setattr("tts.compilation.stages.extract_library", Path)
    monkeypatch.setattr(target.backend, "load_package", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(torch.OutOfMemoryError):
        build(check)
    monkeypatch.setattr(target.backend, "load_package", lambda *args: lambda *inputs: load(*args)(*inputs) * 1.02)
    with pytest.raises(SelfCheckError):
        build(check)
    assert compiled == [1] and list(tmp_path.iterdir()) == []


def test_wrong_kernels_fall_back_with_notice(compiled_mini, tiny, tiny_folder, monkeypatch):
    stream = PackedGemm.stream
    monkeypatch.setattr(PackedGemm, "stream", lambda *args: stream(*args) * 1.02)
    with tts.Synthesizer.open(
        Settings.from_env(model=str(tiny_folder), compile="aot", precision="fast")
    ) as synthesizer:
        assert (
            "Could not enable the optimized kernels" in synthesizer.notices[0]
            and not synthesizer.runtime.network.is_optimized
        )


def test_compiled_pocket_matches_upstream(tiny_folder, upstream_cases, monkeypatch):
    if shutil.which("clang++"):  # CI has it, without OpenMP; mini's package is built by g++
        monkeypatch.setenv("CXX", "clang++")
    with open_optimized(tiny_folder, (4,)) as synthesizer:
        synthesizer.warm_up()
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])
        errors = compare(synthesizer, upstream_cases, teacher_forcing=True)
    assert errors.same_length and max(errors.latent, errors.logit, errors.audio) < STEP_TOLERANCE


def test_jit_mode_is_not_reported_stuck(mini, monkeypatch):
    torch.compiler.reset()
    compile, step_seconds = partial(torch.compile, backend="aot_eager"), []  # Inductor has its turn above
    with tts.Synthesizer.open(Settings.from_env(compile="jit", batch_sizes=(1,))) as synthesizer:
        stats = synthesizer.runtime.engine.stats
        monkeypatch.setattr(
            torch, "compile", lambda *a, **k: step_seconds.append(stats().step_seconds) or compile(*a, **k)
        )
        synthesizer.warm_up()
        assert set(step_seconds) == {0}
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])
        assert snr(synthesizer.speak("Hello.", seed=1).samples, mini.speak("Hello.", seed=1).samples) > 60


@pytest.mark.parametrize(
    "formats", [None, DotFormat.INT16 | DotFormat.BF16 | DotFormat.INT8], ids=["native", "all formats"]
)
def test_fast_mini_vocoder_matches_eager(compiled_mini, monkeypatch, formats):
    if formats:  # those that this processor lacks run as portable code
        monkeypatch.setattr("tts.backends.cpu.packed.native_dot_formats", lambda: formats)
    with tts.load("mini", "fast") as synthesizer:
        runtime, expected = synthesizer.runtime, synthesizer.speak(long_text(2), seed=1).samples
        runtime.engine.executor.replace_network(runtime.config.backend.optimized_layers(runtime.network))
        assert snr(synthesizer.speak(long_text(2), seed=1).samples, expected) > 40


def test_fast_is_close_to_exact(tiny_folder, upstream_cases):
    with tts.load(tiny_folder, "fast") as synthesizer:
        assert 1e-4 < compare(synthesizer, upstream_cases, teacher_forcing=True).latent < 0.05
