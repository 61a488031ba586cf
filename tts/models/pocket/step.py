"""Pocket's step: the backbone and the head, which give each row the latent of 80 ms of audio."""

import numpy as np
import torch
from torch import Tensor

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.models.pocket.config import LATENT_SIZE, MAX_VOICE_POSITIONS, WINDOW
from tts.models.pocket.mimi import MimiState
from tts.models.pocket.network import PocketNetwork
from tts.models.step import Arrays, DecodeStep, device_of

PAGE_SIZE = 32
PAGES_PER_ROW = 7  # what a usual sentence needs; the longest needs ten, and a voice its own


class PocketStep(DecodeStep):
    network: PocketNetwork
    unused_weights: tuple[str, ...] = ("network.encoder.", "network.mimi.", "network.latent_")
    any_rows = True
    fed_back = slice(LATENT_SIZE + 1)

    def __init__(self, network: PocketNetwork, rows: int) -> None:
        super().__init__()
        a = network.architecture
        self.network = network
        self.cache = StaticShiftKVCache(
            a.layers, WINDOW - MAX_VOICE_POSITIONS, rows, a.heads, a.head_size, device_of(network),
            prefix=MAX_VOICE_POSITIONS, slide=False,
            page_size=PAGE_SIZE, pages=rows * PAGES_PER_ROW + WINDOW // PAGE_SIZE,
        )  # fmt: skip

    def forward(self, previous: Tensor, noise: Tensor, *where: Tensor) -> Tensor:
        """previous, noise: [n, 32]; then a placement. Returns [n, 32 + 1]: the latent and the end-of-speech logit."""
        network, backbone = self.network, self.network.backbone
        x = backbone.embed_latent(previous[:, None])
        hidden = backbone.norm(run_layers(backbone, x, self.cache, AttentionMetadata(*where)))[:, 0]
        return torch.cat([network.head(noise, hidden), network.end_head(hidden)], 1)

    def idle_inputs(self, rows: int) -> Arrays:
        return *(np.zeros((rows, LATENT_SIZE), np.float32) for _ in range(2)), *self.cache.place_idle(rows)


class VocodingStep(PocketStep):
    """For a GPU, where a call costs more than a frame's work: the vocoder is in the same graph."""

    unused_weights = ("network.encoder.",)

    def __init__(self, network: PocketNetwork, rows: int, mimi: MimiState) -> None:
        super().__init__(network, rows)
        self.mimi = mimi

    def forward(self, previous: Tensor, noise: Tensor, *where: Tensor) -> Tensor:
        """The vocoder's placement follows the backbone's, and the samples follow the logit."""
        half = len(where) // 2
        made = super().forward(previous, noise, *where[:half])
        return torch.cat(
            [made, self.network.vocode(made[:, None, :-1], self.mimi, AttentionMetadata(*where[half:]))], 1
        )

    def idle_inputs(self, rows: int) -> Arrays:
        return *super().idle_inputs(rows), *self.mimi.cache.place_idle(rows, self.mimi.ticks)
