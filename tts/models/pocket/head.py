"""The flow head. It turns noise into a latent in one step, conditioned on the backbone's output."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.weight_only import WeightOnlyLinear
from tts.models.checkpoint import Checkpoint
from tts.models.pocket.config import LATENT_SIZE, Architecture

NAME = "flow_lm.flow_net"
FREQUENCIES = 128
EPS = 1e-6


class FlowHead(nn.Module):
    def __init__(self, file: Checkpoint, sizes: Architecture, bottleneck: Tensor | None) -> None:
        super().__init__()
        width, blocks = sizes.head_width, [f"{NAME}.res_blocks.{index}" for index in range(sizes.head_layers)]
        self.adds_noise = sizes.head_type != "drifting"
        weight, bias = after_bottleneck(file, f"{NAME}.cond_embed", width, sizes.width, bottleneck)
        if sizes.head_type == "lsd":  # The step is always from time 0 to 1, so the embeddings are constant.
            bias = bias + (_embed_time(file, 0, width) + _embed_time(file, 1, width)) / 2
        self.condition = WeightOnlyLinear(weight, bias)
        # One GEMM gives each block's shift, scale and gate, and then the output's shift and scale.
        parts = [file.weight_and_bias(f"{block}.adaLN_modulation.1", 3 * width, width) for block in blocks]
        parts.append(file.weight_and_bias(f"{NAME}.final_layer.adaLN_modulation.1", 2 * width, width))
        self.modulation = WeightOnlyLinear(
            torch.cat([weight for weight, _ in parts]), torch.cat([bias for _, bias in parts])
        )
        self.input = WeightOnlyLinear(*file.weight_and_bias(f"{NAME}.input_proj", width, LATENT_SIZE))
        self.norms = nn.ModuleList(file.norm(f"{block}.in_ln", width, EPS) for block in blocks)
        self.blocks: Any = nn.ModuleList(_mlp(file, f"{block}.mlp", width, width) for block in blocks)
        self.output = WeightOnlyLinear(*file.weight_and_bias(f"{NAME}.final_layer.linear", LATENT_SIZE, width))

    def forward(self, noise: Tensor, hidden: Tensor) -> Tensor:
        x = self.input(noise)
        controls = iter(self.modulation(F.silu(self.condition(hidden))).split(x.shape[1], 1))

        def modulate(normed: Tensor) -> Tensor:
            return torch.addcmul(next(controls), normed, 1 + next(controls))

        for norm, block in zip(self.norms, self.blocks, strict=True):
            x = torch.addcmul(x, block(modulate(norm(x))), next(controls))
        latent = self.output(modulate(F.layer_norm(x, x.shape[1:], eps=EPS)))
        return noise + latent if self.adds_noise else latent


def after_bottleneck(
    file: Checkpoint, name: str, outputs: int, width: int, bottleneck: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of a layer on the backbone's output, with any bottleneck projection folded in."""
    weight, bias = file.weight_and_bias(name, outputs, width if bottleneck is None else len(bottleneck))
    return weight if bottleneck is None else weight.float() @ bottleneck, bias


def _mlp(file: Checkpoint, name: str, inputs: int, width: int) -> nn.Module:
    first, second = file.weight_and_bias(f"{name}.0", width, inputs), file.weight_and_bias(f"{name}.2", width, width)
    return nn.Sequential(WeightOnlyLinear(*first), nn.SiLU(), WeightOnlyLinear(*second))


def _embed_time(file: Checkpoint, time: int, width: int) -> Tensor:
    name = f"{NAME}.time_embed.{time}"
    angles = time * file.floats(f"{name}.freqs", FREQUENCIES)
    x = _mlp(file, f"{name}.mlp", 2 * FREQUENCIES, width).float()(torch.cat([angles.cos(), angles.sin()]))
    return x * file.floats(f"{name}.mlp.3.alpha", width) * (x.var() + 1e-5).rsqrt()
