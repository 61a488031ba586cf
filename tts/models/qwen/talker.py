"""The language model: a talker that samples a frame's first code, and a predictor that samples the other fifteen."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.weight_only import WeightOnlyEmbedding
from tts.models.checkpoint import Checkpoint
from tts.models.qwen.config import TalkerConfig
from tts.models.qwen.constants import GROUPS
from tts.models.qwen.transformer import Transformer


class Talker(nn.Module):
    offsets: Tensor  # The first row of each code group in `code_table`.

    def __init__(self, config: TalkerConfig, file: Checkpoint) -> None:
        super().__init__()
        width, text, small = config.hidden_size, config.text_hidden_size, config.code_predictor_config
        predictor = "talker.code_predictor"
        self.backbone = Transformer(config, file, "talker.model")
        self.head = file.stored_linear("talker.codec_head", width, config.vocab_size, bias=False)
        self.predictor = Transformer(small, file, f"{predictor}.model")
        self.predictor_heads = nn.ModuleList(
            file.stored_linear(f"{predictor}.lm_head.{i}", small.hidden_size, small.vocab_size, bias=False)
            for i in range(GROUPS - 1)
        )
        self.to_predictor: nn.Module = nn.Identity()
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

    def embed_code(self, codes: Tensor, group: int) -> Tensor:
        return self.code_table(codes + self.offsets[group])

    def embed_frames(self, codes: Tensor) -> Tensor:
        """Sum the embeddings of [..., 16] codes to [..., width]. A negative code adds nothing."""
        rows = self.code_table(codes.clamp(min=0) + self.offsets)
        return torch.where(codes[..., None] < 0, 0, rows).sum(-2)
