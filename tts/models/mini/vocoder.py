"""Piper's HiFi-GAN decoder, run as a stream.

It is not causal: a sample depends on about eleven frames either side. Each layer therefore keeps the inputs
that it has not finished with, and pads both ends with zeros just as a one-pass decode does.
"""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from tts.layers.conv import Conv

STAGES = 3
BRANCH_DILATIONS = ((1, 2), (2, 6), (3, 12))
SLOPE, LAST_SLOPE = 0.1, 0.01


def read_decoder_weights(piper_file: Path) -> dict[str, Tensor]:
    initializers = onnx.load(piper_file).graph.initializer
    return {
        tensor.name.removeprefix("dec."): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in initializers
        if tensor.name.startswith("dec.")
    }


class Vocoder(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()

        def parts(name: str) -> tuple[Tensor, Tensor | None]:
            return weights[f"{name}.weight"], weights.get(f"{name}.bias")

        def residual(name: str, dilation: int) -> Conv:
            return Conv(*parts(name), dilation=dilation, slope=SLOPE, residual=True)

        self.first = Conv(*parts("conv_pre"))
        self.upsamplers: Any = nn.ModuleList(Conv.from_transposed(*parts(f"ups.{i}"), SLOPE) for i in range(STAGES))
        self.branches: Any = nn.ModuleList(
            nn.ModuleList(residual(f"resblocks.{branch}.convs.{i}", dilation) for i, dilation in enumerate(pair))
            for branch, pair in enumerate(BRANCH_DILATIONS * STAGES)
        )
        self.last = Conv(*parts("conv_post"), slope=LAST_SLOPE)


class VocoderStream:
    """One utterance. However its frames are cut up, the samples are those of a one-pass decode."""

    def __init__(self) -> None:
        self._inputs: dict[str, Tensor] = {}  # by layer: what it will need again
        self._ahead: dict[str, Tensor] = {}  # by branch: output that the slower branches have yet to reach
        self._started: set[str] = set()

    def push(self, vocoder: Vocoder, latents: Tensor, last: bool) -> Tensor:
        """[frames, 192] -> the samples that are now certain, or with `last` all that remain."""
        x = self._convolve("first", vocoder.first, latents[None], last)
        for stage, upsampler in enumerate(vocoder.upsamplers):
            x = self._upsample(f"up{stage}", upsampler, x, last)
            outputs = {}
            for branch in range(stage * len(BRANCH_DILATIONS), (stage + 1) * len(BRANCH_DILATIONS)):
                y = x
                for index, conv in enumerate(vocoder.branches[branch]):
                    y = self._convolve(f"{branch}.{index}", conv, y, last)
                outputs[f"{branch}"] = y
            x = self._average(outputs)
        return torch.tanh(self._convolve("last", vocoder.last, x, last)).flatten()

    def _convolve(self, name: str, conv: Conv, x: Tensor, last: bool) -> Tensor:
        history = self._inputs.get(name)
        parts = [x] if history is None else [history, x]
        if history is None or last:
            edge = x.new_zeros(1, -(-conv.reach // 2), conv.in_channels)
            parts = [edge] * (history is None) + parts + [edge] * last
        x = torch.cat(parts, 1)
        self._inputs[name] = x[:, -conv.reach :].clone()
        y: Tensor = conv(x) if x.shape[1] > conv.reach else x.new_zeros(1, 0, conv.out_channels)
        return y

    def _upsample(self, name: str, conv: Conv, x: Tensor, last: bool) -> Tensor:
        started = name in self._started
        y = self._convolve(name, conv, x, last)
        if y.shape[1]:
            self._started.add(name)
        trim = conv.stride // 2  # the transposed convolution's padding
        return y[:, 0 if started else trim : -trim if last else None]

    def _average(self, outputs: dict[str, Tensor]) -> Tensor:
        whole = {name: torch.cat([self._ahead.get(name, y[:, :0]), y], 1) for name, y in outputs.items()}
        common = min(y.shape[1] for y in whole.values())
        self._ahead |= {name: y[:, common:].clone() for name, y in whole.items()}
        first, *others = (y[:, :common] for y in whole.values())
        for other in others:
            first.add_(other)
        return first.div_(len(whole))
