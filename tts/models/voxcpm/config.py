"""VoxCPM2's `config.json`. Options that the release does not use are refused, since they would change the result."""

import math
from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from tts.models.common.config import Layers, Section
from tts.models.voxcpm.constants import CLIP_PATCH_SAMPLES, PATCH_LATENTS, PATCH_SAMPLES


class RopeScaling(Section):
    short_factor: tuple[PositiveFloat, ...]  # It divides each frequency.


class LmConfig(Section):
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    kv_channels: PositiveInt
    rms_norm_eps: float
    rope_theta: float
    rope_scaling: RopeScaling
    vocab_size: PositiveInt
    use_mup: Literal[False]

    @model_validator(mode="after")
    def _has_a_factor_for_each_frequency(self) -> Self:
        if 2 * len(self.rope_scaling.short_factor) != self.kv_channels:
            raise ValueError("rope_scaling.short_factor must have half as many values as kv_channels")
        return self

    def layers(self, **changes: int) -> Layers:
        return Layers.model_validate(self.model_dump() | {"head_dim": self.kv_channels} | changes)


class LocalConfig(Section):
    """A transformer that sees only one patch. Its other settings are those of the base LM."""

    hidden_dim: PositiveInt
    ffn_dim: PositiveInt
    num_heads: PositiveInt
    num_layers: PositiveInt

    def layers(self, lm: LmConfig) -> Layers:
        return lm.layers(
            hidden_size=self.hidden_dim,
            intermediate_size=self.ffn_dim,
            num_attention_heads=self.num_heads,
            num_hidden_layers=self.num_layers,
        )


class VaeConfig(Section):
    encoder_dim: PositiveInt
    encoder_rates: tuple[PositiveInt, ...]
    decoder_dim: PositiveInt
    decoder_rates: tuple[PositiveInt, ...]
    sr_bin_boundaries: tuple[PositiveInt, ...]  # Between the ranges of sample rates that the decoder is conditioned on.

    @model_validator(mode="after")
    def _makes_whole_patches(self) -> Self:
        samples = [PATCH_LATENTS * math.prod(rates) for rates in (self.encoder_rates, self.decoder_rates)]
        if samples != [CLIP_PATCH_SAMPLES, PATCH_SAMPLES]:
            raise ValueError(f"it must encode {CLIP_PATCH_SAMPLES} samples per patch, and decode {PATCH_SAMPLES}")
        return self


class Config(Section):
    architecture: Literal["voxcpm2"]
    patch_size: Literal[4]
    feat_dim: Literal[64]
    lm_config: LmConfig
    residual_lm_num_layers: PositiveInt
    residual_lm_no_rope: Literal[True]
    scalar_quantization_latent_dim: PositiveInt
    scalar_quantization_scale: PositiveInt
    encoder_config: LocalConfig
    dit_config: LocalConfig
    audio_vae_config: VaeConfig
