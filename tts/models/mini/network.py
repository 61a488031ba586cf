"""The mini model's weights: a small Llama decoder over `[phonemes][audio steps...]`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaModel

from tts.models.mini import config
from tts.models.mini.config import FRAMES_PER_STEP, LATENT_SIZE, WIDTH
from tts.models.mini.piper_voices import PIPER_VOICES

CONTEXT = 5  # phonemes that one convolution sees


class MiniNetwork(nn.Module):
    """Each audio step predicts its own latents, and how the cursor moves in the next step."""

    latent_basis: Tensor
    latent_mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.decoder = LlamaModel(
            LlamaConfig(
                vocab_size=config.SYMBOLS,
                hidden_size=WIDTH,
                intermediate_size=config.FEED_FORWARD,
                num_hidden_layers=config.LAYERS,
                num_attention_heads=config.HEADS,
                use_cache=False,
            )
        )
        nn.init.normal_(self.decoder.embed_tokens.weight)
        voices = len(PIPER_VOICES)
        self.voice = nn.Embedding(voices, WIDTH)
        self.context = nn.ModuleList(nn.Linear(CONTEXT * WIDTH, WIDTH) for _ in range(2))
        self.latents_in = nn.Linear(FRAMES_PER_STEP * LATENT_SIZE, WIDTH)
        self.cursor_in = nn.Linear((FRAMES_PER_STEP + 1) * WIDTH, WIDTH)
        self.timing_in = nn.Embedding(config.TIMING_TOKENS, WIDTH)
        self.stay_in = nn.Embedding(config.MAX_STAY, WIDTH)
        self.latents_out = nn.Linear(WIDTH, FRAMES_PER_STEP * LATENT_SIZE)
        self.timing_out = nn.Linear(WIDTH, config.TIMING_TOKENS)
        # Piper's latent = ours @ basis + mean
        self.register_buffer("latent_basis", torch.zeros(voices, LATENT_SIZE, config.PIPER_LATENT_SIZE))
        self.register_buffer("latent_mean", torch.zeros(voices, config.PIPER_LATENT_SIZE))

    def embed_text(self, phonemes: Tensor, voice: Tensor) -> Tensor:
        """[B, N] ids, padded with zeros, and [B] voices -> [B, N, WIDTH], zero at the padding."""
        present = (phonemes > 0)[..., None]
        text: Tensor = (self.decoder.embed_tokens(phonemes) + self.voice(voice)[:, None]) * present
        for conv in self.context:
            padded = F.pad(F.layer_norm(text, (WIDTH,)), (0, 0, CONTEXT // 2, CONTEXT // 2))
            text = (text + F.gelu(conv(padded.unfold(1, CONTEXT, 1).flatten(2)))) * present
        return text

    def embed_steps(
        self, previous: Tensor, voice: Tensor, under_cursor: Tensor, timing: Tensor, stay: Tensor
    ) -> Tensor:
        """The decoder's input for T audio steps, [B, T, WIDTH].

        previous: [B, T, 4 * 20] the latents of the step before
        under_cursor: [B, T, 5, WIDTH] the embedded text at `cursor_and_next(...)`
        timing, stay: [B, T] the timing token, and the frames spent on the last frame's phoneme
        """
        steps: Tensor = (
            self.latents_in(previous)
            + self.voice(voice)[:, None]
            + self.cursor_in(under_cursor.flatten(2))
            + self.timing_in(timing)
            + self.stay_in(stay.clamp(max=config.MAX_STAY - 1))
        )
        return steps


def cursor_and_next(cursor: Tensor) -> Tensor:
    """[..., 4] the phoneme of each frame -> [..., 5], with the phoneme that follows."""
    return torch.cat([cursor, cursor[..., -1:] + 1], -1)
