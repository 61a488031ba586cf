"""Piper's flow and its HiFi-GAN decoder, run as a stream.

They are not causal: a sample depends on half a second either side. Each layer therefore keeps the inputs
that it has not finished with, and pads both ends with zeros just as a one-pass decode does.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from onnx import numpy_helper
from torch import Tensor, nn

from tts.layers.branches import Branches
from tts.layers.conv import Conv, Join, MonoConv
from tts.layers.gate import Gate
from tts.layers.network import Network, WorkQueue
from tts.models.mini import flow

STAGES = BRANCHES = 3
BRANCH_DILATIONS = ((1, 2), (2, 6), (3, 12))
REACH = flow.REACH + 11  # frames either side that a sample depends on
SLOPE, LAST_SLOPE = 0.1, 0.01


def read_vocoder_weights(piper_file: Path) -> dict[str, Tensor]:
    graph = onnx.load(piper_file).graph
    # The export left most of the flow's weights with no name. Their biases kept theirs.
    convs = (node.input for node in graph.node if node.op_type == "Conv" and node.name.startswith("/flow/"))
    names = {weight: bias.removesuffix("bias") + "weight" for _, weight, bias in convs}
    return {
        name.partition(".")[2]: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in graph.initializer
        if (name := names.get(tensor.name, tensor.name)).startswith(("flow.", "dec."))
    }


class Vocoder(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()

        def parts(name: str, after_sum: bool = False) -> tuple[Tensor, Tensor | None]:
            """HiFi-GAN averages a stage's branches. We sum them, and divide the next layer's weights instead."""
            return weights[f"{name}.weight"] / (BRANCHES if after_sum else 1), weights.get(f"{name}.bias")

        def branch(number: int) -> tuple[Conv, Conv]:
            inner, outer = (
                Conv(*parts(f"resblocks.{number}.convs.{index}"), dilation=dilation, slope=SLOPE, residual=True)
                for index, dilation in enumerate(BRANCH_DILATIONS[number % BRANCHES])
            )
            return inner, outer

        self.couplings: Any = nn.ModuleList(flow.Coupling(weights, number) for number in flow.COUPLINGS)
        self.first = Conv(*parts("conv_pre"))
        self.upsamplers: Any = nn.ModuleList(
            Conv.from_transposed(*parts(f"ups.{stage}", after_sum=stage > 0), SLOPE) for stage in range(STAGES)
        )
        self.stages: Any = nn.ModuleList(
            Branches(branch(stage * BRANCHES + index) for index in range(BRANCHES)) for stage in range(STAGES)
        )
        self.last = MonoConv(*parts("conv_post", after_sum=True), slope=LAST_SLOPE)
        self.join = Join()

    def forward(self, priors: Tensor, frames: Tensor) -> Tensor:
        """[n, F, 192] -> [n, F * 256] in one pass and with no state. Each row ends after its own `frames`, [n]."""

        def padded(x: Tensor, edge: int) -> Tensor:
            inside = torch.arange(x.shape[1], device=x.device) < frames[:, None] * (x.shape[1] // priors.shape[1])
            return F.pad(torch.where(inside[..., None], x, 0), (0, 0, edge, edge))

        def convolve(conv: Conv | Gate, x: Tensor) -> Tensor:
            return conv(padded(x, conv.reach // 2))

        x = priors
        for coupling in self.couplings:
            x = coupling.open(x)
            for gate in coupling.gates:
                x = convolve(gate, x)
            x = coupling.close(x)
        x = convolve(self.first, x)
        for upsampler, branches in zip(self.upsamplers, self.stages, strict=True):
            x = upsampler(padded(x, 1))[:, upsampler.stride // 2 : -upsampler.stride // 2]
            first, *others = (convolve(outer, convolve(inner, x)) for inner, outer in branches.pairs)
            x = sum(others, first)
        return torch.tanh(convolve(self.last, x))[..., 0]


class VocoderStream:
    """One utterance. However its frames are cut up, the samples are those of a one-pass decode."""

    def __init__(self) -> None:
        self._pasts: dict[str, tuple[Tensor, int]] = {}  # by layer: the inputs that it will need again, and how many
        self._made: Counter[str] = Counter()  # by layer: its outputs so far

    def push(self, vocoder: Vocoder, priors: Tensor, last: bool, work_queue: WorkQueue = Network.work_queue) -> Tensor:
        """[frames, 192] -> the samples that are now certain, or with `last` all that remain."""
        with work_queue.deferring():
            x = _Push(vocoder, last, self._pasts, self._made).through(priors[None])
        work_queue.synchronize()
        return torch.tanh(x).flatten()


@dataclass(frozen=True)
class _Push:
    """One call's way through the layers. The eager vocoder may give way to the tuned one between calls."""

    vocoder: Vocoder
    last: bool
    pasts: dict[str, tuple[Tensor, int]]
    made: Counter[str]

    def through(self, x: Tensor) -> Tensor:
        vocoder = self.vocoder
        for number, coupling in enumerate(vocoder.couplings):
            x = self._couple(f"coupling{number}", coupling, x)
        x = self._convolve("first", vocoder.first, x)
        for stage, (upsampler, branches) in enumerate(zip(vocoder.upsamplers, vocoder.stages, strict=True)):
            x = self._upsample(f"up{stage}", upsampler, x)
            x = self._sum_branches(f"stage{stage}", branches, x)
        return self._convolve("last", vocoder.last, x)

    def _extend(self, name: str, x: Tensor, reach: int) -> Tensor:
        edge = -(-reach // 2)
        past, held = self.pasts.get(name) or (x.new_zeros(reach, x.shape[2]), edge)
        x = self.vocoder.join(past, held, x, edge * self.last)
        self.pasts[name] = past, min(reach, x.shape[1])
        return x

    def _couple(self, name: str, coupling: flow.Coupling, x: Tensor) -> Tensor:
        x = coupling.open(x)
        for number, gate in enumerate(coupling.gates):
            x = self._extend(f"{name}.{number}", x, gate.reach)
            x = gate(x) if x.shape[1] > gate.reach else x[:, :0]
        return coupling.close(x)

    def _convolve(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        x = self._extend(name, x, conv.reach)
        return conv(x) if x.shape[1] > conv.reach else x.new_zeros(1, 0, conv.out_channels)

    def _upsample(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        y, trim = self._convolve(name, conv, x), conv.stride // 2  # the transposed convolution's padding
        start = 0 if self.made[name] else trim
        self.made[name] += y.shape[1]
        return y[:, start : -trim if self.last else None]

    def _sum_branches(self, name: str, branches: Branches, x: Tensor) -> Tensor:
        x = self._extend(name, x, branches.reach)
        y = branches(x, self.made[name], self.last) if x.shape[1] > branches.reach else x[:, :0]
        self.made[name] += y.shape[1]
        return y
