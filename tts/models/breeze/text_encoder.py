"""The text encoder, a T5Gemma 2. Its outputs are the backbone's inputs at the text's positions."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import T5Gemma2TextConfig
from transformers.models.t5gemma2.modeling_t5gemma2 import (
    T5Gemma2EncoderLayer,
    T5Gemma2RMSNorm,
    T5Gemma2RotaryEmbedding,
)

from tts.layers.weight_only import WeightOnlyEmbedding
from tts.models.breeze.config import TextEncoderConfig
from tts.models.checkpoint import Checkpoint


class TextEncoder(nn.Module):
    def __init__(self, sizes: TextEncoderConfig, outputs: int, file: Checkpoint) -> None:
        super().__init__()
        self._sizes, width = sizes, sizes.hidden_size
        config: Any = T5Gemma2TextConfig(**sizes.model_dump())
        config.dropout_rate, config._attn_implementation = 0.0, "sdpa"
        with torch.device("meta"):
            self.layers = nn.ModuleList(T5Gemma2EncoderLayer(config, i) for i in range(sizes.num_hidden_layers))
            self.norm = T5Gemma2RMSNorm(width, sizes.rms_norm_eps)
        file.fill(self, "text_encoder")
        self.rotary_emb = T5Gemma2RotaryEmbedding(config)
        self.table = WeightOnlyEmbedding(file.stored("text_encoder.embed_tokens.weight", sizes.vocab_size, width))
        file.stored("text_encoder.embed_tokens.eoi_embedding", width)  # For a special token that no prompt has.
        self.projection = file.stored_linear("text_encoder_proj", width, outputs, bias=False)
        # The makers' model holds this scale in bfloat16, which makes it 34 and not 33.94.
        self._scale = float(torch.tensor(width**0.5).bfloat16())

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Encode [n, T] ids, which are padded after `lengths`, to [n, T, outputs]. Attention is bidirectional."""
        x, positions = self.table(ids) * self._scale, torch.arange(ids.shape[1], device=ids.device)
        is_text = positions < lengths[:, None, None, None]
        ahead, window = positions - positions[:, None], self._sizes.sliding_window
        is_near = (-((window + 1) // 2) < ahead) & (ahead <= window // 2)
        visible = {"full_attention": is_text.expand(-1, -1, len(positions), -1), "sliding_attention": is_text & is_near}
        # The masked value is finite, because a padding position may see nothing.
        masks = {kind: torch.where(each, 0.0, torch.finfo(x.dtype).min) for kind, each in visible.items()}
        angles = {kind: self.rotary_emb(x, positions[None], kind) for kind in set(self._sizes.layer_types)}
        for layer, kind in zip(self.layers, self._sizes.layer_types, strict=True):
            x = layer(x, angles[kind], masks[kind])
        return self.projection(self.norm(x))
