"""The settings in a voice's `.onnx.json` file."""

from typing import Annotated

from pydantic import AliasPath, BaseModel, Field, NonNegativeInt

Scale = Annotated[float, Field(ge=0, le=10)]


class VoiceConfig(BaseModel):
    """The fields that we use, with Piper's defaults. Others are ignored."""

    sample_rate: int = Field(validation_alias=AliasPath("audio", "sample_rate"), ge=8000, le=96_000)
    quality: str = Field("", validation_alias=AliasPath("audio", "quality"))
    locale: str = Field("", validation_alias=AliasPath("language", "code"))
    espeak_voice: str = Field("", validation_alias=AliasPath("espeak", "voice"))
    phoneme_type: str = "espeak"
    phoneme_id_map: dict[str, list[NonNegativeInt]]
    vowel_clusters: list[list[str]] | None = None  # Sequences of symbols that count as one phoneme.
    speaker_id_map: dict[str, NonNegativeInt] = {}
    num_speakers: int = Field(1, le=100_000)
    default_speaker_id: NonNegativeInt = 0
    noise_scale: Scale = Field(0.667, validation_alias=AliasPath("inference", "noise_scale"))
    duration_noise_scale: Scale = Field(0.8, validation_alias=AliasPath("inference", "noise_w"))
    length_scale: Scale = Field(1.0, validation_alias=AliasPath("inference", "length_scale"))
