"""What each half of the network is asked to learn."""

import torch
import torch.nn.functional as F
from torch import Tensor

from training.batches import Example
from tts.models.mini.config import FRAMES_PER_STEP, WINDOW, places_of
from tts.models.mini.network import AHEAD, MiniNetwork, cursor_and_ahead

FEEDBACK_NOISE = 0.3


def encoder_losses(network: MiniNetwork, batch: Example) -> Tensor:
    """[L1 of the sketch's latents, L1 of its log lengths]."""
    sketch = network.encoder(batch.phonemes, batch.voice)[1][:, :-1]
    real = torch.arange(sketch.shape[1]) < places_of((batch.phonemes > 0).sum(1, keepdim=True))
    errors = (sketch - batch.sketch)[real].abs()
    return torch.stack([errors[:, :-1].mean(), errors[:, -1].mean()])


def decoder_losses(network: MiniNetwork, batch: Example) -> Tensor:
    """[L1 of the steps' latents, cross-entropy of the timing]."""
    target = _at(batch.sketch.float(), batch.cursor)[..., :-1].flatten(2)
    latents, timing = predict(network, batch)
    real = torch.arange(target.shape[1]) < batch.steps[:, None]
    return torch.stack(
        [F.l1_loss(latents[real], target[real]), F.cross_entropy(timing[real], batch.timing[:, 1:][real])]
    )


def predict(network: MiniNetwork, batch: Example, previous: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Latents and timing logits for every step, under the mask that the cache gives at run time.

    At run time a step hears the latents of the one before, which are close to the sketch's. So those stand in for
    `previous`. The teacher's would give away the very errors that the step should find.
    """
    rows, text_length = batch.phonemes.shape
    steps = torch.arange(batch.cursor.shape[1])
    with torch.no_grad():
        text, sketch = network.encoder(batch.phonemes, batch.voice)
    sketch = _at(sketch, cursor_and_ahead(batch.cursor))
    if previous is None:
        previous = F.pad(sketch[:, :-1, :FRAMES_PER_STEP, :-1].flatten(2), (0, 0, 1, 0))
        if network.training:
            previous = previous + FEEDBACK_NOISE * torch.randn_like(previous) * torch.rand(rows, 1, 1)
    audio = network.embed_steps(previous, batch.voice, sketch, batch.timing[:, :-1], batch.stay)

    present = batch.phonemes > 0
    positions = torch.cat([torch.arange(text_length).expand(rows, -1), present.sum(1, keepdim=True) + steps], 1)
    column = torch.arange(positions.shape[1])
    age = column[:, None] - column
    in_reach = (age >= 0) & ((column < text_length) | (age < WINDOW))
    mask = in_reach & F.pad(present, (0, len(steps)), value=True)[:, None, None]
    hidden = network.decoder(torch.cat([text, audio], 1), positions, mask)[:, text_length:]
    return network.read_steps(hidden, sketch)


def _at(sketch: Tensor, places: Tensor) -> Tensor:
    """[B, places, 21] at [B, T, K] -> [B, T, K, 21], which is zero past the text."""
    return F.pad(sketch, (0, 0, 0, AHEAD + 1))[torch.arange(len(sketch))[:, None, None], places]
