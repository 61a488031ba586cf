"""Our Breeze against its makers' runtime, which runs once, in a process of its own."""

import pytest
import torch
from support.parity import ask_upstream, assert_parity, opened, parity_failures

from benchmarks.breeze.parity import BreezeUpstream
from benchmarks.porting.parity import noise_clip, optimized_runner
from benchmarks.porting.upstream import Case
from tts.models.breeze.prompt import Reference
from tts.models.breeze.step import BreezeStep
from tts.models.registry import open_model

CLONE = {"clip": noise_clip(2.3), "transcript": "Yes, it is, and it always has been."}
# The codec's window is 7 frames here, and the text encoder's is 8 tokens.
CASES = {
    "deep": {
        "plain": {"text": "(sigh) Hello there.", "frames": 100},
        "design": {"instructions": "A warm voice."},
        "clone": CLONE,
        "direction": CLONE | {"instructions": "Whisper it.", "frames": 50},
        "direction, sampled": CLONE | {"instructions": "Whisper it.", "temperature": 0.9},
        "Chinese, sampled": {"text": "你好[笑]，世界。", "temperature": 0.9, "frames": 4},
    },
    "ending": {
        "stops": {"text": "Come in, do.", "temperature": 0.9, "frames": 50},
        **{
            f"guided {seed}": CLONE | {"instructions": "Low.", "temperature": 0.9, "seed": (seed, 0)} for seed in (4, 5)
        },
        "guided design": {"instructions": "Low.", "temperature": 0.9, "frames": 4},
    },
}


@pytest.fixture(scope="module")
def upstream(breeze_folders):
    cases = {name: Case(breeze_folders[kind], **case) for kind in CASES for name, case in CASES[kind].items()}
    return ask_upstream(BreezeUpstream(), cases)


@pytest.mark.parametrize("kernels", [False, True])
@pytest.mark.parametrize("kind", CASES)
def test_late_rows_match_upstream(breeze_folders, upstream, kind, kernels):
    model = open_model(str(breeze_folders[kind]))
    runner = optimized_runner(model) if kernels else model.create_runner(model.load_network(), 8)
    assert_parity(model, runner, list(CASES[kind]), upstream)
    assert_parity(model, runner, list(CASES[kind])[:-4:-1], upstream)  # in rows that others have used
    assert runner.cache.pool.in_use == 0


def test_compiled_step_matches_upstream(breeze_folders, upstream, monkeypatch):
    model = open_model(str(breeze_folders["ending"]))
    runner = optimized_runner(model, compiled=True)
    monkeypatch.setattr(runner.step, "forward", None)
    assert_parity(model, runner, list(CASES["ending"]), upstream)
    # These rows have more branches than the largest step takes.
    runner.executor.compiled = {size: runner.executor.compiled[size] for size in (1, 4)}
    assert_parity(model, runner, list(CASES["ending"]), upstream)


def test_cases_cover_the_end_of_speech(upstream):
    assert 7 < len(upstream["stops"][1]["codes"]) < 50 and len(upstream["plain"][1]["codes"]) == 100


def unrounded_embedding_scale(network, patch):
    network.text_encoder._scale = 40**0.5


def no_sliding_window(network, patch):
    network.text_encoder._sizes = network.text_encoder._sizes.model_copy(update={"sliding_window": 512})


def unscaled_depth_rope(network, patch):
    frequencies = network.talker.predictor.rotary_emb.inv_freq
    frequencies.copy_(5e5 ** -(torch.arange(len(frequencies)) / len(frequencies)))


def top_level_rope_base(network, patch):
    frequencies = network.talker.backbone.rotary_emb.inv_freq
    frequencies.copy_(5e5 ** -(torch.arange(len(frequencies)) / len(frequencies)))


def no_repetition_penalty(network, patch):
    patch.setattr(BreezeStep, "repetition_penalty", 1.0)


def no_suppressed_codes(network, patch):
    patch.setattr(BreezeStep, "first_logits", lambda step, logits, *_: logits)


def no_guidance(network, patch):
    patch.setattr("tts.models.breeze.step.GUIDANCE_SCALE", 1.0)


def no_frame_after_the_clip(network, patch):
    patch.setattr(Reference, "of_clip", Reference)


@pytest.mark.parametrize(
    ("mistake", "case"),
    [
        (unrounded_embedding_scale, "direction"),
        (no_sliding_window, "clone"),
        (unscaled_depth_rope, "direction"),
        (top_level_rope_base, "direction"),
        (no_repetition_penalty, "plain"),
        (no_suppressed_codes, "plain"),
        (no_guidance, "design"),
        (no_frame_after_the_clip, "clone"),
    ],
)
def test_cases_detect_known_mistakes(breeze_folders, upstream, monkeypatch, mistake, case):
    model, runner = opened(breeze_folders["deep"])
    mistake(runner.executor.network, monkeypatch)
    assert parity_failures(model, runner, [case], upstream)
