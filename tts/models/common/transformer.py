"""A stack of transformers' Qwen3 layers. Without the norms of their query and key heads, they are Llama layers."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from transformers import Qwen3Config
from transformers.models.qwen3.modeling_qwen3 import Qwen3DecoderLayer, Qwen3RMSNorm, Qwen3RotaryEmbedding

from tts.models.checkpoint import Checkpoint
from tts.models.common.config import Layers


class Transformer(nn.Module):
    """A decoder for `run_layers`.

    Args:
        sizes: The configuration.
        file: The checkpoint that holds the weights.
        prefix: The name of the stack in the checkpoint.
        head_norms: False for Llama layers.
        rope_scaling: transformers' RoPE parameters, if the frequencies are scaled.
        first_layer: The index of the first layer in the KV cache, if another stack uses the same cache.
    """

    def __init__(
        self,
        sizes: Layers,
        file: Checkpoint,
        prefix: str,
        *,
        head_norms: bool = True,
        rope_scaling: Mapping[str, Any] | None = None,
        first_layer: int = 0,
    ) -> None:
        super().__init__()
        self.config = Qwen3Config(
            **sizes.model_dump(include=set(Layers.model_fields) - {"rope_theta"}),
            rope_parameters={"rope_type": "default", "rope_theta": sizes.rope_theta, **(rope_scaling or {})},
        )
        self.config._attn_implementation = "sdpa"
        with torch.device("meta"):
            self.layers: Any = nn.ModuleList(Qwen3DecoderLayer(self.config, i) for i in range(sizes.num_hidden_layers))
            self.norm = Qwen3RMSNorm(sizes.hidden_size, sizes.rms_norm_eps)
        layer: Any
        for layer in self.layers:
            layer.self_attn.layer_idx += first_layer
            if not head_norms:
                layer.self_attn.q_norm = layer.self_attn.k_norm = nn.Identity()
        self.rotary_emb = Qwen3RotaryEmbedding(self.requires_grad_(False).config)
        file.fill(self, prefix)

    @property
    def heads(self) -> tuple[int, int]:
        """The number of key-value heads, and the head size."""
        config: Any = self.config
        return config.num_key_value_heads, config.head_dim
