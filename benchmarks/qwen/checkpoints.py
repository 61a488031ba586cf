"""Writes Qwen checkpoints with random weights in the hub's layout. They generate noise at the real compute cost."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, pre_tokenizers
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer
from torch import Tensor

from benchmarks.porting.checkpoints import (
    SIZE_KEYS,
    ShapeRecorder,
    Shapes,
    layer_sizes,
    normal_values,
    write_json_files,
)
from benchmarks.texts import SENTENCES
from tts.models.codec_lm.config import CodecConfig
from tts.models.qwen.config import Config
from tts.models.qwen.network import QwenNetwork
from tts.models.qwen.prompt import LANGUAGES
from tts.models.qwen.sources import CODEC_WEIGHTS, TITLES, WEIGHTS, Kind
from tts.models.qwen.tokenizer import SPLIT_PATTERN
from tts.settings import Settings

END = 2150  # The codec's end-of-speech token.
TEXT_TOKENS = 1500
SPECIAL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<tts_pad>", "<tts_text_bos>", "<tts_text_eod>")
FEATURE_EXTRACTOR = {"feature_extractor_type": "EncodecFeatureExtractor", "feature_size": 1, "sampling_rate": 24_000}


def main_config(kind: Kind, size: str, tiny: bool) -> dict[str, Any]:
    """Return the contents of config.json.

    `size` is `1b7`, or `0b6`, whose code predictor is as wide as its talker. A tiny `0b6` has fewer layers, so that it
    compiles quickly.
    """
    width = (32 if tiny else 1024) + (0 if size == "0b6" else 16 if tiny else 1024)
    heads, predictor_width = ((4, 2, 16), 32) if tiny else ((16, 8, 128), 1024)
    presets = {"ryan": 3061, "vivian": 3065, "eric": 2875} if kind == "custom_voice" else {}
    control_ids = {
        "pad": 2148,
        "bos": 2149,
        "eos_token": END,
        "think": 2154,
        "nothink": 2155,
        "think_bos": 2156,
        "think_eos": 2157,
    }
    predictor = layer_sizes(
        predictor_width, 3 * predictor_width, 5 if not tiny else 1 if size == "0b6" else 2, *heads
    ) | {
        "vocab_size": 2048,
        "num_code_groups": 16,
    }
    talker = layer_sizes(width, 3 * width, 2 if tiny else 28, *heads) | {
        **{f"codec_{name}_id": value for name, value in control_ids.items()},
        "code_predictor_config": predictor,
        "num_code_groups": 16,
        "vocab_size": 3072,
        "text_vocab_size": TEXT_TOKENS + len(SPECIAL_TOKENS) if tiny else 151_936,
        "text_hidden_size": 40 if tiny else 2048,
        "rope_scaling": {
            "interleaved": True,
            "mrope_section": [4, 2, 2] if tiny else [24, 20, 20],
            "rope_type": "default",
        },
        "codec_language_id": {name: 2050 + i for i, name in enumerate([*LANGUAGES.values(), "sichuan_dialect"])},
        "spk_id": presets,
        "spk_is_dialect": {name: name == "eric" and "sichuan_dialect" for name in presets},
    }
    speaker = {"enc_channels": [16, 16, 16, 16, 48], "enc_attention_channels": 8, "enc_se_channels": 8} if tiny else {}
    names = ("im_start", "im_end", "tts_pad", "tts_bos", "tts_eos")
    return {
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_size": size,
        "tts_model_type": kind,
        **{f"{name}_token_id": TEXT_TOKENS + i for i, name in enumerate(names, 1)},
        "talker_config": talker,
        "speaker_encoder_config": speaker | {"enc_dim": width},
    }


def codec_config(tiny: bool, shallow: bool = False) -> dict[str, Any]:
    sizes = (20, 36, 2, 3, 3, 8) if tiny else (512, 1024, 8, 16, 16, 64)
    names = ("codebook_dim", "latent_dim", "decoder_dim", "sliding_window")
    decoder = layer_sizes(*sizes, base=1e4, eps=1e-5) | {
        **dict(zip(names, (24, 28, 64, 7) if tiny else (512, 1024, 1536, 72), strict=True)),
        "codebook_size": 2048,
        "semantic_codebook_size": 4096,
        "upsampling_ratios": [4] if shallow else [2, 2],
        "upsample_rates": [480] if shallow else [8, 5, 4, 3],
    }
    encoder = dict(zip(SIZE_KEYS, (32, 48, 2, 2, 2, 16), strict=True)) | {
        "num_filters": 4, "codebook_dim": 12, "vector_quantization_hidden_dimension": 12, "upsample_groups": 32,
    }  # fmt: skip
    return {
        "model_type": "qwen3_tts_tokenizer_12hz",
        "decoder_config": decoder,
        "encoder_config": (encoder if tiny else {}) | {"_frame_rate": 12.5, "sliding_window": 250, "rope_theta": 1e4},
    }


def tensor_shapes(config: dict[str, Any], codec: dict[str, Any]) -> list[Shapes]:
    """Return the tensor shapes of the main weights file and of the codec's weights file."""
    files = ShapeRecorder(), ShapeRecorder()
    QwenNetwork(Config.model_validate(config), CodecConfig.model_validate(codec), *files)
    return [file.shapes for file in files]


def random_tensor(name: str, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """Return random values for a tensor, seeded by its name.

    No tensor is all zeros or all ones, which would hide a mistake in its use. The scales keep the signal from vanishing
    or clipping.
    """
    if "text_embedding" in name:  # Fill only the rows that our small tokenizer can produce.
        table, used = torch.zeros(shape, dtype=dtype), TEXT_TOKENS + len(SPECIAL_TOKENS)
        table[:used] = normal_values(name, (used, shape[1]))
        return table
    normal = normal_values(name, shape)
    if "._codebook." in name:  # Every seventh code looks unused, with a usage count below the clamp.
        values = (normal / 4).exp() if len(shape) == 1 else normal
        values[::7] *= 1e-7 if len(shape) == 1 else 1e-5
        return values
    if len(shape) == 1:
        return (normal / 5 if re.search("bias|alpha|beta", name) else (normal / 4).exp()).to(dtype)
    transposed = re.search(r"decoder\.\d\.block\.1\.|upsample\.\d\.0", name)
    fan_in = 1 if "embed" in name else 2 * shape[0] if transposed else normal[0].numel()
    gain = 0.02 if name.startswith("decoder.decoder.6") else 0.3 if re.match(r"decoder.*\.conv2", name) else 1
    return normal.mul_(gain / fan_in**0.5).to(dtype)


def _write_tokenizer(folder: Path) -> None:
    tokenizer = Tokenizer(BPE())
    split, to_bytes = (
        pre_tokenizers.Split(Regex(SPLIT_PATTERN), "isolated"),
        pre_tokenizers.ByteLevel(False, use_regex=False),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    trainer = BpeTrainer(vocab_size=TEXT_TOKENS, initial_alphabet=to_bytes.alphabet(), show_progress=False)
    # qwen-tts assumes that "assistant" is a single token.
    tokenizer.train_from_iterator([*SENTENCES, *["assistant"] * 99], trainer)
    tokenizer.model.save(str(folder))
    added = {index: {"content": token, "special": True} for index, token in enumerate(SPECIAL_TOKENS, TEXT_TOKENS)}
    settings = {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def random_checkpoint(parent: Path, kind: Kind, size: str = "1b7", tiny: bool = True, end_gain: float = 0.0) -> Path:
    """Write a checkpoint under `parent` unless it already exists, and return its folder.

    `end_gain` scales the end-of-speech logit. With 0, every segment runs to its length cap.
    """
    folder = parent / f"random-{size}-{TITLES[kind]}"
    if (folder / "config.json").exists():
        return folder
    (folder / "speech_tokenizer").mkdir(parents=True, exist_ok=True)
    config, codec = main_config(kind, size, tiny), codec_config(tiny, shallow=tiny and size == "0b6")
    files = zip((WEIGHTS, CODEC_WEIGHTS), tensor_shapes(config, codec), (torch.bfloat16, torch.float32), strict=True)
    for path, shapes, dtype in files:
        tensors = {name: random_tensor(name, shape, dtype) for name, shape in shapes.items()}
        if path == WEIGHTS:
            tensors["talker.codec_head.weight"][END] *= end_gain
        save_file(tensors, folder / path, {"format": "pt"})
    _write_tokenizer(folder)
    settings = {
        "speech_tokenizer/preprocessor_config.json": FEATURE_EXTRACTOR,
        "speech_tokenizer/config.json": codec,
        "generation_config.json": {"do_sample": True},
        "config.json": config,  # This is written last, because it marks the folder as complete.
    }
    write_json_files(folder, settings)
    return folder


def full_size_checkpoint(kind: Kind = "custom_voice", size: str = "0b6") -> Path:
    return random_checkpoint(Settings.from_env().cache_dir / "random-qwen", kind, size, tiny=False)
