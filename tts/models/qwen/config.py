"""The two `config.json` files. Sizes are required, since qwen-tts's defaults for them are not the real values."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from tts.models.qwen.constants import FRAME_SAMPLES, Kind


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True)


class Layers(_Section):
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    head_dim: PositiveInt
    rope_theta: float
    rms_norm_eps: float
    hidden_act: Literal["silu"] = "silu"


class PredictorConfig(Layers):
    vocab_size: PositiveInt


class TalkerConfig(Layers):
    code_predictor_config: PredictorConfig
    num_code_groups: Literal[16]
    vocab_size: PositiveInt
    text_vocab_size: PositiveInt
    text_hidden_size: PositiveInt
    codec_pad_id: int
    codec_bos_id: int
    codec_eos_token_id: int
    codec_think_id: int
    codec_nothink_id: int
    codec_think_bos_id: int
    codec_think_eos_id: int
    codec_language_id: dict[str, int]
    spk_id: dict[str, int] = {}
    spk_is_dialect: dict[str, str | Literal[False]] = {}


class SpeakerEncoderConfig(_Section):
    """The released files give only the output width, so the other sizes have defaults."""

    mel_dim: PositiveInt = 128
    enc_channels: tuple[PositiveInt, ...] = (512, 512, 512, 512, 1536)
    enc_kernel_sizes: tuple[PositiveInt, ...] = (5, 3, 3, 3, 1)
    enc_dilations: tuple[PositiveInt, ...] = (1, 2, 3, 4, 1)
    enc_attention_channels: PositiveInt = 128
    enc_res2net_scale: PositiveInt = 8
    enc_se_channels: PositiveInt = 128


class Config(_Section):
    tts_model_type: Kind
    tts_model_size: str
    tokenizer_type: Literal["qwen3_tts_tokenizer_12hz"]
    im_start_token_id: int
    im_end_token_id: int
    tts_pad_token_id: int
    tts_bos_token_id: int
    tts_eos_token_id: int
    talker_config: TalkerConfig
    speaker_encoder_config: SpeakerEncoderConfig = SpeakerEncoderConfig()


class DecoderConfig(Layers):
    codebook_size: PositiveInt
    codebook_dim: PositiveInt
    latent_dim: PositiveInt
    decoder_dim: PositiveInt
    sliding_window: PositiveInt
    upsampling_ratios: tuple[PositiveInt, ...]
    upsample_rates: tuple[PositiveInt, ...]

    @model_validator(mode="after")
    def _makes_whole_frames(self) -> "DecoderConfig":
        if math.prod(self.upsampling_ratios + self.upsample_rates) != FRAME_SAMPLES:
            raise ValueError(f"its upsampling must give {FRAME_SAMPLES} samples per frame")
        return self


class CodecConfig(_Section):
    decoder_config: DecoderConfig
    encoder_config: dict[str, Any]  # For transformers' Mimi.
