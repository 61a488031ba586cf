"""All the weights of VoxCPM2. The large ones stay memory-mapped in their stored format."""

import torch
from torch import Tensor, nn

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.layers.network import Network
from tts.layers.weight_only import WeightOnlyEmbedding
from tts.models.checkpoint import Checkpoint
from tts.models.common.transformer import Transformer
from tts.models.voxcpm.config import Config
from tts.models.voxcpm.local import PatchEncoder, PatchGenerator, load_stack
from tts.models.voxcpm.vae import load_decoder, load_encoder


class VoxCpmNetwork(Network):
    def __init__(self, config: Config, file: Checkpoint, vae_file: Checkpoint) -> None:
        super().__init__()
        self.config = self.architecture = config
        lm, width, levels = config.lm_config, config.lm_config.hidden_size, config.scalar_quantization_latent_dim
        self.token_table = WeightOnlyEmbedding(file.stored("base_lm.embed_tokens.weight", lm.vocab_size, width))
        self.patch_encoder = PatchEncoder(config, file)
        self.base_lm = load_stack(lm.layers(), lm, file, "base_lm")
        self.to_levels = file.stored_linear("fsq_layer.in_proj", width, levels)
        self.from_levels = file.stored_linear("fsq_layer.out_proj", levels, width)
        self.fusion = file.stored_linear("fusion_concat_proj", 2 * width, width)
        # The residual LM's layers follow the base LM's in one cache. It has no RoPE, which equals frequencies of zero.
        sizes = lm.layers(num_hidden_layers=config.residual_lm_num_layers)
        self.residual_lm = load_stack(sizes, lm, file, "residual_lm", first_layer=lm.num_hidden_layers)
        self.residual_lm.rotary_emb.inv_freq.zero_()
        self.generator = PatchGenerator(config, file)
        self.stop_head = nn.Sequential(
            file.stored_linear("stop_proj", width, width), nn.SiLU(), file.stored_linear("stop_head", width, 2, False)
        )
        self.vae_decoder = load_decoder(config.audio_vae_config, vae_file)
        self.vae_encoder = load_encoder(config.audio_vae_config, vae_file)
        file.check_complete()
        vae_file.check_complete()
        self.eval().requires_grad_(False)

    def run_base_lm(
        self, x: Tensor, cache: StaticShiftKVCache, metadata: AttentionMetadata[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the output for [n, T, width], and its levels for finite scalar quantization (FSQ), not yet rounded."""
        hidden = self.base_lm.norm(run_layers(self.base_lm, x, cache, metadata))
        return hidden, self.config.scalar_quantization_scale * self.to_levels(hidden).tanh()

    def fuse(self, x: Tensor, hidden: Tensor, levels: Tensor, is_patch: Tensor) -> tuple[Tensor, Tensor]:
        """Return the base LM's final output, and the residual LM's input.

        Only at a patch is the output quantized, and only there does the residual LM also get the base LM's input `x`.
        """
        quantized = self.from_levels(levels.round() / self.config.scalar_quantization_scale)
        hidden = torch.where(is_patch, quantized, hidden)
        return hidden, self.fusion(torch.cat([hidden, torch.where(is_patch, x, 0)], 2))

    @property
    def stacks(self) -> list[Transformer]:
        return [self.base_lm, self.residual_lm, self.patch_encoder.stack, self.generator.stack]

    @property
    def cached_decoders(self) -> list[nn.Module]:
        return [self.base_lm, self.residual_lm]

    @property
    def gated_layers(self) -> list[nn.ModuleList]:
        return [self.base_lm.layers, self.residual_lm.layers]

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [stack.layers for stack in self.stacks]

    def bfloat16_parts(self, fast: bool) -> list[Transformer]:
        """They were trained and are stored in bfloat16. The solver and the VAE stay in float32."""
        return self.stacks
