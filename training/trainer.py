"""Trains the encoder and then the decoder. Each stage resumes from its checkpoint."""

import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from training.batches import Example, collate, load_examples, shuffled_groups
from training.losses import decoder_losses, encoder_losses
from training.muon import Muon
from tts.files import atomic_write
from tts.models.mini.encoder import TextEncoder, state_types
from tts.models.mini.network import MiniNetwork

MUON_LR, ADAMW_LR = 3e-3, 3e-3
SECOND_LOSS_WEIGHT = 0.3
WARM_UP_STEPS = 30
DECAY_FRACTION = 0.7
CHECKPOINT_STEPS = 100
VALIDATION_LINES = 100  # Per voice.

CONTRAST_LINES = 100  # The encoder's variance is measured on this many lines.


@dataclass(frozen=True)
class Stage:
    name: str
    losses: Callable[[MiniNetwork, Example], Tensor]
    steps: int


STAGES = Stage("encoder", encoder_losses, 2800), Stage("decoder", decoder_losses, 350)


class Trainer:
    def __init__(self, recordings: Sequence[Path]) -> None:
        torch.manual_seed(0)
        self.network = MiniNetwork()
        self.examples: list[Example] = []
        self.validation: list[Example] = []
        for voice, recording in enumerate(recordings):
            examples = load_examples(recording, voice)
            random.Random(0).shuffle(examples)
            self.validation += examples[:VALIDATION_LINES]
            self.examples += examples[VALIDATION_LINES:]
            with np.load(recording) as data:
                self.network.latent_basis[voice] = torch.from_numpy(data["basis"])
                self.network.latent_mean[voice] = torch.from_numpy(data["mean"])
                self.network.prior_spread[voice] = torch.from_numpy(data["spread"])

    def train(self, stage: Stage, checkpoint: Path) -> None:
        """Run the remaining steps of a stage. Only the weights that its losses depend on are updated."""
        optimizers, done = self._optimizers(), 0
        if checkpoint.exists():
            state = torch.load(checkpoint, weights_only=True)
            self.network.load_state_dict(state["network"])
            for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
                optimizer.load_state_dict(saved)
            done = state["step"]

        started = time.process_time()
        for step, group in enumerate(itertools.islice(self._groups(), done, stage.steps), done + 1):
            torch.manual_seed(step)  # A resumed run then matches an uninterrupted one.
            first, second = stage.losses(self.network.train(), collate(group))
            (first + SECOND_LOSS_WEIGHT * second).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            lr_factor = min(1, step / WARM_UP_STEPS, (1 - step / stage.steps) / DECAY_FRACTION + 0.01)
            for optimizer, rate in zip(optimizers, (MUON_LR, ADAMW_LR), strict=True):
                optimizer.param_groups[0]["lr"] = rate * lr_factor
                optimizer.step()
                optimizer.zero_grad()
            if step % CHECKPOINT_STEPS == 0 or step == stage.steps:
                states = [optimizer.state_dict() for optimizer in optimizers]
                with atomic_write(checkpoint) as file:
                    torch.save({"network": self.network.state_dict(), "optimizers": states, "step": step}, file)
                minutes, losses = (time.process_time() - started) / 60, self.validate(stage).numpy().round(4)
                print(f"{stage.name}, step {step}, {minutes:.1f} min: held-out losses {losses}", flush=True)

    @torch.no_grad()
    def validate(self, stage: Stage) -> Tensor:
        """Return the stage's losses on the held-out lines, weighted by the number of phonemes."""
        groups = shuffled_groups(self.validation, 0)
        losses = torch.stack([stage.losses(self.network.eval(), collate(group)) for group in groups])
        sizes = torch.tensor([sum(len(example.phonemes) for example in group) for group in groups])
        return sizes / sizes.sum() @ losses

    def export(self, path: Path) -> None:
        """Save the network as a safetensors file, with its parameters in bfloat16."""
        weights = self.network.state_dict()
        weights |= {name: weight.detach().bfloat16() for name, weight in self.network.named_parameters()}
        with atomic_write(path) as file:
            file.write(save(weights))

    def _optimizers(self) -> tuple[torch.optim.Optimizer, ...]:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for name, weight in self.network.named_parameters():
            hidden = weight.ndim == 2 and name.startswith(("decoder.layers", "encoder.blocks", "step_in"))
            (matrices if hidden else others).append(weight)
        return Muon(matrices, MUON_LR), torch.optim.AdamW(others, ADAMW_LR, betas=(0.9, 0.98), weight_decay=0)

    def _groups(self) -> Iterator[list[Example]]:
        for epoch in itertools.count():
            yield from shuffled_groups(self.examples, epoch)


@torch.no_grad()
def restore_contrast(encoder: TextEncoder, examples: Sequence[Example]) -> None:
    """Rescale the encoder's predictions so that they vary as much as the teacher's. `examples` are of one voice.

    Regression pulls each latent towards the mean for its phoneme, which flattens the intonation. So each component's
    deviation from that mean is scaled up to the teacher's standard deviation.
    """
    voice = examples[0].voice[None]
    kinds = [state_types(example.phonemes[None])[0, :-1] for example in examples]
    every_kind, teachers = torch.cat(kinds), torch.cat([example.sketch[:, :-1] for example in examples]).float()
    usual = torch.zeros_like(encoder.usual[0]).index_add_(0, every_kind, teachers)
    usual /= torch.bincount(every_kind, minlength=len(usual)).clamp(min=1)[:, None]

    encoder.contrast[voice] = 1
    ours = torch.cat([encoder(example.phonemes[None], voice)[1][0, :-1, :-1] for example in examples[:CONTRAST_LINES]])
    ratio = (teachers - usual[every_kind]).std(0) / (ours - usual[torch.cat(kinds[:CONTRAST_LINES])]).std(0)
    encoder.usual[voice], encoder.contrast[voice] = usual, ratio
