"""VoxCPM2's files, text, prompts and stopping."""

import json
import math
import os
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.parity import opened, own_steps

import tts
from benchmarks.porting.parity import noise_clip, segment_of, speak
from benchmarks.porting.upstream import Case
from benchmarks.voxcpm.checkpoints import AUDIO_MARKS, main_config, tensor_shapes
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck
from tts.models.registry import open_model
from tts.models.voxcpm.prompt import MAX_PATCHES, MAX_TEXT_TOKENS, PATCH, lay_out, without_parentheses
from tts.settings import Settings
from tts.synthesis.design import SENTENCES
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.voices.catalogue import Catalogue

CLONE = Case(None, clip=noise_clip(3, 48_000))


@pytest.fixture
def folder(voxcpm_folders, tmp_path):
    return shutil.copytree(voxcpm_folders["small"], tmp_path / "copy")


@pytest.fixture(scope="module")
def model(voxcpm_folders):
    return open_model(str(voxcpm_folders["small"]))


def prompts_of(model, text, **options):
    return [segment.prompt for segment in Plan(Request(text, **options), Catalogue(model, Path("none")))]


def test_loader_expects_the_reported_files():
    shapes, vae_shapes = tensor_shapes(main_config(tiny=False))
    header, end = {}, 0
    for name, shape in sorted(shapes.items()):
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * math.prod(shape)]}
    header_bytes = -(-len(json.dumps(header, separators=",:")) // 8) * 8
    assert (len(shapes), 8 + header_bytes + end, len(vae_shapes)) == (577, 4_580_080_592, 312)


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickle_runs_no_code(folder, tmp_path):
    torch.save({"state_dict": RunsCode(tmp_path / "made")}, folder / "audiovae.pth")
    with pytest.raises(tts.ModelError, match=r"audiovae\.pth is damaged.*holds only tensors"):
        open_model(str(folder)).load_network()
    assert not (tmp_path / "made").exists()


def test_vae_may_lack_its_wrapper_but_no_tensor(folder):
    tensors = torch.load(file := folder / "audiovae.pth")["state_dict"]
    torch.save(tensors, file)
    assert open_model(str(folder)).load_network().checkpoint_id
    del tensors["encoder.fc_mu.weight_g"]
    torch.save(tensors, file)
    with pytest.raises(tts.ModelError, match=r"audiovae\.pth does not match.*encoder\.fc_mu\.weight_g is missing"):
        open_model(str(folder)).load_network()


@pytest.mark.parametrize("file", ["model.safetensors", "audiovae.pth", "tokenizer.json", "config.json"])
def test_damaged_file_is_named(folder, file):
    (folder / file).write_bytes(b"one two three")
    with pytest.raises(tts.ModelError, match=f"{file} is damaged"):
        open_model(str(folder)).load_network()


@pytest.mark.parametrize(("key", "value"), [("architecture", "voxcpm"), ("residual_lm_no_rope", False)])
def test_other_architectures_are_refused(folder, key, value):
    (folder / "config.json").write_text(json.dumps(main_config(True, True) | {key: value}))
    with pytest.raises(tts.ModelError, match=key):
        open_model(str(folder)).load_network()


def test_text_never_becomes_a_special_token(folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    for declared in (tokenizer["added_tokens"], tokenizer["added_tokens"][:3]):
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer | {"added_tokens": declared}))
        assert min(open_model(str(folder)).tokenize(" ".join(["<s>", "</s>", *AUDIO_MARKS])).tokens) > 104


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(Shouting) Come here.", "Shouting, Come here."),
        ("He left (again).", "He left, again."),
        ("He left (again), then slept.", "He left, again, then slept."),
        ("Well, (sadly) no.", "Well, sadly, no."),
        ("(It was late.)", "It was late."),
        ("（大声）你好。", "大声, 你好。"),
        ("[sighs] (Aside) Fine.", "[sigh], Aside, Fine."),
    ],
)
def test_text_never_becomes_an_instruction(model, text, expected):
    assert [each.text for each in prompts_of(model, text)] == [expected]


@given(st.text('()（） ,."a'))
def test_no_parenthesis_survives_and_no_letter_is_lost(text):
    result = without_parentheses(text)
    assert not set(result) & set("()（）") and result.count("a") == text.count("a")


def test_instructions_have_one_pair_of_parentheses(model):
    assert "".join(map(chr, model.tokenize_instructions("(slow) and (low)"))) == "(slow, and, low)"
    assert model.tokenize_instructions("()") == ()
    with pytest.raises(tts.InputError, match="256 tokens of instructions"):
        model.tokenize_instructions("9" * 300)


def test_design_sample_is_one_segment_in_every_language(model):
    assert len(model.capabilities.languages) == 30
    for code in model.capabilities.languages:
        (prompt,) = prompts_of(model, SENTENCES[code], language=code)
        assert 3 < prompt.expected_seconds < 8, code


@pytest.mark.parametrize("code", ["en", "zh", "th", "km", "hi"])
def test_long_text_is_split_by_duration(model, code):
    text = "".join(each for each in SENTENCES[code] if unicodedata.category(each)[0] in "LM") * 30
    prompts = prompts_of(model, text, language=code)
    assert "".join(each.text for each in prompts).replace(" ", "") == unicodedata.normalize("NFKC", text)
    assert all(each.expected_seconds < 20 and len(each.tokens) <= MAX_TEXT_TOKENS for each in prompts)
    assert np.median([each.expected_seconds for each in prompts]) > 6
    assert not any(unicodedata.category(each.text[0]).startswith("M") for each in prompts)


@torch.inference_mode()
def test_rows_share_the_clip_pages(voxcpm_folders):
    (model, runner), steps = opened(voxcpm_folders["small"]), []
    for row, case in enumerate([CLONE, replace(CLONE, text="Other words.", instructions="low"), Case(None)]):
        runner.allocate(row, segment_of(model, runner.executor.network, case))
        steps.append(own_steps(runner, row))
    first, second, other = runner.cache.pool.block_tables[:3, 0]
    assert first == second != other and steps[1] < steps[0]


@torch.inference_mode()
def test_longest_prompts_fit_the_cache(voxcpm_folders):
    model, runner = opened(voxcpm_folders["small"], 1)
    longest = Case(None, "ก" * 199, clip=noise_clip(30, 48_000), transcript="ก" * 100)
    continues = []
    for case in (longest, replace(longest, transcript="ก" * 101), replace(longest, instructions="9" * 255)):
        runner.allocate(0, segment := segment_of(model, runner.executor.network, case))
        layout = lay_out(segment, model._tokenizer.encode)
        continues.append(bool(layout.tokens[-1] == PATCH))
        assert layout.cap == MAX_PATCHES
        runner.release(0)
    assert continues == [True, False, False]


def test_first_three_patches_cannot_stop_and_the_last_is_kept(voxcpm_folders):
    model, runner = opened(voxcpm_folders["small"])
    runner.step.network.stop_head.register_forward_hook(lambda module, x, logits: logits + torch.tensor([0, 99]))
    assert len(speak(model, runner, [Case(None)])[0].samples) == 4


def test_temperature_zero_ignores_the_seed(voxcpm_folders):
    model, runner = opened(voxcpm_folders["small"])
    for temperature, differs in ((0, False), (1, True)):
        cases = [Case(None, temperature=temperature, seed=(seed, 0), frames=1) for seed in (1, 2)]
        first, second = (speak(model, runner, [case])[0].samples for case in cases)
        assert np.array_equal(first, second) != differs


def test_selfcheck_tolerates_a_near_tie_in_the_quantizer(model):
    config = BuildConfig.of(model, Settings.from_env(), "cpu")
    network = config.load_network(model)
    network.to_levels.raw_weight = torch.zeros_like(network.to_levels.raw_weight)
    network.to_levels.bias.fill_(math.atanh((0.5 - 1e-5) / 9))
    check = SelfCheck(model, network, config)
    network.to_levels.bias.fill_(math.atanh((0.5 + 1e-5) / 9))
    check.verify(check.create_runner(network), 2)
