"""The text encoder. It reads a segment's phonemes in both directions, and estimates each one's sound and duration."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.models.mini import config
from tts.models.mini.config import LATENT_SIZE, PIPER_VOICES, SKETCH_SIZE, STATES_PER_PHONEME, WIDTH

DILATIONS = (1, 1, 2, 1, 4, 1)
INNER = 384
MAX_DISTANCE = 24  # In phonemes. Larger distances from an end of the text share one embedding.


class Block(nn.Module):
    """A dilated convolution with kernel size 3, followed by a GELU and a projection."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation, self.up, self.down = dilation, nn.Linear(3 * WIDTH, INNER), nn.Linear(INNER, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, self.dilation, self.dilation))
        return self.down(F.gelu(self.up(torch.cat([padded[:, : x.shape[1]], x, padded[:, 2 * self.dilation :]], 2))))


def state_types(phonemes: Tensor) -> Tensor:
    """Map [B, N] phoneme ids to [B, 2 * N] state types: one for each symbol, and one for its transition."""
    halves = torch.arange(STATES_PER_PHONEME, device=phonemes.device)
    return (STATES_PER_PHONEME * phonemes[..., None] + halves).flatten(1)


class TextEncoder(nn.Module):
    usual: Tensor
    contrast: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.symbols = nn.Embedding(len(PIPER_VOICES) * config.SYMBOLS, WIDTH)
        self.from_start, self.to_end = nn.Embedding(MAX_DISTANCE + 1, WIDTH), nn.Embedding(MAX_DISTANCE + 1, WIDTH)
        self.blocks = nn.ModuleList(map(Block, DILATIONS))
        self.whole = nn.Linear(WIDTH, WIDTH)
        self.sketch = nn.Linear(WIDTH, STATES_PER_PHONEME * SKETCH_SIZE)
        for table in (self.symbols, self.from_start, self.to_end):
            nn.init.normal_(table.weight, std=0.5 if table is self.symbols else 0.05)
        # By voice: each state type's mean latent, and a gain on deviations from it. They are set after training.
        type_count = STATES_PER_PHONEME * config.SYMBOLS
        self.register_buffer("usual", torch.zeros(len(PIPER_VOICES), type_count, LATENT_SIZE))
        self.register_buffer("contrast", torch.ones(len(PIPER_VOICES), LATENT_SIZE))

    def forward(self, phonemes: Tensor, voice: Tensor) -> tuple[Tensor, Tensor]:
        """Encode [B, N] zero-padded phoneme ids for [B] voices.

        Returns the encoded text, [B, N, WIDTH], and the sketch, [B, 2 * N, 21]. For each alignment state, the sketch
        has a latent and a log duration in frames. It is zero past the end of the text.
        """
        present = phonemes > 0
        count, index = present.sum(1, keepdim=True), torch.arange(phonemes.shape[1], device=phonemes.device)
        x = self.symbols(phonemes + config.SYMBOLS * voice[:, None])
        x = x + self.from_start(index.clamp(max=MAX_DISTANCE)) + self.to_end((count - 1 - index).clamp(0, MAX_DISTANCE))

        def normed(x: Tensor) -> Tensor:
            return F.layer_norm(x, (WIDTH,)) * present[..., None]

        for number, block in enumerate(self.blocks):
            if number == len(DILATIONS) // 2:  # Add global context: a question mark, for example, affects every word.
                x = x + self.whole(normed(x).sum(1) / count)[:, None]
            x = x + block(normed(x))
        text = normed(x)
        sketch = self.sketch(text).view(len(text), -1, SKETCH_SIZE)
        usual = self.usual[voice[:, None], state_types(phonemes)]
        sketch = torch.cat([usual + self.contrast[voice, None] * (sketch[..., :-1] - usual), sketch[..., -1:]], 2)
        states = torch.arange(sketch.shape[1], device=sketch.device)
        return text, sketch * (states < config.state_count(count))[..., None]
