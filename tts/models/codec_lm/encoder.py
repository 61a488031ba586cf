"""The codec's encoder, which turns a clip into codes for cloning."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import MimiEncoderConfig
from transformers.initialization import no_init_weights
from transformers.models.mimi.modeling_mimi import MimiEncoderModel, MimiSplitResidualVectorQuantizer

from tts.models.checkpoint import Checkpoint
from tts.models.codec_lm.constants import FRAME_SAMPLES, GROUPS


class CodeEncoder(nn.Module):
    def __init__(self, sizes: dict[str, Any], file: Checkpoint) -> None:
        super().__init__()
        given = {name: value for name, value in sizes.items() if name in MimiEncoderConfig.__dataclass_fields__}
        config = MimiEncoderConfig(**given)
        with no_init_weights():
            self.mimi: Any = MimiEncoderModel(config)
            self.quantizer = MimiSplitResidualVectorQuantizer(config)
        file.fill(self.mimi.encoder_seanet, "encoder.encoder")
        for part in ("encoder_transformer", "downsample"):
            file.fill(getattr(self.mimi, part), f"encoder.{part}")
        file.fill(self.quantizer, "encoder.quantizer")

    def forward(self, clip: Tensor) -> Tensor:
        """Encode [samples] to [frames, 16] codes."""
        # Mimi's own `forward` initializes CUDA even for CPU tensors, which would break ZeroGPU.
        transformer, x = self.mimi.encoder_transformer, self.mimi.encoder_seanet(clip[None, None]).transpose(1, 2)
        angles = transformer.rotary_emb(x, torch.arange(x.shape[1], device=x.device)[None])
        # Mimi's configuration names a window of 10 s, which qwen-tts does not apply.
        mask = x.new_full((1, 1, x.shape[1], x.shape[1]), -torch.inf).triu(1)
        for layer in transformer.layers:
            x = layer(x, attention_mask=mask, position_embeddings=angles)
        codes = self.quantizer.encode(self.mimi.downsample(x.transpose(1, 2)), GROUPS)
        return codes[:, 0, : -(-len(clip) // FRAME_SAMPLES)].T
