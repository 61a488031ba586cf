"""Mini with its bundled acoustic model, and random vocoders in place of Piper's, which would need a download."""

from pathlib import Path
from typing import Any

import torch

from tts.models.base import Model
from tts.models.mini.config import PIPER_VOICES, PRIOR_SIZE
from tts.models.mini.model import MiniModel
from tts.models.mini.weights import MiniWeights
from tts.models.vits.flow import COUPLINGS, GATES
from tts.models.vits.vocoder import BRANCHES, Vocoder
from tts.models.vits.weights import VocoderWeights

STRIDES, KERNEL_SIZES = (8, 8, 4), (3, 5, 7)
DILATIONS = ((1, 2), (2, 6), (3, 12))
HALF = PRIOR_SIZE // 2


class RandomMini(MiniModel):
    def __init__(self, width: int) -> None:
        self._width = width

    def load_network(self, int8: bool = False) -> Any:
        generator = torch.Generator().manual_seed(0)
        return MiniWeights([_vocoder(self._width, generator) for _ in PIPER_VOICES])

    def weights_version(self) -> None:
        return None


def random_model(folder: Path, tiny: bool) -> Model:
    return RandomMini(16 if tiny else 256)


def _vocoder(width: int, generator: torch.Generator) -> Vocoder:
    weights, dilations = {}, {}

    def add_layer(name: str, outputs: int, *shape: int) -> None:
        weight = torch.randn(shape, generator=generator)
        weights[f"{name}.weight"] = weight / (2 * weight.numel() / outputs) ** 0.5
        weights[f"{name}.bias"] = torch.randn(outputs, generator=generator) / 20

    hidden = min(width, PRIOR_SIZE)
    for name in COUPLINGS:
        add_layer(f"{name}.pre", hidden, hidden, HALF, 1)
        add_layer(f"{name}.post", HALF, HALF, hidden, 1)
        for gate in range(GATES):
            outputs = hidden if gate == GATES - 1 else 2 * hidden
            add_layer(f"{name}.enc.in_layers.{gate}", 2 * hidden, 2 * hidden, hidden, 5)
            add_layer(f"{name}.enc.res_skip_layers.{gate}", outputs, outputs, hidden, 1)
    add_layer("dec.conv_pre", width, width, PRIOR_SIZE, 7)
    for stage, stride in enumerate(STRIDES):
        width //= 2
        add_layer(f"dec.ups.{stage}", width, 2 * width, width, 2 * stride)
        for branch, kernel_size in enumerate(KERNEL_SIZES):
            for index, dilation in enumerate(DILATIONS[branch]):
                name = f"dec.resblocks.{stage * BRANCHES + branch}.convs.{index}"
                add_layer(name, width, width, width, kernel_size)
                dilations[name] = dilation
    add_layer("dec.conv_post", 1, 1, width, 7)
    return Vocoder(VocoderWeights(weights, dilations))
