"""Turns the teacher's recorded outputs into padded training batches."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts.models.mini.config import FRAMES_PER_STEP, state_count

PHONEMES_PER_BATCH = 3600


class Example(NamedTuple):
    """One line with N phonemes and T steps. A batch has the same fields with a leading axis."""

    voice: Tensor  # []
    steps: Tensor  # [] T
    phonemes: Tensor  # [N]
    sketch: Tensor  # [2 * N - 1, 21] the teacher's latents and log duration for each phoneme and pad
    cursor: Tensor  # [T, 4] the position in the sketch of each frame
    stay: Tensor  # [T] the frames already spent at the step's last position
    timing: Tensor  # [T + 1] each step's input, and the target of the step before


def make_example(voice: int, phonemes: Tensor, sketch: Tensor) -> Example:
    """Expand the teacher's durations into the cursor positions and timing tokens of each decoder step."""
    durations = sketch[:, -1].float().exp().ceil().long()
    durations[0].clamp_(min=FRAMES_PER_STEP)  # No earlier step can advance the cursor for the first step.
    starts = torch.cat([torch.zeros(1, dtype=torch.long), durations.cumsum(0)])
    steps = -(-int(starts[-1]) // FRAMES_PER_STEP)
    frames = torch.arange((steps + 1) * FRAMES_PER_STEP)
    # After the text ends, this is one past the last position.
    cursor = torch.searchsorted(starts, frames, right=True) - 1
    moved = cursor.diff(prepend=cursor[:1]).view(-1, FRAMES_PER_STEP)
    return Example(
        voice=torch.tensor(voice),
        steps=torch.tensor(steps),
        phonemes=phonemes,
        sketch=sketch,
        cursor=cursor.view(-1, FRAMES_PER_STEP)[:-1],
        stay=(frames - starts[cursor]).view(-1, FRAMES_PER_STEP)[:-1, -1],
        timing=(moved << torch.arange(FRAMES_PER_STEP)).sum(1),
    )


def load_examples(recording: Path, voice: int) -> list[Example]:
    with np.load(recording) as data:
        phonemes = torch.from_numpy(data["phonemes"]).long().split(data["lengths"].tolist())
        sketches = torch.from_numpy(data["sketches"]).split(state_count(data["lengths"]).tolist())
    return [make_example(voice, *line) for line in zip(phonemes, sketches, strict=True)]


def collate(examples: Sequence[Example]) -> Example:
    fields = zip(*examples, strict=True)
    return Example(*(pad_sequence(list(f), batch_first=True) if f[0].ndim else torch.stack(f) for f in fields))


def shuffled_groups(examples: Sequence[Example], epoch: int) -> list[list[Example]]:
    """Return batches in random order. Each has lines of similar length, which minimises padding."""
    rng = random.Random(epoch)
    groups: list[list[Example]] = [[]]
    for example in sorted(examples, key=lambda e: len(e.phonemes) + 4 * rng.random()):
        if len(groups[-1]) * len(example.phonemes) >= PHONEMES_PER_BATCH:
            groups.append([])
        groups[-1].append(example)
    rng.shuffle(groups)
    return groups
