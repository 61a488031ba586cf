"""Writes Breeze TTS 2 checkpoints with random weights, in the hub's layout."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers.processors import TemplateProcessing
from torch import Tensor

from benchmarks.porting.checkpoints import (
    ShapeRecorder,
    Shapes,
    byte_fallback_tokenizer,
    layer_sizes,
    normal_values,
    write_json_files,
)
from benchmarks.qwen.checkpoints import FEATURE_EXTRACTOR, codec_config, random_tensor
from tts.models.breeze.config import Config
from tts.models.breeze.model import CODEC_CONFIG, CODEC_WEIGHTS, SHARD_INDEX
from tts.models.breeze.network import BreezeNetwork
from tts.models.codec_lm.config import CodecConfig

CODEBOOK_SIZE, END = 2048, 2051
TINY_TEXT_TOKENS = 1300
SPECIAL_TOKENS = (
    *("<pad>", "<eos>", "<bos>", "<unk>", "<end_of_image>", "<|AUDIO|>", "<|audio_eos|>"),
    *("[S0]", "[S1]", "<ins_bos>", "<ins_eos>"),
)


def _llama3_scaling(low: float, high: float, positions: int) -> dict[str, Any]:
    factors = {"factor": 32.0, "low_freq_factor": low, "high_freq_factor": high}
    return {"rope_type": "llama3", "original_max_position_embeddings": positions, **factors}


def main_config(tiny: bool, shallow: bool = False) -> dict[str, Any]:
    """Return the contents of config.json. A `shallow` model has fewer layers, so that it compiles quickly."""
    backbone = layer_sizes(48, 72, 2, 4, 2, 16) if tiny else layer_sizes(2048, 6144, 28, 16, 8, 128)
    depth = layer_sizes(*((32, 56, 2 - shallow, 4, 1, 16) if tiny else (1024, 8192, 12, 8, 2, 128)), base=5e5, eps=1e-5)
    text = layer_sizes(40, 64, 2 if shallow else 7, 4, 1, 16) if tiny else layer_sizes(1152, 6912, 26, 4, 1, 256)
    del text["rope_theta"]
    text_tokens, width = TINY_TEXT_TOKENS if tiny else 262_158, backbone["hidden_size"]
    audio = {"num_codebooks": 16, "vocab_size": END, "audio_embed_size": width}
    text |= {
        "model_type": "t5gemma2_text",
        "vocab_size": text_tokens,
        "eoi_token_index": SPECIAL_TOKENS.index("<end_of_image>"),
        "query_pre_attn_scalar": text["head_dim"],
        "sliding_window": 8 if tiny else 512,
        "layer_types": [
            "full_attention" if i % 6 == 5 else "sliding_attention" for i in range(text["num_hidden_layers"])
        ],
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
            "full_attention": {"rope_type": "linear", "rope_theta": 1e6, "factor": 8.0},
        },
    }
    depth |= audio | {"backbone_hidden_size": width, "max_position_embeddings": 33}
    return backbone | audio | {
        "model_type": "breeze",
        "backbone_model_type": "qwen3",
        "text_encoder_proj_type": "linear",
        "tie_codebooks_embeddings": True,
        "text_vocab_size": text_tokens,
        "audio_token_id": SPECIAL_TOKENS.index("<|AUDIO|>"),
        "audio_eos_token_id": SPECIAL_TOKENS.index("<|audio_eos|>"),
        "codebook_pad_token_id": 2050,
        "codebook_eos_token_id": 0,
        **{f"{name}_token_id": SPECIAL_TOKENS.index(f"<{name}>") for name in ("pad", "eos", "bos")},
        # As in the real file, these three are not the backbone's.
        "rope_theta": 5e5,
        "rms_norm_eps": 1e-5,
        "rope_scaling": _llama3_scaling(0.125, 0.5, 1024),
        "max_position_embeddings": 2048,
        "backbone_config": backbone | {"model_type": "qwen3", "max_position_embeddings": 40_960},
        "depth_decoder_config": depth | {"rope_scaling": _llama3_scaling(0.001953125, 0.0078125, 16)},
        "text_encoder_config": text,
        "codec_config": {"model_type": "mimi"} | codec_config(tiny=True)["encoder_config"],
    }  # fmt: skip


def tensor_shapes(config: dict[str, Any], codec: dict[str, Any]) -> list[Shapes]:
    """Return the shapes of the tensors that we read from the shards and from the codec's weights file."""
    files = ShapeRecorder(), ShapeRecorder()
    BreezeNetwork(Config.model_validate(config), CodecConfig.model_validate(codec), *files)
    return [file.shapes for file in files]


def _random_weight(name: str, shape: tuple[int, ...]) -> Tensor:
    normal = normal_values(name, shape)
    if name.startswith("text_encoder.") and ("norm" in name or "embed" in name):  # Its norms scale by 1 + weight.
        return normal.div_(5).bfloat16()
    if len(shape) == 1:
        return normal.div_(4).exp_().bfloat16()
    return normal.div_(4 if "embed_tokens" in name else shape[1] ** 0.5).bfloat16()


def random_checkpoint(folder: Path, tiny: bool = True, shallow: bool = False, end_gain: float = 0.0) -> Path:
    """Write a checkpoint unless it already exists, and return its folder.

    `end_gain` scales the end-of-speech logit. With 0, every segment runs to its length cap.
    """
    if (folder / "config.json").exists():
        return folder
    (folder / "audio_tokenizer").mkdir(parents=True, exist_ok=True)
    config, codec = main_config(tiny, shallow), codec_config(tiny, shallow)
    shapes, codec_shapes = tensor_shapes(config, codec)
    codec_tensors = {name: random_tensor(name, shape, torch.float32) for name, shape in codec_shapes.items()}
    save_file(codec_tensors, folder / CODEC_WEIGHTS, {"format": "pt"})
    # This stands for the 351 tensors that are never used.
    shapes["embed_text_tokens.weight"] = config["text_vocab_size"], config["hidden_size"]
    tensors = {name: _random_weight(name, shape) for name, shape in shapes.items()}
    # The control codes get large logits, so that a test fails unless they are suppressed.
    tensors["lm_head.weight"][CODEBOOK_SIZE:END] *= 3
    tensors["depth_decoder.codebooks_head.weight"][..., CODEBOOK_SIZE:] *= 3
    tensors["lm_head.weight"][END] *= end_gain
    if end_gain:  # Let the last frame outweigh the prompt, so that every segment has the same chance to end.
        tensors["depth_decoder.model.embed_tokens.weight"] *= 8
    shards = {name: f"model-0000{1 + index % 2}-of-00002.safetensors" for index, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: tensors[name] for name in shards if shards[name] == shard}, folder / shard, {"format": "pt"})
    tokenizer = byte_fallback_tokenizer(SPECIAL_TOKENS, SPECIAL_TOKENS, prepends_space=False)
    tokenizer.post_processor = TemplateProcessing("<bos> $A", special_tokens=[("<bos>", config["bos_token_id"])])
    tokenizer.save(str(folder / "tokenizer.json"))
    special = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos")}
    files = {
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", **special},
        "audio_tokenizer/preprocessor_config.json": FEATURE_EXTRACTOR,
        CODEC_CONFIG: codec,
        SHARD_INDEX: {"metadata": {}, "weight_map": shards},
        "generation_config.json": {"do_sample": True},
        "config.json": config,  # This is written last, because it marks the folder as complete.
    }
    write_json_files(folder, files)
    return folder
