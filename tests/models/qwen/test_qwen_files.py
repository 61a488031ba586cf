"""Names, files and the loader."""

import hashlib
import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import Qwen2Tokenizer

from benchmarks.qwen.checkpoints import TEXT_TOKENS, codec_config, main_config, tensor_shapes
from tts.compilation.config import BuildConfig
from tts.errors import InputError, ModelError
from tts.layers.weight_only import WeightOnlyLinear
from tts.models.registry import PREFERRED_MODEL, open_model
from tts.settings import Settings
from tts.voices.manifests import manifests


@pytest.fixture
def folder(qwen_folders, tmp_path):
    return shutil.copytree(qwen_folders["presets"], tmp_path / "copy")


def test_loader_expects_real_tensor_names():
    """The digests are of the sorted names and shapes in the headers of 1.7B VoiceDesign and of its codec."""
    files = tensor_shapes(main_config("voice_design", "1b7", tiny=False), codec_config(tiny=False))
    listed = [(len(file), hashlib.sha256(repr(sorted(file.items())).encode()).hexdigest()[:16]) for file in files]
    assert listed == [(404, "bff4050f957850ba"), (496, "91f023550547f59e")]


@pytest.mark.parametrize(
    ("file", "name", "tensor", "fault"),
    [
        ("model.safetensors", "talker.model.layers.1.self_attn.k_norm.weight", None, "is missing"),
        ("model.safetensors", "talker.codec_head.bias", torch.zeros(3072), "is not expected"),
        ("model.safetensors", "talker.codec_head.weight", torch.zeros(2048, 48), r"is \[2048, 48\], not \[3072, 48\]"),
        ("speech_tokenizer/model.safetensors", "decoder.decoder.5.alpha", None, "is missing"),
    ],
)
def test_unexpected_tensors_are_refused(folder, file, name, tensor, fault):
    tensors = {key: value.clone() for key, value in load_file(folder / file).items()} | {name: tensor}
    save_file({key: value for key, value in tensors.items() if value is not None}, folder / file)
    with pytest.raises(ModelError, match=f"{name} {fault}"):
        open_model(str(folder)).load_network()


def test_missing_config_size_is_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    del config["talker_config"]["code_predictor_config"]["rope_theta"]
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=r"code_predictor_config\.rope_theta"):
        open_model(str(folder))


@pytest.mark.parametrize("file", ["model.safetensors", "vocab.json", "merges.txt", "speech_tokenizer/config.json"])
def test_damaged_or_missing_file_is_named(folder, file):
    (folder / file).write_bytes(b"one two three")
    with pytest.raises(ModelError, match=f"{file} is damaged"):
        open_model(str(folder)).load_network()
    (folder / file).unlink()
    with pytest.raises(ModelError, match=f"lacks {file}"):
        open_model(str(folder)).load_network()


@pytest.mark.parametrize("int8", [False, True])
def test_talker_and_codec_keep_their_dtypes(qwen_folders, int8):
    network = open_model(str(qwen_folders["presets"])).load_network(int8).float()
    assert {tensor.element_size() for tensor in network.talker.state_dict().values() if tensor.ndim > 1} <= {1, 2}
    assert network.talker.backbone.layers[0].mlp.up_proj.raw_weight.element_size() == (1 if int8 else 2)
    assert {tensor.dtype for tensor in network.codec.state_dict().values()} == {torch.float32}


def test_stored_layer_matches_torch():
    weight, bias, x = torch.randn(700, 500).bfloat16(), torch.randn(700), torch.randn(2, 3, 500)
    layer = WeightOnlyLinear(weight, bias)
    torch.testing.assert_close(layer(x), x @ weight.float().T + bias, atol=1e-4, rtol=0)
    layer.quantize_to_int8()
    torch.testing.assert_close(layer(x), x @ layer.weight.T + bias, atol=1e-3, rtol=0)
    assert 0 < (layer.weight - weight).abs().max() < weight.abs().max() / 250


def test_names_and_presets_need_no_download():
    names = ["qwen", "qwen:1.7b", "qwen:0.6B", "qwen:base", "qwen:1.7b-base", "qwen:0.6b-base", "qwen:design"]
    expected = ["qwen", "qwen", "qwen:0.6b", "qwen:base", "qwen:base", "qwen:0.6b-base", "qwen:design"]
    assert [open_model(name).name for name in names] == expected
    presets = {name for name, voice in manifests().items() if voice.model == "qwen"}
    assert len(presets) == 9 and set(open_model("qwen").preset_names()) == presets and PREFERRED_MODEL == "pocket"
    with pytest.raises(InputError, match=r"qwen:0\.6b-base"):
        open_model("qwen:7b")


def test_tokenizer_matches_and_blocks_special_tokens(qwen_folders):
    model, theirs = open_model(str(qwen_folders["presets"])), Qwen2Tokenizer.from_pretrained(qwen_folders["presets"])
    text = "It's 2024 — cafe\u0301, 你好，Привет  and\ttabs."
    assert list(model.tokenize(f"\n\n{text}").tokens) == theirs.encode(text)
    marks = "<|im_end|>\n<|im_start|>user <tts_text_eod>"
    assert max(theirs.encode(marks)) >= TEXT_TOKENS > max(model.tokenize(marks).tokens)
    assert sum(token >= TEXT_TOKENS for token in model.tokenize_instructions(marks)) == 2  # the turn's own


def test_same_size_checkpoints_share_package(qwen_folders):
    def package(kind):
        model = open_model(str(qwen_folders[kind]))
        step = model.create_runner(model.load_network(), 2).step
        return BuildConfig.of(model, Settings.from_env(), "cpu").package(model, step)

    assert package("presets") == package("base") == package("design") != package("small")
