"""Our VoxCPM2 against the voxcpm package, which runs once, in a process of its own."""

from dataclasses import replace

import pytest
import torch
from support.parity import ask_upstream, assert_parity, opened, parity_failures

from benchmarks.porting.parity import noise_clip, optimized_runner
from benchmarks.porting.upstream import Case
from benchmarks.voxcpm.parity import VoxCpmUpstream
from tts.models.common.tokenizer import TextTokenizer
from tts.models.registry import open_model
from tts.models.voxcpm import model as voxcpm
from tts.models.voxcpm import prompt, vae
from tts.models.voxcpm.constants import PATCH_SAMPLES

CLIP = noise_clip(2.5, 48_000)  # It is not a whole number of patches, so the side of the padding matters.
CASES = {
    "deep": {
        "plain": {"frames": 20},
        "zero noise": {"temperature": 0, "frames": 3},
        "Chinese": {"text": "你好, 世界你好 é", "frames": 3},
        "design": {"instructions": "warm", "frames": 3},
        "streamed clone": {"clip": CLIP, "streams": True, "frames": 6},
        "direction": {"clip": CLIP, "instructions": "warm", "frames": 3},
        "direction drops the transcript": {
            "clip": CLIP,
            "transcript": "So it is.",
            "instructions": "warm",
            "frames": 3,
        },
        "closest clone": {"clip": CLIP, "transcript": "So it is.", "frames": 6},
    },
    "small": {"capped": {"text": "a", "frames": 99}},
    "ending": {
        "stops": {"text": "No.", "frames": 99},
        "stops a clone": {"clip": CLIP, "transcript": "So it is.", "frames": 99},
        "last to join": {"instructions": "low", "frames": 3},
    },
}


@pytest.fixture(scope="module")
def upstream(voxcpm_folders):
    cases = {
        name: Case(voxcpm_folders[kind], **{"temperature": 1} | case)
        for kind in CASES
        for name, case in CASES[kind].items()
    }
    return ask_upstream(VoxCpmUpstream(), cases)


@pytest.mark.parametrize("kernels", [False, True])
@pytest.mark.parametrize("kind", CASES)
def test_late_rows_match_upstream(voxcpm_folders, upstream, kind, kernels):
    model = open_model(str(voxcpm_folders[kind]))
    runner = optimized_runner(model) if kernels else model.create_runner(model.load_network(), 8)
    assert_parity(model, runner, list(CASES[kind]), upstream)
    assert_parity(model, runner, list(CASES[kind])[:-4:-1], upstream)  # in rows that others have used


def test_compiled_step_matches_upstream(voxcpm_folders, upstream, monkeypatch):
    model = open_model(str(voxcpm_folders["ending"]))
    runner = optimized_runner(model, compiled=True)
    monkeypatch.setattr(runner.step, "forward", None)
    assert_parity(model, runner, list(CASES["ending"]), upstream)


def test_cases_cover_the_stop_and_the_cap(upstream):
    patches = {name: len(upstream[name][1]["audio"]) / PATCH_SAMPLES for name in ("stops", "capped")}
    assert 4 < patches["stops"] < 28 and patches["capped"] == 6 + 10


def no_rope_factors(network, patch):
    frequencies = network.generator.stack.rotary_emb.inv_freq
    frequencies.mul_(torch.tensor(network.config.lm_config.rope_scaling.short_factor))


def rope_in_the_residual_lm(network, patch):
    network.residual_lm.rotary_emb = network.base_lm.rotary_emb


def quantized_text(network, patch):
    fuse = network.fuse
    patch.setattr(
        network, "fuse", lambda x, hidden, levels, is_patch: fuse(x * is_patch, hidden, levels, is_patch | True)
    )


def plain_guidance(network, patch):
    patch.setattr("tts.models.voxcpm.local._guided", lambda conditional, other: 2 * conditional - other)


def time_in_bfloat16(network, patch):
    network.generator._step_sizes = torch.tensor(network.generator._step_sizes).bfloat16().tolist()


def lead_in_padded_at_its_end(network, patch):
    encode = vae.encode_patches
    patch.setattr(vae, "encode_patches", lambda encoder, clip, pad_start: encode(encoder, clip, False))


def unprimed_vae(network, patch):
    patch.setattr("tts.models.voxcpm.runner.PRIMING_PATCHES", 1)


def space_before_the_text(network, patch):
    def lay_out(segment, encode):
        return prompt.lay_out(replace(segment, prompt=replace(segment.prompt, text=f" {segment.prompt.text}")), encode)

    patch.setattr("tts.models.voxcpm.runner.lay_out", lay_out)


def whole_chinese_words(network, patch):
    patch.setattr(voxcpm.ChineseCharacterTokenizer, "_split", TextTokenizer._split)


@pytest.mark.parametrize(
    ("mistake", "case"),
    [
        (no_rope_factors, "design"),
        (rope_in_the_residual_lm, "direction"),
        (quantized_text, "design"),
        (plain_guidance, "design"),
        (time_in_bfloat16, "design"),
        (lead_in_padded_at_its_end, "closest clone"),
        (unprimed_vae, "closest clone"),
        (space_before_the_text, "closest clone"),
        (space_before_the_text, "design"),
        (whole_chinese_words, "Chinese"),
    ],
)
def test_cases_detect_known_mistakes(voxcpm_folders, upstream, monkeypatch, mistake, case):
    model, runner = opened(voxcpm_folders["deep"])
    mistake(runner.executor.network, monkeypatch)
    assert parity_failures(model, runner, [case], upstream)
