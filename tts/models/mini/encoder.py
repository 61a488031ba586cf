"""Reads a segment's phonemes in both directions, and sketches how each will sound and how long it will last."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.models.mini import config
from tts.models.mini.config import LATENT_SIZE, PLACES_PER_PHONEME, SKETCH_SIZE, WIDTH
from tts.models.mini.piper_voices import PIPER_VOICES

DILATIONS = (1, 1, 2, 1, 4, 1)
INNER = 384
FAR = 24  # phonemes from an end of the text, beyond which all distances are alike


class Block(nn.Module):
    """A convolution of three taps, and a second layer."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation, self.up, self.down = dilation, nn.Linear(3 * WIDTH, INNER), nn.Linear(INNER, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(x, (0, 0, self.dilation, self.dilation))
        return self.down(F.gelu(self.up(torch.cat([padded[:, : x.shape[1]], x, padded[:, 2 * self.dilation :]], 2))))


def kinds_of_place(phonemes: Tensor) -> Tensor:
    """[B, N] ids -> [B, 2 * N]: a number for each symbol, and another for the way from it to the next."""
    halves = torch.arange(PLACES_PER_PHONEME, device=phonemes.device)
    return (PLACES_PER_PHONEME * phonemes[..., None] + halves).flatten(1)


class TextEncoder(nn.Module):
    usual: Tensor
    contrast: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.symbols = nn.Embedding(len(PIPER_VOICES) * config.SYMBOLS, WIDTH)
        self.from_start, self.to_end = nn.Embedding(FAR + 1, WIDTH), nn.Embedding(FAR + 1, WIDTH)
        self.blocks = nn.ModuleList(map(Block, DILATIONS))
        self.whole = nn.Linear(WIDTH, WIDTH)
        self.sketch = nn.Linear(WIDTH, PLACES_PER_PHONEME * SKETCH_SIZE)
        for table in (self.symbols, self.from_start, self.to_end):
            nn.init.normal_(table.weight, std=0.5 if table is self.symbols else 0.05)
        # By voice: the mean latent of each kind of place, and a gain on departures from it. Set after training.
        kinds = PLACES_PER_PHONEME * config.SYMBOLS
        self.register_buffer("usual", torch.zeros(len(PIPER_VOICES), kinds, LATENT_SIZE))
        self.register_buffer("contrast", torch.ones(len(PIPER_VOICES), LATENT_SIZE))

    def forward(self, phonemes: Tensor, voice: Tensor) -> tuple[Tensor, Tensor]:
        """[B, N] ids, padded with zeros, and [B] voices -> the text, [B, N, WIDTH], and its sketch, [B, 2 * N, 21].

        For each place, the sketch has a latent and the logarithm of a length in frames. Past the text it is zero.
        """
        present = phonemes > 0
        count, index = present.sum(1, keepdim=True), torch.arange(phonemes.shape[1], device=phonemes.device)
        x = self.symbols(phonemes + config.SYMBOLS * voice[:, None])
        x = x + self.from_start(index.clamp(max=FAR)) + self.to_end((count - 1 - index).clamp(0, FAR))

        def normed(x: Tensor) -> Tensor:
            return F.layer_norm(x, (WIDTH,)) * present[..., None]

        for number, block in enumerate(self.blocks):
            if number == len(DILATIONS) // 2:  # a question mark, say, bears on every word
                x = x + self.whole(normed(x).sum(1) / count)[:, None]
            x = x + block(normed(x))
        text = normed(x)
        sketch = self.sketch(text).view(len(text), -1, SKETCH_SIZE)
        usual = self.usual[voice[:, None], kinds_of_place(phonemes)]
        sketch = torch.cat([usual + self.contrast[voice, None] * (sketch[..., :-1] - usual), sketch[..., -1:]], 2)
        places = torch.arange(sketch.shape[1], device=sketch.device)
        return text, sketch * (places < config.places_of(count))[..., None]
