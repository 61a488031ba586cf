"""The main `config.json`. Sizes are required, since qwen-tts's defaults for them are not the real values."""

from typing import Literal

from pydantic import Field, PositiveInt

from tts.models.common.config import Layers, Section
from tts.models.qwen.sources import Kind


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
    spk_id: dict[str, int] = Field(default_factory=dict)
    spk_is_dialect: dict[str, str | Literal[False]] = Field(default_factory=dict)


class SpeakerEncoderConfig(Section):
    """The released files give only the output width, so the other sizes have defaults."""

    mel_dim: PositiveInt = 128
    enc_channels: tuple[PositiveInt, ...] = (512, 512, 512, 512, 1536)
    enc_kernel_sizes: tuple[PositiveInt, ...] = (5, 3, 3, 3, 1)
    enc_dilations: tuple[PositiveInt, ...] = (1, 2, 3, 4, 1)
    enc_attention_channels: PositiveInt = 128
    enc_res2net_scale: PositiveInt = 8
    enc_se_channels: PositiveInt = 128


class Config(Section):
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
