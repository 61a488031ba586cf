"""Pocket's weights: the backbone, the head that samples a latent, and Mimi's encoder and decoder."""

from collections.abc import Mapping
from typing import Any, Self

import torch.nn.functional as F
from torch import Tensor, nn

from tts.cache import AttentionMetadata
from tts.layers.network import Network
from tts.layers.stored import StoredLinear
from tts.models.checkpoint import Checkpoint
from tts.models.pocket.config import LATENT_SIZE, Architecture
from tts.models.pocket.encoder import MimiEncoder
from tts.models.pocket.head import FlowHead, after_bottleneck
from tts.models.pocket.mimi import MimiState, read_decoder
from tts.models.pocket.transformer import Shape, Transformer


class PocketNetwork(Network):
    architecture: Architecture
    latent_mean: Tensor
    latent_std: Tensor
    voice_bos: Tensor | None

    def __init__(self, a: Architecture, tensors: Mapping[str, Tensor], source: str, int8: bool) -> None:
        super().__init__()
        self.architecture, file = a, Checkpoint(tensors, source)
        shape = Shape(a.width, a.heads, a.key_heads, a.head_size, a.feed_forward)
        self.backbone: Any = Transformer(file, "flow_lm.transformer", a.layers, shape, a.rope_base, scaled=False)
        tokens = file.stored("flow_lm.conditioner.embed.weight", a.vocabulary + 1, a.token_rank or a.width)
        if a.token_rank:
            tokens = F.linear(tokens.float(), file.floats("flow_lm.conditioner.proj.weight", a.width, a.token_rank))
        self.backbone.embed_tokens = nn.Embedding.from_pretrained(tokens.float())
        self.backbone.embed_latent = file.stored_linear("flow_lm.input_linear", LATENT_SIZE, a.width, bias=False)
        self.backbone.embed_voice = StoredLinear(
            file.stored("flow_lm.speaker_proj_weight", a.width, a.voice_latent_size)
        )
        self.backbone.norm = file.norm("flow_lm.out_norm", a.width)
        bottleneck = file.floats("flow_lm.z_proj.weight", a.bottleneck, a.width) if a.bottleneck else None
        self.head = FlowHead(file, a, bottleneck)
        self.end_head = StoredLinear(*after_bottleneck(file, "flow_lm.out_eos", 1, a.width, bottleneck))
        self.first_latent = file.floats("flow_lm.bos_emb", LATENT_SIZE).numpy()
        self.register_buffer("latent_mean", file.floats("flow_lm.emb_mean", LATENT_SIZE))
        self.register_buffer("latent_std", file.floats("flow_lm.emb_std", LATENT_SIZE))
        bos = file.floats("flow_lm.bos_before_voice", 1, 1, a.width) if a.voice_bos else None
        self.register_buffer("voice_bos", bos)
        to_frame = file.stored("mimi.quantizer.output_proj.weight", a.decoder.width, LATENT_SIZE, 1)
        self.latent_proj = StoredLinear(to_frame[..., 0])
        self.mimi, self.encoder = read_decoder(file, a.decoder), MimiEncoder(file, a.encoder, a.voice_latent_size)
        file.check_all_taken()
        self.eval().requires_grad_(False)

        # Kyutai's open file keeps the encoder's tensors, but zeroed. It would load, and clone noise.
        self.can_clone = bool(self.encoder.first.weight.any())
        self.voice_mark = None  # the first value of every voice that these weights made
        if bos is not None:
            layer = self.backbone.layers[0]
            to_values = layer.attention_in.weight[2 * a.heads * a.head_size :].float()
            self.voice_mark = F.linear(layer.attention_norm(bos), to_values).flatten().numpy()
        # Not Mimi's convolutions, whose error would be heard.
        rounded = self.backbone.layers, self.head.modulation, self.head.blocks, self.mimi.transformer
        for linear in _stored_linears(*rounded) if int8 else ():
            linear.quantize_to_int8()

    def float(self) -> Self:
        for linear in _stored_linears(self):
            linear.widen()
        return super().float()

    def vocode(self, latents: Tensor, state: MimiState, metadata: AttentionMetadata[Tensor]) -> Tensor:
        """[n, frames, 32] -> [n, frames * 1920], once the backlog has caught up."""
        frames = self.latent_proj(latents * self.latent_std + self.latent_mean)
        return state.decode(self.mimi, frames, metadata, self.work_queue)

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.backbone.layers, self.mimi]

    def bfloat16_parts(self, fast: bool) -> list[nn.Module]:
        return self.quantizable_modules if fast else []


def _stored_linears(*parts: nn.Module) -> list[StoredLinear]:
    return [layer for part in parts for layer in part.modules() if isinstance(layer, StoredLinear)]
