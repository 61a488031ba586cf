"""Turns the teacher's recordings into padded training batches."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts.models.mini.config import FRAMES_PER_STEP

POSITIONS_PER_BATCH = 2400


class Example(NamedTuple):
    """One line with N phonemes and T steps. A batch has the same fields with a leading axis."""

    voice: Tensor  # []
    steps: Tensor  # [] T
    phonemes: Tensor  # [N]
    latents: Tensor  # [T, 4 * 20]
    cursor: Tensor  # [T, 4]
    stay: Tensor  # [T]
    timing: Tensor  # [T + 1] each step's input, and the target of the step before


def make_example(voice: int, phonemes: Tensor, durations: Tensor, latents: Tensor) -> Example:
    steps = -(-len(latents) // FRAMES_PER_STEP)
    frames = torch.arange((steps + 1) * FRAMES_PER_STEP)
    starts = torch.cat([torch.zeros(1, dtype=torch.long), durations.cumsum(0)])
    cursor = torch.searchsorted(starts, frames, right=True) - 1  # N once the text is over
    moved = cursor.diff(prepend=cursor[:1]).view(-1, FRAMES_PER_STEP)
    filled = latents[frames[:-FRAMES_PER_STEP].clamp(max=len(latents) - 1)]
    return Example(
        voice=torch.tensor(voice),
        steps=torch.tensor(steps),
        phonemes=phonemes,
        latents=filled.view(steps, -1),
        cursor=cursor.view(-1, FRAMES_PER_STEP)[:-1],
        stay=(frames - starts[cursor]).view(-1, FRAMES_PER_STEP)[:-1, -1],
        timing=(moved << torch.arange(FRAMES_PER_STEP)).sum(1),
    )


def load_examples(recording: Path, voice: int) -> list[Example]:
    with np.load(recording) as data:
        lengths = data["lengths"].tolist()
        phonemes = torch.from_numpy(data["phonemes"]).long().split(lengths)
        durations = torch.from_numpy(data["durations"]).long().split(lengths)
        latents = torch.from_numpy(data["latents"]).split([int(frames.sum()) for frames in durations])
    return [make_example(voice, *line) for line in zip(phonemes, durations, latents, strict=True)]


def collate(examples: Sequence[Example]) -> Example:
    fields = zip(*examples, strict=True)
    return Example(*(pad_sequence(list(f), batch_first=True) if f[0].ndim else torch.stack(f) for f in fields))


def shuffled_groups(examples: Sequence[Example], epoch: int) -> list[list[Example]]:
    """Lines of like length together, so that little of a batch is padding."""
    rng = random.Random(epoch)
    ordered = sorted(examples, key=lambda e: (len(e.latents) // 8, len(e.phonemes) + 4 * rng.random()))
    groups: list[list[Example]] = [[]]
    for example in ordered:
        length = len(example.phonemes) + len(example.latents)
        fits = len(groups[-1]) * length < POSITIONS_PER_BATCH
        if groups[-1] and not (fits and len(example.phonemes) + 8 >= len(groups[-1][-1].phonemes)):
            groups.append([])
        groups[-1].append(example)
    rng.shuffle(groups)
    return groups
