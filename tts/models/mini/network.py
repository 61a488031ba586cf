"""The mini model's weights: a text encoder, and a small Llama decoder over `[phonemes][audio steps...]`."""

import torch
from torch import Tensor, nn

from tts.layers.transformer import Llama
from tts.models.mini import config
from tts.models.mini.config import FRAMES_PER_STEP, LATENT_SIZE, PIPER_VOICES, SKETCH_SIZE, WIDTH
from tts.models.mini.encoder import TextEncoder

LOOKAHEAD = FRAMES_PER_STEP  # The alignment states that the cursor can reach in the next step.
DURATION_THRESHOLDS = FRAMES_PER_STEP + 1


class MiniNetwork(nn.Module):
    """Each decode step refines the sketch's latents for its frames, and predicts the next step's timing token."""

    latent_basis: Tensor
    latent_mean: Tensor
    prior_spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = TextEncoder()
        self.decoder = Llama(config.LAYERS, WIDTH, config.HEADS, config.FEED_FORWARD)
        voices = len(PIPER_VOICES)
        self.voice = nn.Embedding(voices, WIDTH)
        inputs = (
            FRAMES_PER_STEP * LATENT_SIZE
            + (FRAMES_PER_STEP + LOOKAHEAD) * SKETCH_SIZE
            + (1 + LOOKAHEAD) * DURATION_THRESHOLDS
        )
        self.step_in = nn.Linear(inputs, WIDTH)
        self.timing_in = nn.Embedding(config.TIMING_TOKENS, WIDTH)
        self.stay_in = nn.Embedding(config.MAX_STAY, WIDTH)
        self.latents_out = nn.Linear(WIDTH, FRAMES_PER_STEP * LATENT_SIZE)
        self.timing_out = nn.Linear(WIDTH, config.TIMING_TOKENS)
        for layer in (self.voice, self.timing_in, self.stay_in, self.latents_out):
            nn.init.zeros_(layer.weight)
        self.register_buffer("latent_basis", torch.zeros(voices, LATENT_SIZE, config.PRIOR_SIZE))
        self.register_buffer("latent_mean", torch.zeros(voices, config.PRIOR_SIZE))
        self.register_buffer("prior_spread", torch.zeros(voices, config.PRIOR_SIZE))

    def embed_steps(self, previous: Tensor, voice: Tensor, sketch: Tensor, timing: Tensor, stay: Tensor) -> Tensor:
        """Return the decoder's input for T audio steps, [B, T, WIDTH].

        Args:
            previous: [B, T, 4 * 20], the latents of the step before.
            voice: [B], the voice's index.
            sketch: [B, T, 8, 21], the sketch at the states that `with_lookahead` gives.
            timing: [B, T], the timing token.
            stay: [B, T], the frames spent in the last frame's state before that frame.
        """
        lengths = sketch[:, :, FRAMES_PER_STEP - 1 :, -1].exp()
        frames_left = torch.cat([lengths[..., :1] - stay[..., None] - 1, lengths[..., 1:]], 2)
        # Soft flags for whether each state has more than 0, 1, ... frames left. They make timing quicker to learn.
        remaining = 4 * torch.tanh(
            2 * (frames_left[..., None] - torch.arange(DURATION_THRESHOLDS, device=frames_left.device))
        )
        steps = self.step_in(torch.cat([previous, sketch.flatten(2), remaining.flatten(2)], 2))
        stays = self.stay_in(stay.clamp(max=config.MAX_STAY - 1))
        return steps + self.voice(voice)[:, None] + self.timing_in(timing) + stays

    def read_steps(self, hidden: Tensor, sketch: Tensor) -> tuple[Tensor, Tensor]:
        """Return the steps' latents, [B, T, 4 * 20], and the logits of the next timing tokens, [B, T, 16]."""
        return sketch[:, :, :FRAMES_PER_STEP, :-1].flatten(2) + self.latents_out(hidden), self.timing_out(hidden)

    def priors(self, frames: Tensor, voice: int) -> Tensor:
        """Map a latent and its noise, [..., 20 + 192], to Piper's prior, [..., 192]."""
        means = frames[..., :LATENT_SIZE] @ self.latent_basis[voice] + self.latent_mean[voice]
        return means + frames[..., LATENT_SIZE:] * self.prior_spread[voice]


def with_lookahead(states: Tensor) -> Tensor:
    """Extend each frame's alignment state, [..., 4], with the states that follow the last, to [..., 8]."""
    return torch.cat([states, states[..., -1:] + torch.arange(1, LOOKAHEAD + 1, device=states.device)], -1)
