"""A stack of transformers' Qwen3 layers. The talker, the predictor and the codec each have one."""

from typing import Any

import torch
from torch import nn
from transformers import Qwen3Config
from transformers.models.qwen3.modeling_qwen3 import Qwen3DecoderLayer, Qwen3RMSNorm, Qwen3RotaryEmbedding

from tts.models.checkpoint import Checkpoint
from tts.models.qwen.config import Layers


class Transformer(nn.Module):
    """A decoder for `run_layers`. The talker's three RoPE axes all get the same position, so plain RoPE is equal."""

    def __init__(self, sizes: Layers, file: Checkpoint, prefix: str, head_norms: bool = True) -> None:
        super().__init__()
        self.config = Qwen3Config(
            **sizes.model_dump(include=set(Layers.model_fields) - {"rope_theta"}),
            rope_parameters={"rope_type": "default", "rope_theta": sizes.rope_theta},
        )
        self.config._attn_implementation = "sdpa"
        with torch.device("meta"):
            self.layers: Any = nn.ModuleList(Qwen3DecoderLayer(self.config, i) for i in range(sizes.num_hidden_layers))
            self.norm = Qwen3RMSNorm(sizes.hidden_size, sizes.rms_norm_eps)
        if not head_norms:
            attention: Any
            for attention in (layer.self_attn for layer in self.layers):
                attention.q_norm = attention.k_norm = nn.Identity()
        self.rotary_emb = Qwen3RotaryEmbedding(self.requires_grad_(False).config)
        file.fill(self, prefix)

    @property
    def heads(self) -> tuple[int, int]:
        """The number of key-value heads, and the head size."""
        config: Any = self.config
        return config.num_key_value_heads, config.head_dim
