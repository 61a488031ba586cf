"""Gives the encoder's sketches the variety of the teacher's.

What the encoder cannot predict it averages, which draws every latent towards the usual one for its phoneme, and
flattens the intonation. So each component's departures from the usual are scaled up to the size of the teacher's.
"""

from collections.abc import Sequence

import torch

from training.batches import Example
from tts.models.mini.encoder import TextEncoder, kinds_of_place

CONTRAST_SAMPLE_LINES = 100  # that the encoder reads


@torch.no_grad()
def restore_contrast(encoder: TextEncoder, examples: Sequence[Example]) -> None:
    """`examples` are of one voice."""
    voice = examples[0].voice[None]
    kinds = [kinds_of_place(example.phonemes[None])[0, :-1] for example in examples]
    every_kind, teachers = torch.cat(kinds), torch.cat([example.sketch[:, :-1] for example in examples]).float()
    usual = torch.zeros_like(encoder.usual[0]).index_add_(0, every_kind, teachers)
    usual /= torch.bincount(every_kind, minlength=len(usual)).clamp(min=1)[:, None]

    encoder.contrast[voice] = 1
    ours = torch.cat(
        [encoder(example.phonemes[None], voice)[1][0, :-1, :-1] for example in examples[:CONTRAST_SAMPLE_LINES]]
    )
    ratio = (teachers - usual[every_kind]).std(0) / (ours - usual[torch.cat(kinds[:CONTRAST_SAMPLE_LINES])]).std(0)
    encoder.usual[voice], encoder.contrast[voice] = usual, ratio
