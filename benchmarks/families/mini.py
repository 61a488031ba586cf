"""Our own network, which is in the package, with random vocoders in place of Piper's, which are on the hub."""

from pathlib import Path
from typing import Any

import torch

from tts.models.mini.config import PRIOR_SIZE
from tts.models.mini.flow import COUPLINGS, GATES, HALF
from tts.models.mini.model import MiniModel
from tts.models.mini.piper_voices import PIPER_VOICES
from tts.models.mini.vocoder import BRANCHES, Vocoder
from tts.models.mini.weights import MiniWeights
from tts.models.segments import Model

STRIDES, TAPS = (8, 8, 4), (3, 5, 7)


class RandomMini(MiniModel):
    def __init__(self, width: int) -> None:
        self._width = width

    def load_network(self, int8: bool = False) -> Any:
        random = torch.Generator().manual_seed(0)
        return MiniWeights([_vocoder(self._width, random) for _ in PIPER_VOICES])


def random_model(folder: Path, tiny: bool) -> Model:
    return RandomMini(16 if tiny else 256)


def _vocoder(width: int, random: torch.Generator) -> Vocoder:
    weights = {}

    def draw(name: str, outputs: int, *shape: int) -> None:
        weight = torch.randn(shape, generator=random)
        weights[f"{name}.weight"] = weight / (2 * weight.numel() / outputs) ** 0.5
        weights[f"{name}.bias"] = torch.randn(outputs, generator=random) / 20

    hidden = min(width, PRIOR_SIZE)
    for name in (f"flows.{number}" for number in COUPLINGS):
        draw(f"{name}.pre", hidden, hidden, HALF, 1)
        draw(f"{name}.post", HALF, HALF, hidden, 1)
        for gate in range(GATES):
            outputs = hidden if gate == GATES - 1 else 2 * hidden
            draw(f"{name}.enc.in_layers.{gate}", 2 * hidden, 2 * hidden, hidden, 5)
            draw(f"{name}.enc.res_skip_layers.{gate}", outputs, outputs, hidden, 1)
    draw("conv_pre", width, width, PRIOR_SIZE, 7)
    for stage, stride in enumerate(STRIDES):
        width //= 2
        draw(f"ups.{stage}", width, 2 * width, width, 2 * stride)
        for branch, taps in enumerate(TAPS):
            for index in range(2):
                draw(f"resblocks.{stage * BRANCHES + branch}.convs.{index}", width, width, width, taps)
    draw("conv_post", 1, 1, width, 7)
    return Vocoder(weights)
