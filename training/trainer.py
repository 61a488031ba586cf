"""The training loop. It runs for a set time, and goes on from its checkpoint when started again."""

import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from training.batches import Example, collate, load_examples, shuffled_groups
from training.muon import Muon
from tts.models.mini.config import WINDOW
from tts.models.mini.network import MiniNetwork, cursor_and_next

MATRIX_RATE, OTHER_RATE = 2e-3, 3e-3
TIMING_WEIGHT = 0.2
WARM_UP_STEPS = 40
DECAY_SHARE = 0.6
CHECKPOINT_SECONDS = 120
VALIDATION_LINES = 100  # of each voice


def predict(network: MiniNetwork, batch: Example, previous: Tensor) -> tuple[Tensor, Tensor]:
    """Latents and timing logits for every step, under the mask that the cache gives at run time."""
    rows, text_length = batch.phonemes.shape
    steps = torch.arange(previous.shape[1])
    text = network.embed_text(batch.phonemes, batch.voice)
    under_cursor = F.pad(text, (0, 0, 0, 2))[torch.arange(rows)[:, None, None], cursor_and_next(batch.cursor)]
    audio = network.embed_steps(previous, batch.voice, under_cursor, batch.timing[:, :-1], batch.stay)

    present = batch.phonemes > 0
    positions = torch.cat([torch.arange(text_length).expand(rows, -1), present.sum(1, keepdim=True) + steps], 1)
    column = torch.arange(positions.shape[1])
    age = column[:, None] - column
    in_reach = (age >= 0) & ((column < text_length) | (age < WINDOW))
    mask = in_reach & F.pad(present, (0, len(steps)), value=True)[:, None, None]
    hidden = network.decoder(
        inputs_embeds=torch.cat([text, audio], 1), position_ids=positions, attention_mask=mask
    ).last_hidden_state[:, text_length:]
    return network.latents_out(hidden), network.timing_out(hidden)


def losses(network: MiniNetwork, batch: Example) -> Tensor:
    """[L1 of the latents, cross-entropy of the timing]."""
    target = batch.latents.float()
    previous = F.pad(target, (0, 0, 1, 0))[:, :-1]
    if network.training:  # at run time the model hears its own mistakes
        previous = previous + torch.randn_like(previous) * torch.rand(len(previous), 1, 1)
    latents, timing = predict(network, batch, previous)
    real = torch.arange(target.shape[1]) < batch.steps[:, None]
    return torch.stack(
        [F.l1_loss(latents[real], target[real]), F.cross_entropy(timing[real], batch.timing[:, 1:][real])]
    )


class Trainer:
    def __init__(self, recordings: Sequence[Path], checkpoint: Path) -> None:
        torch.manual_seed(0)
        self.network = MiniNetwork()
        self.examples: list[Example] = []
        self.validation: list[Example] = []
        for voice, recording in enumerate(recordings):
            examples = load_examples(recording, voice)
            self.validation += examples[:VALIDATION_LINES]
            self.examples += examples[VALIDATION_LINES:]
            with np.load(recording) as data:
                self.network.latent_basis[voice] = torch.from_numpy(data["basis"])
                self.network.latent_mean[voice] = torch.from_numpy(data["mean"])

        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in self.network.named_parameters():
            hidden = weight.ndim == 2 and name.startswith(("decoder.layers", "context", "cursor_in"))
            (matrices if hidden else others).append(weight)
        self.optimizers = (
            Muon(matrices, MATRIX_RATE),
            torch.optim.AdamW(others, OTHER_RATE, betas=(0.9, 0.98), weight_decay=0),
        )
        self.step, self.seconds, self.checkpoint = 0, 0.0, checkpoint
        if checkpoint.exists():
            self._resume()

    def train(self, seconds: float) -> None:
        """Train until `seconds` have been spent in all, earlier runs included."""
        saved_at = self.seconds
        for group in itertools.islice(self._groups(), self.step, None):
            if self.seconds >= seconds:
                break
            started = time.monotonic()
            self._update(collate(group), left=1 - self.seconds / seconds)
            self.seconds += time.monotonic() - started
            if self.seconds - saved_at > CHECKPOINT_SECONDS:
                saved_at = self.seconds
                self._save()
        self._save()

    def export(self, path: Path) -> None:
        weights = self.network.state_dict()
        weights |= {name: weight.detach().bfloat16() for name, weight in self.network.named_parameters()}
        partial = path.with_suffix(".partial")
        save_file(weights, partial, {"steps": str(self.step), "minutes": f"{self.seconds / 60:.0f}"})
        partial.replace(path)

    def _groups(self) -> Iterator[list[Example]]:
        for epoch in itertools.count():
            yield from shuffled_groups(self.examples, epoch)

    def _update(self, batch: Example, left: float) -> None:
        self.step += 1
        latents, timing = losses(self.network.train(), batch)
        (latents + TIMING_WEIGHT * timing).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        share = min(1, self.step / WARM_UP_STEPS, left / DECAY_SHARE + 0.01)
        for optimizer, rate in zip(self.optimizers, (MATRIX_RATE, OTHER_RATE), strict=True):
            optimizer.param_groups[0]["lr"] = rate * share
            optimizer.step()
            optimizer.zero_grad()

    @torch.no_grad()
    def _save(self) -> None:
        state = {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "step": self.step,
            "seconds": self.seconds,
        }
        partial = self.checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self.checkpoint)
        groups = shuffled_groups(self.validation, 0)
        total = sum(losses(self.network.eval(), collate(group)) * len(group) for group in groups)
        latents, timing = torch.as_tensor(total) / len(self.validation)
        print(f"{self.seconds / 60:.0f} min, step {self.step}: L1 {latents:.4f}, timing {timing:.4f}", flush=True)

    def _resume(self) -> None:
        state = torch.load(self.checkpoint, weights_only=True)
        self.network.load_state_dict(state["network"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.step, self.seconds = state["step"], state["seconds"]
