"""The main `config.json`, and the index of its shards.

The top level also has a `rope_theta`, a `rope_scaling` and an `rms_norm_eps`, which are not the backbone's. Its
`codec_config` describes a codec that is never run.
"""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from tts.models.common.config import Layers, Section, Sizes


class TextEncoderConfig(Sizes):
    vocab_size: PositiveInt
    query_pre_attn_scalar: PositiveInt
    sliding_window: PositiveInt
    layer_types: list[Literal["sliding_attention", "full_attention"]]
    rope_parameters: dict[str, dict[str, Any]]  # By layer type.


class DepthDecoderConfig(Layers):
    rope_scaling: dict[str, Any]


class Config(Section):
    model_type: Literal["breeze"]
    backbone_model_type: Literal["qwen3"]
    text_encoder_proj_type: Literal["linear"]
    num_codebooks: Literal[16]
    vocab_size: PositiveInt  # Of one code group: the codec's codes, and three control codes that are never sampled.
    text_encoder_config: TextEncoderConfig
    backbone_config: Layers
    depth_decoder_config: DepthDecoderConfig


class ShardIndex(Section):
    weight_map: dict[str, str] = Field(min_length=1)  # The file that holds each tensor.
