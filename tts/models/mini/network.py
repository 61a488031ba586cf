"""The mini model's weights: a text encoder, and a small Llama decoder over `[phonemes][audio steps...]`."""

import torch
from torch import Tensor, nn

from tts.layers.llama import Llama
from tts.models.mini import config
from tts.models.mini.config import FRAMES_PER_STEP, LATENT_SIZE, SKETCH_SIZE, WIDTH
from tts.models.mini.encoder import TextEncoder
from tts.models.mini.piper_voices import PIPER_VOICES

AHEAD = FRAMES_PER_STEP  # places that the cursor can reach in the next step
MARKS = FRAMES_PER_STEP + 1


class MiniNetwork(nn.Module):
    """Each audio step corrects the sketch's latents for its frames, and says how the cursor moves in the next step."""

    latent_basis: Tensor
    latent_mean: Tensor
    prior_spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = TextEncoder()
        self.decoder = Llama(config.LAYERS, WIDTH, config.HEADS, config.FEED_FORWARD)
        voices = len(PIPER_VOICES)
        self.voice = nn.Embedding(voices, WIDTH)
        inputs = FRAMES_PER_STEP * LATENT_SIZE + (FRAMES_PER_STEP + AHEAD) * SKETCH_SIZE + (1 + AHEAD) * MARKS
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
        """The decoder's input for T audio steps, [B, T, WIDTH].

        previous: [B, T, 4 * 20] the latents of the step before
        sketch: [B, T, 8, 21] at `cursor_and_ahead(...)`
        timing, stay: [B, T] the timing token, and the frames spent on the last frame's place before that frame
        """
        lengths = sketch[:, :, FRAMES_PER_STEP - 1 :, -1].exp()
        left = torch.cat([lengths[..., :1] - stay[..., None] - 1, lengths[..., 1:]], 2)
        # Whether each place has more than 0, 1, ... frames to go. From the bare lengths, timing is slow to learn.
        marks = 4 * torch.tanh(2 * (left[..., None] - torch.arange(MARKS, device=left.device)))
        steps = self.step_in(torch.cat([previous, sketch.flatten(2), marks.flatten(2)], 2))
        stays = self.stay_in(stay.clamp(max=config.MAX_STAY - 1))
        return steps + self.voice(voice)[:, None] + self.timing_in(timing) + stays

    def read_steps(self, hidden: Tensor, sketch: Tensor) -> tuple[Tensor, Tensor]:
        """The steps' latents, [B, T, 4 * 20], and the logits of the timing that follows each, [B, T, 16]."""
        return sketch[:, :, :FRAMES_PER_STEP, :-1].flatten(2) + self.latents_out(hidden), self.timing_out(hidden)

    def priors(self, frames: Tensor, voice: int) -> Tensor:
        """[..., 20 + 192] a latent and noise -> [..., 192] Piper's prior."""
        means = frames[..., :LATENT_SIZE] @ self.latent_basis[voice] + self.latent_mean[voice]
        return means + frames[..., LATENT_SIZE:] * self.prior_spread[voice]


def cursor_and_ahead(cursor: Tensor) -> Tensor:
    """[..., 4] the place of each frame -> [..., 8], with the places that follow."""
    return torch.cat([cursor, cursor[..., -1:] + torch.arange(1, AHEAD + 1, device=cursor.device)], -1)
