"""VoxCPM2's decode step: the patch encoder, both LMs, nine passes of the DiT, and the VAE's decoder."""

import math

import numpy as np
import torch
from torch import Tensor

from tts.cache import AttentionMetadata
from tts.layers.attention import run_layers
from tts.models.common.causal_stack import Histories
from tts.models.common.runner import paged_cache
from tts.models.step import Arrays, DecodeStep, Output, device_of
from tts.models.voxcpm.constants import PATCH_SAMPLES, PATCH_SHAPE
from tts.models.voxcpm.network import VoxCpmNetwork
from tts.models.voxcpm.prompt import AUDIO_START, MAX_BODY, MAX_PREFIX

# Columns of the step's output, after the samples.
NEW_PATCH = slice(PATCH_SAMPLES, PATCH_SAMPLES + math.prod(PATCH_SHAPE))
STOP_MARGIN = NEW_PATCH.stop  # Positive if the speech ends with this patch.
LEVELS = slice(STOP_MARGIN + 1, None)


class VoxCpmStep(DecodeStep):
    network: VoxCpmNetwork
    audio_start: Tensor
    unused_weights = ("network.token_table.", "network.vae_encoder.")
    fed_back = slice(NEW_PATCH.start, STOP_MARGIN + 1)
    logits = LEVELS

    def __init__(self, network: VoxCpmNetwork, rows: int) -> None:
        super().__init__()
        self.network, device = network, device_of(network)
        layers, heads = len(network.base_lm.layers) + len(network.residual_lm.layers), network.base_lm.heads
        self.cache = paged_cache(layers, heads, device, rows, prefix=MAX_PREFIX, body=MAX_BODY)
        self.vae = Histories(network.vae_decoder, rows, device)
        audio_start = network.token_table(torch.tensor([AUDIO_START], device=device))
        self.register_buffer("audio_start", audio_start, persistent=False)

    def forward(self, forced: Tensor, noise: Tensor, previous: Tensor, is_patch: Tensor, *attention: Tensor) -> Tensor:
        """Return [n, 7680 + 256 + 1 + levels]: the samples, the new patch, the stop margin and the unrounded levels.

        Args:
            forced: From `not_forced`, or another run's output without its samples. Its levels are then rounded and its
                patch is decoded in place of this run's (teacher forcing). Otherwise the rounding would amplify a tiny
                difference between two runs.
            noise: [n, 4, 64]
            previous: [n, 4, 64], the last patch.
            is_patch: [n]. If False, the input is the token `AUDIO_START`, and `previous` is zero.
            *attention: The `AttentionMetadata` of both LMs.
        """
        network, metadata, is_patch = self.network, AttentionMetadata(*attention), is_patch[:, None, None]
        forced_patch, _, forced_levels = forced.split([math.prod(PATCH_SHAPE), 1, self._levels], 1)
        x = torch.where(is_patch, network.patch_encoder(previous)[:, None], self.audio_start)
        hidden, levels = network.run_base_lm(x, self.cache, metadata)
        hidden, fused = network.fuse(x, hidden, _unless_forced(levels, forced_levels[:, None]), is_patch)
        residual = network.residual_lm.norm(run_layers(network.residual_lm, fused, self.cache, metadata))
        patch = network.generator(noise, previous, hidden[:, 0], residual[:, 0])
        go_on, stop = network.stop_head(hidden[:, 0]).split(1, 1)
        samples = self.decode_latents(_unless_forced(patch, forced_patch.unflatten(1, PATCH_SHAPE)), metadata.rows)
        return torch.cat([samples, patch.flatten(1), stop - go_on, levels[:, 0]], 1)

    def decode_latents(self, latents: Tensor, rows: Tensor) -> Tensor:
        """Map the next [n, T, 64] latents of `rows` to [n, T * 1920] samples."""
        return self.vae.run(self.network.vae_decoder, latents, rows)[..., 0]

    def not_forced(self, rows: int) -> Output:
        return np.full((rows, math.prod(PATCH_SHAPE) + 1 + self._levels), np.nan, np.float32)

    def idle_inputs(self, rows: int) -> Arrays:
        noise, previous = np.zeros((2, rows, *PATCH_SHAPE), np.float32)
        return self.not_forced(rows), noise.copy(), previous.copy(), np.zeros(rows, bool), *self.cache.place_idle(rows)

    def force_tokens(self, inputs: Arrays, output: Output) -> Arrays:
        return output[:, PATCH_SAMPLES:], *inputs[1:]

    @property
    def _levels(self) -> int:
        return self.network.config.scalar_quantization_latent_dim


def _unless_forced(own: Tensor, forced: Tensor) -> Tensor:
    return torch.where(forced.isnan(), own, forced)
