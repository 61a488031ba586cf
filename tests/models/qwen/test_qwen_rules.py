"""The rules of drawing, stopping and sharing, which random weights seldom reach by themselves."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.parity import opened, own_steps
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.porting.parity import noise_clip, segment_of, speak
from benchmarks.porting.upstream import Case
from benchmarks.qwen.checkpoints import END
from tts.models.codec_lm.constants import frame_cap
from tts.models.codec_lm.sampling import TOP_K, sample
from tts.models.common.runner import CPU_PREFILL_POSITIONS
from tts.models.qwen.speaker import Speaker
from tts.models.qwen.step import MIN_FRAMES
from tts.models.registry import open_model
from tts.models.segments import Conditioning, Phase

INSTRUCTIONS = "Speak slowly and very warmly, as you would to a child who is nearly asleep, and then whisper."


@pytest.fixture(autouse=True)
def inference():
    with torch.inference_mode():
        yield


def test_first_code_penalty_and_suppression(qwen_folders):
    step = opened(qwen_folders["presets"])[1].step
    logits, seen = torch.ones(3, 3072), torch.zeros(3, 3072, dtype=torch.bool)
    logits[:, 1], seen[:, :2] = -1, True
    allowed = step.first_logits(logits, seen, torch.arange(3)[:, None] >= MIN_FRAMES)
    assert allowed[0, :3].tolist() == pytest.approx([1 / 1.05, -1.05, 1])
    assert [(row[2048:].isfinite().nonzero().flatten() + 2048).tolist() for row in allowed] == [[], [], [END]]


def test_top_k_sampling_and_greedy():
    logits, free = torch.linspace(0, 5, 100).expand(20_000, -1), torch.full((20_000, 1), -1)
    noise = torch.from_numpy(np.random.default_rng(0).gumbel(size=(20_000, TOP_K)))
    shares = sample(logits, 0.9 * noise, free)[0].flatten().bincount() / 20_000
    assert not shares[:50].any() and (shares[50:] - (logits[0, 50:] / 0.9).softmax(0)).abs().max() < 0.006
    assert (sample(logits, 0 * noise, free)[0] == 99).all()


def test_length_cap_and_silent_eos(qwen_folders):
    ends = {}
    for kind in ("small", "design"):
        model, runner = opened(qwen_folders[kind])
        segment = segment_of(model, runner.executor.network, Case(None, "No", "ryan" if kind == "small" else ""))
        runner.allocate(0, segment)
        own_steps(runner, 0)
        pieces = [runner.execute(runner.phase(0), [0])[0]]
        while not pieces[-1].last:
            pieces.append(runner.execute(runner.phase(0), [0])[0])
        ends[kind] = len(pieces) == frame_cap(len(segment.prompt.tokens)), pieces[-1].capped, len(pieces[-1].samples)
    assert ends == {"small": (True, True, 1920), "design": (False, False, 0)}


def test_rows_share_prefix_pages(qwen_folders):
    model, runner = opened(qwen_folders["presets"], 4)
    case = Case(None, preset="ryan", instructions=INSTRUCTIONS)
    cases = [case, replace(case, text="Other words."), replace(case, preset="eric"), replace(case, language="de")]
    steps = []
    for row, each in enumerate(cases):
        runner.allocate(row, segment_of(model, runner.executor.network, each))
        steps.append(own_steps(runner, row))
    first_pages = runner.step.cache.pool.block_tables[:4, 0].tolist()
    assert first_pages[0] == first_pages[1] and len(set(first_pages)) == 3 and steps[1] < steps[0]


@pytest.mark.parametrize("first_leaves", [False, True])
def test_unwritten_prefix_is_never_read(qwen_folders, first_leaves):
    case = Case(None, preset="ryan", instructions=INSTRUCTIONS, frames=1)
    (expected,) = speak(*opened(qwen_folders["presets"]), [case])
    model, runner = opened(qwen_folders["presets"])
    for row in (0, 1):
        runner.allocate(row, segment_of(model, runner.executor.network, case))
    if first_leaves:
        runner.release(0)
    own_steps(runner, 1)
    np.testing.assert_array_equal(runner.execute(runner.phase(1), [1])[1].samples, expected.samples[0])


def test_codec_is_primed_once_per_clip(qwen_folders):
    model, runner = opened(qwen_folders["base"])
    segment = segment_of(model, runner.executor.network, Case(None, clip=noise_clip(2), transcript="Yes."))
    assert len(Speaker.of(segment.voice).frames) == np.ceil(2.5 * 12.5)
    steps = []
    for row in (0, 1):
        runner.allocate(row, segment)
        steps.append(own_steps(runner, row))
    assert steps[0] > steps[1] == np.ceil(runner.states[1].position / CPU_PREFILL_POSITIONS)
    pieces = runner.execute(Phase.DECODE, [0, 1])
    np.testing.assert_allclose(pieces[0].samples, pieces[1].samples, atol=1e-6)


def test_longest_prompt_fits_cache(qwen_folders):
    model, runner = opened(qwen_folders["base"], 1)
    case = Case(None, "9" * 64, clip=noise_clip(30), transcript="9" * 256, language="en")
    instructions = open_model(str(qwen_folders["presets"])).tokenize_instructions("9" * 250)
    segment = replace(segment_of(model, runner.executor.network, case), conditioning=Conditioning(instructions, "en"))
    assert runner.can_allocate(segment)
    runner.allocate(0, segment)


def test_nan_logits_give_nan_audio(qwen_folders):
    model, runner = opened(qwen_folders["presets"])
    runner.executor.network.talker.predictor.norm.weight.fill_(torch.nan)
    (spoken,) = speak(model, runner, [Case(None, preset="ryan")])
    assert np.isnan(spoken.samples[0]).all()


def test_step_is_one_graph_without_sync_or_rng(qwen_folders):
    executor = opened(qwen_folders["small"])[1].executor
    graph = make_fx(executor.step, tracing_mode="fake", _allow_non_fake_inputs=True)(*executor.example_inputs(2)).graph
    targets = {str(node.target) for node in graph.nodes}
    assert "aten.topk.default" in targets
    assert not [name for name in targets if any(word in name for word in (".item", "scalar_dense", "rand", "multinom"))]
