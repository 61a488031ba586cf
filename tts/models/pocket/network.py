"""Pocket's weights: the backbone, the head that samples a latent, and Mimi's encoder and decoder."""

from collections.abc import Mapping
from typing import Any, Self

import torch.nn.functional as F
from torch import Tensor, nn

from tts.cache import AttentionMetadata
from tts.layers.network import Network
from tts.layers.weight_only import WeightOnlyLinear, quantize_to_int8, weight_only_linears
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

    def __init__(self, sizes: Architecture, tensors: Mapping[str, Tensor], source: str, int8: bool) -> None:
        super().__init__()
        self.architecture, file = sizes, Checkpoint(tensors, source)
        shape = Shape(sizes.width, sizes.heads, sizes.key_heads, sizes.head_size, sizes.feed_forward)
        self.backbone: Any = Transformer(
            file, "flow_lm.transformer", sizes.layers, shape, sizes.rope_base, scaled=False
        )
        tokens = file.stored("flow_lm.conditioner.embed.weight", sizes.vocabulary + 1, sizes.token_rank or sizes.width)
        if sizes.token_rank:
            tokens = F.linear(
                tokens.float(), file.floats("flow_lm.conditioner.proj.weight", sizes.width, sizes.token_rank)
            )
        self.backbone.embed_tokens = nn.Embedding.from_pretrained(tokens.float())
        self.backbone.embed_latent = file.stored_linear("flow_lm.input_linear", LATENT_SIZE, sizes.width, bias=False)
        self.backbone.embed_voice = WeightOnlyLinear(
            file.stored("flow_lm.speaker_proj_weight", sizes.width, sizes.voice_latent_size)
        )
        self.backbone.norm = file.norm("flow_lm.out_norm", sizes.width)
        bottleneck = file.floats("flow_lm.z_proj.weight", sizes.bottleneck, sizes.width) if sizes.bottleneck else None
        self.head = FlowHead(file, sizes, bottleneck)
        self.end_head = WeightOnlyLinear(*after_bottleneck(file, "flow_lm.out_eos", 1, sizes.width, bottleneck))
        self.first_latent = file.floats("flow_lm.bos_emb", LATENT_SIZE).numpy()
        self.register_buffer("latent_mean", file.floats("flow_lm.emb_mean", LATENT_SIZE))
        self.register_buffer("latent_std", file.floats("flow_lm.emb_std", LATENT_SIZE))
        bos = file.floats("flow_lm.bos_before_voice", 1, 1, sizes.width) if sizes.voice_bos else None
        self.register_buffer("voice_bos", bos)
        to_frame = file.stored("mimi.quantizer.output_proj.weight", sizes.decoder.width, LATENT_SIZE, 1)
        self.latent_proj = WeightOnlyLinear(to_frame[..., 0])
        self.mimi = read_decoder(file, sizes.decoder)
        self.encoder = MimiEncoder(file, sizes.encoder, sizes.voice_latent_size)
        file.check_complete()
        self.eval().requires_grad_(False)

        # Kyutai's open file keeps the encoder's tensors, but zeroed. It would load, and clone noise.
        self.can_clone = bool(self.encoder.first.weight.any())
        self.bos_values = None  # The attention values at position 0, which identify a voice of these weights.
        if bos is not None:
            layer = self.backbone.layers[0]
            to_values = layer.attention_in.weight[2 * sizes.heads * sizes.head_size :].float()
            self.bos_values = F.linear(layer.attention_norm(bos), to_values).flatten().numpy()
        # Mimi's convolutions are not quantized, because their error would be audible.
        if int8:
            quantize_to_int8(self.backbone.layers, self.head.modulation, self.head.blocks, self.mimi.transformer)

    def float(self) -> Self:
        for linear in weight_only_linears(self):
            linear.dequantize()
        return super().float()

    def vocode(self, latents: Tensor, state: MimiState, metadata: AttentionMetadata[Tensor]) -> Tensor:
        """Decode [n, frames, 32] to [n, frames * 1920]. Synchronize the work queue before reading the result."""
        frames = self.latent_proj(latents * self.latent_std + self.latent_mean)
        return state.decode(self.mimi, frames, metadata, self.work_queue)

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.backbone.layers, self.mimi]

    def bfloat16_parts(self, fast: bool) -> list[nn.Module]:
        return self.quantizable_modules if fast else []
