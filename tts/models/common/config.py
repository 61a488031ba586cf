"""The sections that several `config.json` files have. Importing pydantic is slow, so import this only when needed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)


class Sizes(Section):
    """The sizes of a transformer, with transformers' names."""

    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    head_dim: PositiveInt
    rms_norm_eps: float


class Layers(Sizes):
    """A stack of Llama or Qwen3 layers."""

    rope_theta: float
    hidden_act: Literal["silu"] = "silu"
