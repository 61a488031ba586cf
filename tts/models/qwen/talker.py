"""Loads Qwen's talker, which adds a text embedding to the codes at each position."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.weight_only import WeightOnlyEmbedding
from tts.models.checkpoint import Checkpoint
from tts.models.codec_lm.constants import GROUPS
from tts.models.codec_lm.talker import Talker
from tts.models.common.transformer import Transformer
from tts.models.qwen.config import TalkerConfig


class QwenTalker(Talker):
    def __init__(self, config: TalkerConfig, file: Checkpoint) -> None:
        super().__init__()
        width, text, small = config.hidden_size, config.text_hidden_size, config.code_predictor_config
        predictor = "talker.code_predictor"
        # The backbone's three RoPE axes all get the same position, so plain RoPE is equal.
        self.backbone = Transformer(config, file, "talker.model")
        self.head = file.stored_linear("talker.codec_head", width, config.vocab_size, bias=False)
        self.predictor = Transformer(small, file, f"{predictor}.model")
        self.predictor_heads = nn.ModuleList(
            file.stored_linear(f"{predictor}.lm_head.{i}", small.hidden_size, small.vocab_size, bias=False)
            for i in range(GROUPS - 1)
        )
        self.to_predictor = nn.Identity()
        if width != small.hidden_size:
            self.to_predictor = file.stored_linear(f"{predictor}.small_to_mtp_projection", width, small.hidden_size)

        self.text_table = WeightOnlyEmbedding(
            file.stored("talker.model.text_embedding.weight", config.text_vocab_size, text)
        )
        self.text_in = file.stored_linear("talker.text_projection.linear_fc1", text, text)
        self.text_out = file.stored_linear("talker.text_projection.linear_fc2", text, width)
        tables = [file.stored("talker.model.codec_embedding.weight", config.vocab_size, width)] + [
            file.stored(f"{predictor}.model.codec_embedding.{i}.weight", small.vocab_size, width)
            for i in range(GROUPS - 1)
        ]
        self.code_table = WeightOnlyEmbedding(torch.cat(tables))
        self.register_buffer("offsets", torch.tensor([0, *map(len, tables[:-1])]).cumsum(0))

    def embed_text(self, tokens: Tensor) -> Tensor:
        return self.text_out(F.silu(self.text_in(self.text_table(tokens))))
