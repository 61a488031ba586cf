"""The two transformers that work within one patch: the encoder that embeds it, and the DiT that generates it."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.models.checkpoint import Checkpoint
from tts.models.common.config import Layers
from tts.models.common.transformer import Transformer
from tts.models.voxcpm.config import Config, LmConfig
from tts.models.voxcpm.constants import LATENT_CHANNELS, PATCH_LATENTS

SOLVER_STEPS = 10  # The first is skipped, so the DiT runs nine times.
GUIDANCE_SCALE = 2.0


def load_stack(sizes: Layers, lm: LmConfig, file: Checkpoint, prefix: str, first_layer: int = 0) -> Transformer:
    """Load Llama layers with LongRoPE's short factors, which apply at every length that we use."""
    stack = Transformer(sizes, file, prefix, head_norms=False, first_layer=first_layer)
    stack.rotary_emb.inv_freq.div_(torch.tensor(lm.rope_scaling.short_factor))
    return stack


def _run_bidirectional(stack: Transformer, x: Tensor) -> Tensor:
    angles = stack.rotary_emb(x, torch.arange(x.shape[1], device=x.device)[None])
    for layer in stack.layers:
        x = layer(x, position_embeddings=angles, is_causal=False)
    return stack.norm(x)


class PatchEncoder(nn.Module):
    summary_token: Tensor  # Its output stands for the whole patch.

    def __init__(self, config: Config, file: Checkpoint) -> None:
        super().__init__()
        lm, width = config.lm_config, config.encoder_config.hidden_dim
        self.register_buffer("summary_token", file.floats("feat_encoder.special_token", 1, 1, 1, width)[0])
        self.from_latents = file.stored_linear("feat_encoder.in_proj", LATENT_CHANNELS, width)
        self.stack = load_stack(config.encoder_config.layers(lm), lm, file, "feat_encoder.encoder")
        self.to_lm = file.stored_linear("enc_to_lm_proj", width, lm.hidden_size)

    def forward(self, patches: Tensor) -> Tensor:
        """Map [n, 4, 64] to [n, LM width]."""
        x = torch.cat([self.summary_token.expand(patches.shape[0], -1, -1), self.from_latents(patches)], 1)
        return self.to_lm(_run_bidirectional(self.stack, x)[:, 0])


class PatchGenerator(nn.Module):
    """Flow matching with Euler's method, a sway schedule, and CFG-Zero* guidance."""

    time_embeddings: Tensor  # [steps, width]

    def __init__(self, config: Config, file: Checkpoint) -> None:
        super().__init__()
        lm, width, name = config.lm_config, config.dit_config.hidden_dim, "feat_decoder.estimator"
        self.from_base = file.stored_linear("lm_to_dit_proj", lm.hidden_size, width)
        self.from_residual = file.stored_linear("res_to_dit_proj", lm.hidden_size, width)
        self.from_previous = file.stored_linear(f"{name}.cond_proj", LATENT_CHANNELS, width)
        self.from_latents = file.stored_linear(f"{name}.in_proj", LATENT_CHANNELS, width)
        self.stack = load_stack(config.dit_config.layers(lm), lm, file, f"{name}.decoder")
        self.to_velocity = file.stored_linear(f"{name}.out_proj", width, LATENT_CHANNELS)

        # These are computed once, in float32. In bfloat16 the sinusoids would be quite different.
        uniform = torch.linspace(1, 0, SOLVER_STEPS + 1)
        times = (uniform + (torch.cos(math.pi / 2 * uniform) - 1 + uniform))[1:]
        self._step_sizes = [float(now - then) for now, then in pairwise(times)]
        embeddings = _embed_times(file, f"{name}.time_mlp", times[:-1], width)
        offset = _embed_times(file, f"{name}.delta_time_mlp", torch.zeros(1), width)
        self.register_buffer("time_embeddings", embeddings + offset)

    def forward(self, noise: Tensor, previous: Tensor, base: Tensor, residual: Tensor) -> Tensor:
        """Return the next patch. `noise` and `previous` are [n, 4, 64], and the two LMs' outputs are [n, LM width]."""
        condition = torch.stack([self.from_base(base), self.from_residual(residual)], 1)
        # Each row runs twice, and its second copy has no condition. These are [n, 2, positions, width].
        conditions = torch.stack([condition, torch.zeros_like(condition)], 1)
        context, x = self.from_previous(previous), noise
        for index, step_size in enumerate(self._step_sizes):
            time = self.time_embeddings[index].expand(x.shape[0], 1, -1)
            shared = torch.cat([time, context, self.from_latents(x)], 1)[:, None].expand(-1, 2, -1, -1)
            hidden = _run_bidirectional(self.stack, torch.cat([conditions, shared], 2).flatten(0, 1))
            x = x - step_size * _guided(*self.to_velocity(hidden[:, -PATCH_LATENTS:]).unflatten(0, (-1, 2)).unbind(1))
        return x


def _guided(conditional: Tensor, unconditional: Tensor) -> Tensor:
    """Apply classifier-free guidance, after scaling the unconditional velocity to best fit the conditional one."""
    product = (conditional * unconditional).sum((1, 2), keepdim=True)
    baseline = unconditional * (product / (unconditional.square().sum((1, 2), keepdim=True) + 1e-8))
    return baseline + GUIDANCE_SCALE * (conditional - baseline)


def _embed_times(file: Checkpoint, name: str, times: Tensor, width: int) -> Tensor:
    first, second = (file.stored_linear(f"{name}.linear_{index}", width, width) for index in (1, 2))
    frequencies = torch.exp(torch.arange(width // 2) * -(math.log(10_000) / (width // 2 - 1)))
    angles = (1000 * times[:, None] * frequencies).to(first.raw_weight.device)
    return second(F.silu(first(torch.cat([angles.sin(), angles.cos()], 1))))
