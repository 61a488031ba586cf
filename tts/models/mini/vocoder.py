"""Piper's flow and its HiFi-GAN decoder, run as a stream.

They are not causal: a sample depends on half a second on each side. Each layer therefore keeps the inputs that it still
needs, and pads both ends with zeros just as a one-pass decode does.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.conv import Conv, GatedConv, HistoryConcat, MultiReceptiveField, SingleOutputConv
from tts.layers.network import Network, WorkQueue
from tts.models.mini import flow

STAGES = BRANCHES = 3
BRANCH_DILATIONS = ((1, 2), (2, 6), (3, 12))
REACH = flow.REACH + 11  # The receptive field, in frames on each side.
SLOPE, LAST_SLOPE = 0.1, 0.01


def read_vocoder_weights(piper_file: Path) -> dict[str, Tensor]:
    import onnx  # It is slow to import, and a start from cached weights does not need it.

    graph = onnx.load(piper_file, load_external_data=False).graph
    # The ONNX export left most of the flow's weights unnamed, so they are named after their biases.
    convs = (node.input for node in graph.node if node.op_type == "Conv" and node.name.startswith("/flow/"))
    names = {weight: bias.removesuffix("bias") + "weight" for _, weight, bias in convs}
    return {
        name.partition(".")[2]: torch.tensor(onnx.numpy_helper.to_array(tensor))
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
            MultiReceptiveField(branch(stage * BRANCHES + index) for index in range(BRANCHES))
            for stage in range(STAGES)
        )
        self.last = SingleOutputConv(*parts("conv_post", after_sum=True), slope=LAST_SLOPE)
        self.join = HistoryConcat()

    def forward(self, priors: Tensor, frames: Tensor) -> Tensor:
        """Decode [n, F, 192] priors to [n, F * 256] samples in one stateless pass. `frames`, [n], has the lengths."""

        def padded(x: Tensor, edge: int) -> Tensor:
            inside = torch.arange(x.shape[1], device=x.device) < frames[:, None] * (x.shape[1] // priors.shape[1])
            return F.pad(torch.where(inside[..., None], x, 0), (0, 0, edge, edge))

        def convolve(conv: Conv | GatedConv, x: Tensor) -> Tensor:
            return conv(padded(x, conv.context_size // 2))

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
    """The streaming state of one segment. However the frames are chunked, the samples equal a one-pass decode's."""

    def __init__(self) -> None:
        # By layer: the inputs that it still needs, and their count.
        self._histories: dict[str, tuple[Tensor, int]] = {}
        self._output_counts: Counter[str] = Counter()  # By layer: its outputs so far.
        self.uncollected: list[Tensor] = []  # The last layer's outputs, which deferred kernels may still be writing.

    def push(self, vocoder: Vocoder, priors: Tensor, last: bool, work_queue: WorkQueue = Network.work_queue) -> Tensor:
        """Take [frames, 192] priors. Return the samples that later frames cannot change, or with `last`, all."""
        self.submit(vocoder, priors, last, work_queue)
        return self.collect(work_queue)

    def submit(self, vocoder: Vocoder, priors: Tensor, last: bool, work_queue: WorkQueue) -> None:
        """Start `push` on the work queue, and return without waiting for its samples."""
        with work_queue.deferring():
            self.uncollected.append(_StreamCall(vocoder, last, self._histories, self._output_counts).run(priors[None]))

    def collect(self, work_queue: WorkQueue) -> Tensor:
        """Wait for the calls that were submitted, of which there must be at least one, and return their samples."""
        work_queue.synchronize()
        outputs, self.uncollected = self.uncollected, []
        return torch.cat(outputs, 1).tanh_().flatten()


@dataclass(frozen=True)
class _StreamCall:
    """One streaming call. It holds no state itself, because the vocoder may be optimized between two calls."""

    vocoder: Vocoder
    last: bool
    histories: dict[str, tuple[Tensor, int]]
    output_counts: Counter[str]

    def run(self, x: Tensor) -> Tensor:
        vocoder = self.vocoder
        for number, coupling in enumerate(vocoder.couplings):
            x = self._couple(f"coupling{number}", coupling, x)
        x = self._convolve("first", vocoder.first, x)
        for stage, (upsampler, branches) in enumerate(zip(vocoder.upsamplers, vocoder.stages, strict=True)):
            x = self._upsample(f"up{stage}", upsampler, x)
            x = self._sum_branches(f"stage{stage}", branches, x)
        return self._convolve("last", vocoder.last, x)

    def _extend(self, name: str, x: Tensor, context_size: int) -> Tensor:
        edge = -(-context_size // 2)
        history, length = self.histories.get(name) or (x.new_zeros(context_size, x.shape[2]), edge)
        x = self.vocoder.join(history, length, x, edge * self.last)
        self.histories[name] = history, min(context_size, x.shape[1])
        return x

    def _couple(self, name: str, coupling: flow.Coupling, x: Tensor) -> Tensor:
        x = coupling.open(x)
        for number, gate in enumerate(coupling.gates):
            x = self._extend(f"{name}.{number}", x, gate.context_size)
            x = gate(x) if x.shape[1] > gate.context_size else x[:, :0]
        return coupling.close(x)

    def _convolve(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        x = self._extend(name, x, conv.context_size)
        return conv(x) if x.shape[1] > conv.context_size else x.new_zeros(1, 0, conv.out_channels)

    def _upsample(self, name: str, conv: Conv, x: Tensor) -> Tensor:
        y, trim = self._convolve(name, conv, x), conv.stride // 2  # `trim` is the transposed convolution's padding.
        start = 0 if self.output_counts[name] else trim
        self.output_counts[name] += y.shape[1]
        return y[:, start : -trim if self.last else None]

    def _sum_branches(self, name: str, branches: MultiReceptiveField, x: Tensor) -> Tensor:
        x = self._extend(name, x, branches.context_size)
        y = branches(x, self.output_counts[name], self.last) if x.shape[1] > branches.context_size else x[:, :0]
        self.output_counts[name] += y.shape[1]
        return y
