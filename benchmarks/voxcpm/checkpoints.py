"""Writes VoxCPM2 checkpoints with random weights, in the hub's layout."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from benchmarks.porting.checkpoints import (
    ShapeRecorder,
    Shapes,
    byte_fallback_tokenizer,
    layer_sizes,
    normal_values,
    write_json_files,
)
from tts.models.voxcpm.config import Config
from tts.models.voxcpm.model import VAE_WEIGHTS, WEIGHTS
from tts.models.voxcpm.network import VoxCpmNetwork

TINY_TOKENS = 1400
SAMPLE_RATE_BOUNDARIES = [20_000, 30_000, 40_000]
TEXT_MARKS = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
AUDIO_MARKS = ("<|audio_start|>", "<|audio_end|>", "<|audio_prompt_start|>", "<|audio_prompt_end|>")  # From id 101.


def main_config(tiny: bool, shallow: bool = False) -> dict[str, Any]:
    """Return the contents of config.json. A `shallow` model has fewer layers, so that it compiles quickly."""
    lm = layer_sizes(*((32, 48, 3 - shallow, 4, 2, 16) if tiny else (2048, 6144, 28, 16, 2, 128)), base=1e4, eps=1e-5)
    head = lm.pop("head_dim")
    factors = torch.logspace(0, 1.5, head // 2).tolist()
    scaling = {"type": "longrope", "long_factor": factors, "short_factor": factors}
    lm |= {
        "kv_channels": head,
        "vocab_size": TINY_TOKENS if tiny else 73_448,
        "rope_scaling": scaling | {"original_max_position_embeddings": 32_768},
        "max_position_embeddings": 32_768,
        **{"bos_token_id": 1, "eos_token_id": 2},
        **{"use_mup": False, "scale_emb": 12, "dim_model_base": 256, "scale_depth": 1.4},
    }
    sizes = (24, 40, 4, 2 - shallow) if tiny else (1024, 4096, 16, 12)
    local = dict(zip(("hidden_dim", "ffn_dim", "num_heads", "num_layers"), sizes, strict=True)) | {"kv_channels": head}
    return {
        "architecture": "voxcpm2",
        "lm_config": lm,
        "patch_size": 4,
        "feat_dim": 64,
        "scalar_quantization_latent_dim": 16 if tiny else 512,
        "scalar_quantization_scale": 9,
        "residual_lm_num_layers": 2 if tiny else 8,
        "residual_lm_no_rope": True,
        "encoder_config": local,
        "dit_config": local | {"cfm_config": {"solver": "euler", "inference_cfg_rate": 2.0}},
        "audio_vae_config": {
            "encoder_dim": 4 if tiny else 128,
            "encoder_rates": [2, 5, 8, 8],
            "decoder_dim": 8 if shallow else 128 if tiny else 2048,
            "decoder_rates": [1920] if shallow else [8, 6, 5, 2, 2, 2],
            "sr_bin_boundaries": SAMPLE_RATE_BOUNDARIES,
        },
        "max_length": 8192,
        "dtype": "bfloat16",
    }


def tensor_shapes(config: dict[str, Any]) -> list[Shapes]:
    """Return the tensor shapes of the main weights file and of the VAE's."""
    files = ShapeRecorder(), ShapeRecorder()
    VoxCpmNetwork(Config.model_validate(config), *files)
    return [file.shapes for file in files]


def _random_weight(name: str, shape: tuple[int, ...]) -> Tensor:
    """No gain is 1 and no bias is 0, which would hide a mistake. Larger weights would make the feedback chaotic."""
    normal = normal_values(name, shape)
    if name.endswith(("norm.weight", "alpha", "scale_embed.weight")):
        return normal.div_(6).exp_()
    if name.endswith("weight_g"):
        return normal.div_(6).exp_() * (0.3 if name.endswith("block.3.weight_g") else 0.8)
    if name.endswith(("bias", "bias_embed.weight")):
        return normal.div_(10)
    if name.endswith(("embed_tokens.weight", "special_token", "weight_v")):
        return normal
    gain = 1.2 if name.endswith(("q_proj.weight", "k_proj.weight")) else 0.6  # Positions matter in sharp attention.
    return normal.mul_(gain / shape[1] ** 0.5)


def random_checkpoint(folder: Path, tiny: bool = True, shallow: bool = False, stop_bias: float = 1.0) -> Path:
    """Write a checkpoint unless it already exists, and return its folder.

    `stop_bias` is subtracted from the stop logit. With 1, every segment runs to its length cap.
    """
    if (folder / "config.json").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    shapes, vae_shapes = tensor_shapes(config := main_config(tiny, shallow))
    tensors = {name: _random_weight(name, shape).bfloat16() for name, shape in shapes.items()}
    # The head has no bias, so one of its inputs is made nearly constant.
    tensors["stop_proj.weight"][0], tensors["stop_proj.bias"][0] = 0, 8
    tensors["stop_head.weight"][:, 0] = torch.tensor([stop_bias / 8, 0])
    save_file(tensors, folder / WEIGHTS)
    del vae_shapes["decoder.sr_bin_boundaries"]
    vae = {name: _random_weight(name, shape) for name, shape in vae_shapes.items()}
    vae["decoder.sr_bin_boundaries"] = torch.tensor(SAMPLE_RATE_BOUNDARIES, dtype=torch.int32)
    torch.save({"state_dict": vae}, folder / VAE_WEIGHTS)
    leading = [*TEXT_MARKS.values(), *(f"<unused{index}>" for index in range(3, 101)), *AUDIO_MARKS]
    tokenizer = byte_fallback_tokenizer(leading, [*TEXT_MARKS.values(), *AUDIO_MARKS], prepends_space=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    # config.json is written last, because it marks the folder as complete.
    write_json_files(folder, {"tokenizer_config.json": TEXT_MARKS | {"legacy": True}, "config.json": config})
    return folder
