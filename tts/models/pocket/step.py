"""Pocket's decode step: the backbone and the flow head, which give each row the latent for 80 ms of audio."""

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
PAGES_PER_ROW = 7  # Enough for a typical sentence. The longest needs ten, and each voice needs its own.


class PocketStep(DecodeStep):
    network: PocketNetwork
    unused_weights: tuple[str, ...] = ("network.encoder.", "network.mimi.", "network.latent_")
    fed_back = slice(LATENT_SIZE + 1)

    def __init__(self, network: PocketNetwork, rows: int) -> None:
        super().__init__()
        sizes = network.architecture
        self.network = network
        self.cache = StaticShiftKVCache(
            sizes.layers, WINDOW - MAX_VOICE_POSITIONS, rows, sizes.heads, sizes.head_size, device_of(network),
            prefix=MAX_VOICE_POSITIONS, slide=False,
            page_size=PAGE_SIZE, pages=rows * PAGES_PER_ROW + WINDOW // PAGE_SIZE,
        )  # fmt: skip

    def forward(self, previous: Tensor, noise: Tensor, *attention: Tensor) -> Tensor:
        """Return [n, 32 + 1]: the latent and the end-of-speech logit.

        `previous` is the last latent and `noise` the head's noise, both [n, 32]. `attention` has the fields of
        `AttentionMetadata`.
        """
        network, backbone = self.network, self.network.backbone
        x = backbone.embed_latent(previous[:, None])
        hidden = backbone.norm(run_layers(backbone, x, self.cache, AttentionMetadata(*attention)))[:, 0]
        return torch.cat([network.head(noise, hidden), network.end_head(hidden)], 1)

    def idle_inputs(self, rows: int) -> Arrays:
        return *(np.zeros((rows, LATENT_SIZE), np.float32) for _ in range(2)), *self.cache.place_idle(rows)


class VocodingStep(PocketStep):
    """The GPU's step. It includes the vocoder, because a separate call would cost more than a frame's work."""

    unused_weights = ("network.encoder.",)

    def __init__(self, network: PocketNetwork, rows: int, mimi: MimiState) -> None:
        super().__init__(network, rows)
        self.mimi = mimi

    def forward(self, previous: Tensor, noise: Tensor, *attention: Tensor) -> Tensor:
        """Take the vocoder's attention metadata after the backbone's, and append the samples to the output."""
        half = len(attention) // 2
        outputs = super().forward(previous, noise, *attention[:half])
        return torch.cat(
            [outputs, self.network.vocode(outputs[:, None, :-1], self.mimi, AttentionMetadata(*attention[half:]))], 1
        )

    def idle_inputs(self, rows: int) -> Arrays:
        return *super().idle_inputs(rows), *self.mimi.cache.place_idle(rows, self.mimi.ticks)
