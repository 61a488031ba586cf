"""Breeze's files, prompts, guidance rows and licence."""

import json
import logging
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.parity import opened, own_steps
from support.signals import as_file, hum

import tts
from benchmarks.breeze.checkpoints import SPECIAL_TOKENS, main_config, tensor_shapes
from benchmarks.porting.parity import noise_clip, segment_of, speak
from benchmarks.porting.upstream import Case
from benchmarks.qwen.checkpoints import codec_config
from tts.cli import main
from tts.models import hub
from tts.models.breeze import model as breeze
from tts.models.codec_lm.constants import frame_cap
from tts.models.registry import OFFERED, default_models, design_model_for, open_model
from tts.models.segments import Phase
from tts.settings import Settings
from tts.web.pool import ModelPool

CLONE = Case(None, clip=noise_clip(3), transcript="Yes, it is.")
SHARD = "model-00001-of-00002.safetensors"


@pytest.fixture
def folder(breeze_folders, tmp_path):
    return shutil.copytree(breeze_folders["small"], tmp_path / "copy")


def start(model, runner, row, case):
    runner.allocate(row, segment_of(model, runner.executor.network, case))
    return own_steps(runner, row)


def test_loader_expects_the_reported_tensors():
    """The real shards have 1,115 tensors, of which 351 are never used."""
    shapes, codec = tensor_shapes(main_config(tiny=False), codec_config(tiny=False))
    assert (len(shapes), sum(map(math.prod, shapes.values())), len(codec)) == (1115 - 351, 2_850_155_520, 496)


@pytest.mark.parametrize(
    ("name", "tensor", "fault"),
    [
        ("codec_model.decoder.weight", torch.zeros(3), None),
        ("backbone_model.embed_tokens.weight", torch.zeros(3), "is not expected"),
        ("text_encoder.layers.0.self_attn.q_proj.weight", None, "is missing"),
        (
            "depth_decoder.codebooks_head.weight",
            torch.zeros(15, 2051, 32),
            r"is \[15, 2051, 32\], not \[15, 32, 2051\]",
        ),
    ],
)
def test_only_the_unused_tensors_may_differ(folder, name, tensor, fault):
    for shard in folder.glob("model-*.safetensors"):
        tensors = {key: value.clone() for key, value in load_file(shard).items() if key != name}
        save_file(tensors | ({name: tensor} if tensor is not None else {}), shard)
    if fault:
        with pytest.raises(tts.ModelError, match=f"{name} {fault}"):
            open_model(str(folder)).load_network()
    else:
        assert open_model(str(folder)).load_network().checkpoint_id


@pytest.mark.parametrize(
    "file", [SHARD, breeze.SHARD_INDEX, "tokenizer.json", breeze.CODEC_CONFIG, breeze.CODEC_WEIGHTS]
)
def test_damaged_or_missing_file_is_named(folder, file):
    (folder / file).write_bytes(b"one two three")
    with pytest.raises(tts.ModelError, match=f"{file} is damaged"):
        open_model(str(folder)).load_network()
    (folder / file).unlink()
    with pytest.raises(tts.ModelError, match=f"lacks {file}"):
        open_model(str(folder)).load_network()


@pytest.mark.parametrize(("shards", "message"), [({}, "weight_map"), ({"a": f"../small/{SHARD}x"}, f"lacks {SHARD}x")])
def test_index_must_name_shards_in_the_folder(folder, shards, message):
    (folder / breeze.SHARD_INDEX).write_text(json.dumps({"weight_map": shards}))
    with pytest.raises(tts.ModelError, match=message):
        open_model(str(folder)).load_network()


def test_text_never_becomes_a_special_token(breeze_folders):
    model, marks = open_model(str(breeze_folders["small"])), "a".join(SPECIAL_TOKENS)
    assert min(model.tokenize(marks).tokens) >= len(SPECIAL_TOKENS)
    special = [SPECIAL_TOKENS[token] for token in model.tokenize_instructions(marks) if token < len(SPECIAL_TOKENS)]
    assert special == ["<ins_bos>", "<ins_eos>"]


@torch.inference_mode()
def test_rows_and_branches_share_the_voice_pages(breeze_folders, monkeypatch):
    model, runner = opened(breeze_folders["small"])
    first = start(model, runner, 0, CLONE)
    encoder, encoded = runner.step.network.text_encoder, []
    encoder.register_forward_hook(lambda module, inputs, output: encoded.append(inputs[1].tolist()))
    assert start(model, runner, 1, replace(CLONE, text="Other words.")) < first
    start(model, runner, 2, replace(CLONE, instructions="Whisper."))
    tables = runner.cache.pool.block_tables[[0, 1, 2, 3 + 2]]
    assert len(set(tables[:, 1])) == 1 and len(set(tables[:, 3])) == 4
    assert list(map(len, encoded)) == [1, 2]  # The transcript was not encoded again.
    batch_sizes, run = [], runner.executor.run
    monkeypatch.setattr(runner.executor, "run", lambda inputs: batch_sizes.append(len(inputs[0])) or run(inputs))
    assert sorted(runner.execute(Phase.DECODE, [0, 1, 2])) == [0, 1, 2] and batch_sizes == [4]


@torch.inference_mode()
@pytest.mark.parametrize("first_leaves", [False, True])
def test_unwritten_prefix_is_never_read(breeze_folders, first_leaves):
    case = replace(CLONE, instructions="Whisper.", frames=1)
    (expected,) = speak(*opened(breeze_folders["small"]), [case])
    model, runner = opened(breeze_folders["small"])
    for row in (0, 1):
        runner.allocate(row, segment_of(model, runner.executor.network, case))
    if first_leaves:
        runner.release(0)
    own_steps(runner, 1)
    np.testing.assert_array_equal(runner.execute(Phase.DECODE, [1])[1].samples, expected.samples[0])


@torch.inference_mode()
def test_room_is_needed_for_both_branches(breeze_folders):
    model, runner = opened(breeze_folders["small"], 2)
    longest = Case(None, "9" * 64, clip=noise_clip(30), transcript="9" * 256, instructions="9" * 256)
    start(model, runner, 0, longest)
    plain = Case(None, "9" * 50)
    guided = segment_of(model, runner.executor.network, replace(plain, instructions="Low."))
    assert runner.can_allocate(segment_of(model, runner.executor.network, plain)) and not runner.can_allocate(guided)
    runner.release(0)
    assert runner.can_allocate(guided) and runner.cache.pool.in_use == 0


@torch.inference_mode()
@pytest.mark.parametrize("ends_at_once", [False, True])
def test_length_cap_and_empty_speech(breeze_folders, monkeypatch, ends_at_once):
    model, runner = opened(breeze_folders["small"])
    if ends_at_once:  # Unlike Qwen, Breeze may end before its first frame.
        runner.step.network.talker.head.register_forward_hook(
            lambda _, x, logits: logits.index_fill(1, torch.tensor([2051]), 99)
        )
    start(model, runner, 0, Case(None, "a"))
    outputs = [runner.execute(Phase.DECODE, [0])[0]]
    while not outputs[-1].last:
        outputs.append(runner.execute(Phase.DECODE, [0])[0])
    frames = sum(len(output.samples) for output in outputs) / 1920
    assert (frames, outputs[-1].capped) == ((0, False) if ends_at_once else (frame_cap(1), True))


def test_clone_needs_a_transcript(breeze_folders, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TTS_VOICES_DIR", str(tmp_path))
    (tmp_path / "raw.wav").write_bytes(clip := as_file(hum(1.2)))
    with tts.load(breeze_folders["small"]) as synthesizer:
        for attempt in (lambda: synthesizer.clone(clip), lambda: synthesizer.speak("Hi.", "raw")):
            with pytest.raises(tts.InputError, match="needs a transcript"):
                attempt()
        assert not synthesizer.library.unsaved_clones.clips
    monkeypatch.setattr(hub, "fetch", None)  # The command must refuse before it downloads anything.
    with pytest.raises(SystemExit):
        main(["clone", str(tmp_path / "raw.wav"), "--name", "me", "--model", "breeze"])
    assert "needs a transcript" in capsys.readouterr().err


def test_terms_come_before_the_download(breeze_folders, monkeypatch, caplog):
    asked = []

    def fetch(file):
        asked.append((file.repo, file.revision[:8], any("non-commercial use only" in each for each in caplog.messages)))
        return breeze_folders["small"] / file.path

    monkeypatch.setattr(hub, "fetch", fetch)
    breeze._show_terms.cache_clear()
    with caplog.at_level(logging.WARNING):
        main(["download", "--model", "breeze"])
    assert set(asked) == {("BreezeBlue/Breeze-TTS-2", "3e28c515", True)}


def test_it_is_never_chosen_by_default(mini, monkeypatch):
    assert "breeze" not in [*OFFERED, *default_models("zh"), design_model_for(), design_model_for(mini.model)]
    describe = mini.describe
    monkeypatch.setattr(mini, "describe", lambda: describe() | {"device": "cuda"})
    with_gpu = ModelPool(Settings.from_env(), lambda settings: mini)
    assert "voxcpm" in with_gpu.names and "breeze" not in with_gpu.names
    with pytest.raises(tts.InputError, match="does not offer breeze"):
        with_gpu.name_of("breeze")
    listed = ModelPool(Settings.from_env(model="auto", models=("breeze", "pocket")), lambda settings: mini)
    assert listed.name_for_language(None, "zh") == "mini" and listed.name_for_language("breeze", "zh") == "breeze"
    with pytest.raises(tts.InputError, match=r"does not offer qwen:design.*breeze \(non-commercial\)"):
        listed.design_model("pocket")


@pytest.mark.parametrize("command", ["voices --model breeze", "voices --language zh", "say --help", "say Hi --model x"])
def test_command_line_lists_mark_it(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    try:
        main(command.split())
    except SystemExit as stopped:
        assert stopped.code in (0, 2)
    lines = [
        line for line in "".join(capsys.readouterr()).splitlines() if "breeze" in line.lower() and "clip" not in line
    ]
    assert lines and all("(non-commercial)" in line for line in lines)
