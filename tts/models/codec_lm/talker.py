"""The weights of the language model. A family's subclass loads them from its own tensor names."""

import torch
from torch import Tensor, nn

from tts.layers.weight_only import WeightOnlyEmbedding
from tts.models.common.transformer import Transformer


class Talker(nn.Module):
    backbone: Transformer
    head: nn.Module  # Gives the logits of a frame's first code, and of the end of speech.
    to_predictor: nn.Module  # Maps the backbone's width to the predictor's.
    predictor: Transformer
    predictor_heads: nn.ModuleList  # One for each of the other fifteen codes.
    code_table: WeightOnlyEmbedding
    offsets: Tensor  # The first row of each code group in `code_table`.

    def embed_code(self, codes: Tensor, group: int) -> Tensor:
        return self.code_table(codes + self.offsets[group])

    def embed_frames(self, codes: Tensor) -> Tensor:
        """Sum the embeddings of [..., 16] codes to [..., width]. A negative code adds nothing."""
        rows = self.code_table(codes.clamp(min=0) + self.offsets)
        return torch.where(codes[..., None] < 0, 0, rows).sum(-2)
