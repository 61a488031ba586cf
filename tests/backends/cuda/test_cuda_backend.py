import gc

import numpy as np
import pytest
import torch
from support.cuda import RecordedGraph
from support.parity import cap_speech
from support.signals import snr

from benchmarks import gpu as check_gpu
from benchmarks.families import family
from tts import Synthesizer
from tts.backends.compiler import BuildError
from tts.backends.cuda.backend import CudaBackend
from tts.backends.cuda.graphs import GraphedStep
from tts.backends.cuda.layers import Bf16Linear
from tts.backends.cuda.staging import StagingBuffer
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck, SelfCheckError
from tts.compilation.stages import install_graphs
from tts.models.registry import open_model
from tts.models.segments import Phase, Segment
from tts.settings import Settings

pytestmark = pytest.mark.usefixtures("gpu", "short_speech")
TEXTS = ("No.", "We all heard the bell ring twice.", "Come in.")


def config_of(model, precision="exact"):
    return BuildConfig.of(model, Settings.from_env(precision=precision, batch_sizes=(1, 4)), "cuda")


def no_toolkit(backend):
    raise BuildError("No CUDA toolkit was found.")


def speak_rows(model, network, together):
    """Speak three segments of different lengths, for a limited number of decode steps.

    Return each row's audio, and for each prefill or vocoder step, whether it gave audio and how many rows it had.
    """
    batch, voice = model.create_runner(network, 3), model.encode_preset(network, model.default_voice)
    spoken, left, most = {row: [] for row in range(3)}, dict.fromkeys(range(3), 60 if model.family == "mini" else 6), []
    for row, text in enumerate(TEXTS):
        batch.allocate(row, Segment(model.tokenize(text), voice, (0, row), 0.3))
    while rows := [row for row in left if left[row]]:
        if alone := [row for row in rows if batch.phase(row) is not Phase.DECODE][:1]:
            rows = alone + (batch.batchable_with(alone[0]) if together else [])
        outputs = batch.execute(batch.phase(rows[0]), rows)
        most += [(bool(outputs), len(rows))] if alone else []
        for row in rows:
            spoken[row] += [outputs[row].samples] if row in outputs else []
            left[row] = 0 if row in outputs and outputs[row].last else left[row] - (not alone)
            if not left[row]:
                batch.release(row)
    return [np.concatenate(parts) for parts in spoken.values()], most


@torch.inference_mode()
def test_batched_prefill_and_vocoder_match_cpu(model):
    config = config_of(model)
    network = config.load_network(model)
    expected, _ = speak_rows(model, model.load_network().float(), together=False)
    spoken, other_steps = speak_rows(model, network, together=True)
    for got, wanted in zip(spoken, expected, strict=True):
        common = min(len(got), len(wanted))  # A row that was cut off may have had more of its frames vocoded.
        assert common > 4000 and snr(got[:common], wanted[:common]) > 60
    assert len(spoken[0]) == len(expected[0])
    assert other_steps[0] == (False, 3)
    assert model.family != "mini" or (True, 2) in other_steps


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_padded_graphs_pass_selfcheck(model, precision):
    config = config_of(model, precision)
    plain = config.load_network(model)
    check, optimized = SelfCheck(model, plain, config), config.backend.optimized_layers(plain)
    bf16_layers = {name for name, layer in optimized.named_modules() if isinstance(layer, Bf16Linear)}
    assert bool(bf16_layers) == bool(plain.bfloat16_parts(precision == "fast"))
    assert model.family != "mini" or not bf16_layers  # Its timing tokens must stay exact.
    batch = check.create_runner(optimized)
    install_graphs(config, batch.executor, capture_now=False)
    for size in (1, 2):
        check.verify(batch, size)
    assert batch.cache.pool.in_use == 0


def test_qwen_bf16_talker_copies_nothing(qwen_folders, monkeypatch):
    model = open_model(str(qwen_folders["small"]))
    plain = (config := config_of(model, "fast")).load_network(model)
    optimized = config.backend.optimized_layers(plain)
    bf16_layers = {name: layer for name, layer in optimized.named_modules() if isinstance(layer, Bf16Linear)}
    assert bf16_layers and all(name.startswith("talker.") for name in bf16_layers)
    assert all(
        layer.weight.data_ptr() == plain.get_submodule(name).raw_weight.data_ptr()
        for name, layer in bf16_layers.items()
    )
    check = SelfCheck(model, plain, config)
    monkeypatch.setattr("tts.cache.kv_cache.gather_pages", None)
    check.verify(check.create_runner(optimized), 2)


def test_selfcheck_tolerates_only_near_ties(scratch, monkeypatch):
    model = family("mini").random_model(scratch, tiny=True)
    plain = (config := config_of(model)).load_network(model)
    with torch.no_grad():  # Make all timing logits equal. Temperature 0 then leaves the tie unbroken.
        plain.speech.timing_out.weight.zero_(), plain.speech.timing_out.bias.zero_()
    monkeypatch.setattr("tts.compilation.selfcheck.Segment", lambda *parts: Segment(*parts[:3], 0.0))
    check = SelfCheck(model, plain, config)
    plain.speech.timing_out.bias[-1] = 1e-6
    check.verify(check.create_runner(plain), 2)
    plain.speech.timing_out.bias[-1] = 1
    with pytest.raises(SelfCheckError):
        check.verify(check.create_runner(plain), 2)


def test_graphs_without_toolkit(model, monkeypatch):
    monkeypatch.setattr(CudaBackend, "check_tools", no_toolkit)
    with Synthesizer(model, Settings.from_env(device="cuda", compile="aot", batch_sizes=(1, 4))) as synthesizer:
        synthesizer.runtime.compile_manager.start()
        synthesizer.runtime.compile_manager.wait()
        engine, sends, send = synthesizer.runtime.engine, [], StagingBuffer.send
        assert synthesizer.notices == ["No CUDA toolkit was found."]
        assert engine.executor.network.is_optimized and list(engine.executor.graphs) == [1, 4]
        monkeypatch.setattr(engine.runner.step, "forward", None)  # A replay must not run the step's Python code.
        monkeypatch.setattr(StagingBuffer, "send", lambda *args: sends.append(1) or send(*args))
        phases, replays, execute, replay = [], [], engine.runner.execute, GraphedStep.__call__
        monkeypatch.setattr(engine.runner, "execute", lambda *args: phases.append(args[0]) or execute(*args))
        monkeypatch.setattr(GraphedStep, "__call__", lambda *args: replays.append(1) or replay(*args))
        assert synthesizer.speak("No. Yes.", seed=1).seconds > 0.3
        # One transfer for each replay, of which a decode step may have several, and one for each other step.
        assert len(replays) >= phases.count(Phase.DECODE) > 0
        assert len(sends) == len(replays) + len(phases) - phases.count(Phase.DECODE)


def test_rows_fit_free_memory(model, monkeypatch):
    config = BuildConfig.of(model, Settings.from_env(), "cuda")
    network, found = config.load_network(model), []
    for free in (2**14, 2**27, 2**27 + 2**10, 2**40):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda free=free: (free, free))
        found.append(config.within_memory(model, network))
    least, some, nearly_the_same, most = found
    assert (least.rows, least.sizes, most.rows, most.sizes) == (2, (1,), 256 + 128, config.sizes)
    assert some == nearly_the_same and least.rows < some.rows < most.rows
    state = [t for name, t in model.create_runner(network, some.rows).step.tensors().items() if "network." not in name]
    assert 2**27 / 16 < sum(tensor.nbytes for tensor in state) < 2**27 / 3


def test_capture_advances_state_once():
    device = torch.device(CudaBackend.device)
    total = torch.zeros(2, device=device)
    graph = GraphedStep(lambda x, times: total.add_(x * times) + 0, device)
    assert [graph(torch.ones(2), torch.tensor([n])).tolist() for n in (1, 2, 3)] == [[1, 1], [3, 3], [6, 6]]
    if device.type == "cpu":  # On a real GPU, a failed capture may break later ones.
        assert RecordedGraph.replays
        with pytest.raises(RuntimeError, match="capturing"):
            GraphedStep(lambda x: x * x.sum().item(), device)(torch.ones(2))


def test_graph_outlives_earlier_graph():
    device = torch.device(CudaBackend.device)
    gc.collect()  # Graphs that earlier tests left behind must not be destroyed between the two captures.
    weights, x = torch.eye(512, device=device), torch.rand(64, 512)
    first, second = (GraphedStep(lambda x: x @ weights, device) for _ in range(2))
    first(x), second(x)
    del first
    gc.collect()
    torch.cuda.empty_cache()
    torch.testing.assert_close(second(x), x)


def test_gpu_benchmark_reports_every_path(model, scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(CudaBackend, "check_tools", no_toolkit)
    monkeypatch.setattr(CudaBackend, "sizes", (2,))
    cap_speech(monkeypatch, lambda tokens: 7)  # The benchmark needs half a second of audio.
    report = check_gpu.Report(tmp_path / "report.md")
    check_gpu.measure_family(model.family, check_gpu.Plan(scratch, True, (1, 2), ["No, not now."], rounds=1), report)
    text = (tmp_path / "report.md").read_text()
    assert not report.failed, text
    for path in ("eager", "exact, graphs", "fast, graphs"):
        assert f"| {model.family} | {path} | 2 |" in text
    assert ("upstream" in text) == hasattr(family(model.family), "upstream")


def test_gpu_benchmark_fails_without_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", bool)
    with pytest.raises(SystemExit, match="finds no GPU"):
        check_gpu.main([])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU; tests/zerogpu builds a package on the fake one")
@pytest.mark.parametrize("mode", ["jit", "aot"])
def test_compiled_step_matches_eager(mode, scratch):
    model = family("pocket").random_model(scratch, tiny=True)
    with Synthesizer(model, Settings.from_env(device="cuda", compile=mode, batch_sizes=(1, 4))) as synthesizer:
        before = synthesizer.speak("No. Yes.", seed=1).samples
        synthesizer.warm_up()
        if "No CUDA toolkit" in "".join(synthesizer.notices):
            pytest.skip("needs the CUDA toolkit")
        assert (synthesizer.path, synthesizer.notices) == ("compiled", [])
        assert snr(synthesizer.speak("No. Yes.", seed=1).samples, before) > 40
