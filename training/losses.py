"""Defines the training losses of the encoder and of the decoder."""

import torch
import torch.nn.functional as F
from torch import Tensor

from training.batches import Example
from tts.models.mini.config import FRAMES_PER_STEP, WINDOW, state_count
from tts.models.mini.network import LOOKAHEAD, MiniNetwork, with_lookahead

FEEDBACK_NOISE = 0.3


def encoder_losses(network: MiniNetwork, batch: Example) -> Tensor:
    """Return the L1 losses of the encoder's predicted latents and of its log durations, with shape [2]."""
    sketch = network.encoder(batch.phonemes, batch.voice)[1][:, :-1]
    valid = torch.arange(sketch.shape[1]) < state_count((batch.phonemes > 0).sum(1, keepdim=True))
    errors = (sketch - batch.sketch)[valid].abs()
    return torch.stack([errors[:, :-1].mean(), errors[:, -1].mean()])


def decoder_losses(network: MiniNetwork, batch: Example) -> Tensor:
    """Return the L1 loss of the decoder's latents and the cross-entropy of its timing, with shape [2]."""
    target = _gather(batch.sketch.float(), batch.cursor)[..., :-1].flatten(2)
    latents, timing = predict(network, batch)
    valid = torch.arange(target.shape[1]) < batch.steps[:, None]
    return torch.stack(
        [F.l1_loss(latents[valid], target[valid]), F.cross_entropy(timing[valid], batch.timing[:, 1:][valid])]
    )


def predict(network: MiniNetwork, batch: Example, previous: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return the latents and timing logits of all steps in one pass, with the attention mask of inference.

    At inference, each step's input is the previous step's latents, which are close to the encoder's prediction. That
    prediction is therefore the default for `previous`. Teacher forcing would leak the residual that the step should
    learn to predict.
    """
    rows, text_length = batch.phonemes.shape
    steps = torch.arange(batch.cursor.shape[1])
    with torch.no_grad():
        text, sketch = network.encoder(batch.phonemes, batch.voice)
    sketch = _gather(sketch, with_lookahead(batch.cursor))
    if previous is None:
        previous = F.pad(sketch[:, :-1, :FRAMES_PER_STEP, :-1].flatten(2), (0, 0, 1, 0))
        if network.training:
            previous = previous + FEEDBACK_NOISE * torch.randn_like(previous) * torch.rand(rows, 1, 1)
    audio = network.embed_steps(previous, batch.voice, sketch, batch.timing[:, :-1], batch.stay)

    present = batch.phonemes > 0
    positions = torch.cat([torch.arange(text_length).expand(rows, -1), present.sum(1, keepdim=True) + steps], 1)
    column = torch.arange(positions.shape[1])
    age = column[:, None] - column
    visible = (age >= 0) & ((column < text_length) | (age < WINDOW))
    mask = visible & F.pad(present, (0, len(steps)), value=True)[:, None, None]
    hidden = network.decoder(torch.cat([text, audio], 1), positions, mask)[:, text_length:]
    return network.read_steps(hidden, sketch)


def _gather(sketch: Tensor, states: Tensor) -> Tensor:
    """Gather [B, positions, 21] at indices [B, T, K] into [B, T, K, 21]. Indices past the text give zeros."""
    return F.pad(sketch, (0, 0, 0, LOOKAHEAD + 1))[torch.arange(len(sketch))[:, None, None], states]
