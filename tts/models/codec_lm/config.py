"""The codec's `config.json`. Sizes are required, since qwen-tts's defaults for them are not the real values."""

import math
from typing import Any

from pydantic import PositiveInt, model_validator

from tts.models.codec_lm.constants import FRAME_SAMPLES
from tts.models.common.config import Layers, Section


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


class CodecConfig(Section):
    decoder_config: DecoderConfig
    encoder_config: dict[str, Any]  # For transformers' Mimi.
