"""The flow and the HiFi-GAN decoder, in one pass or as a stream.

They are not causal: a sample depends on half a second on each side. Each layer therefore keeps the inputs that it still
needs, and pads both ends with zeros just as a one-pass decode does.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.conv import Conv, GatedConv, HistoryConcat, MultiReceptiveField, SingleOutputConv
from tts.layers.network import Network, WorkQueue
from tts.models.vits.flow import COUPLINGS, GATES, Coupling
from tts.models.vits.weights import SPEAKER_EMBEDDINGS, VocoderWeights

BRANCHES = 3
SLOPE, LAST_SLOPE = 0.1, 0.01


class Vocoder(nn.Module):
    """The layers of one voice file. The constructor raises `ValueError` if the weights are of another architecture.

    Attributes:
        samples_per_frame: The decoder's upsampling factor.
        reach: The receptive field, in frames on each side.
        has_deep_blocks: True for the large decoder of a `high` voice.
    """

    couplings: Any
    upsamplers: Any
    stages: Any
    # A speaker changes only the biases of the gated convolutions, [speakers, couplings, gates, channels], and of the
    # decoder's first one, [speakers, channels].
    gate_biases: Tensor
    first_biases: Tensor

    def __init__(self, weights: VocoderWeights) -> None:
        super().__init__()

        def after_sum(name: str) -> tuple[Tensor, Tensor | None]:
            """HiFi-GAN averages a stage's branches. We sum them, and divide the next layer's weights instead."""
            weight, bias = weights.of(name)
            return weight if name == "dec.ups.0" else weight / BRANCHES, bias

        stages = range(max(1, weights.count("dec.ups.{}")))
        self.couplings = nn.ModuleList(Coupling(weights, name) for name in COUPLINGS)
        self.first = Conv(weights.of("dec.conv_pre")[0], None)
        self.upsamplers = nn.ModuleList(Conv.from_transposed(*after_sum(f"dec.ups.{i}"), SLOPE) for i in stages)
        self.stages = nn.ModuleList(_residual_stage(weights, stage) for stage in stages)
        self.last = SingleOutputConv(*after_sum("dec.conv_post"), slope=LAST_SLOPE)
        self.join, self.has_deep_blocks = HistoryConcat(), self.stages[0].block_size > 1

        gate_biases = [
            _speaker_biases(weights, f"{name}.enc.cond_layer", [f"{name}.enc.in_layers.{i}" for i in range(GATES)])
            for name in COUPLINGS
        ]
        self.register_buffer("gate_biases", torch.stack(gate_biases, 1).unflatten(2, (GATES, -1)))
        self.register_buffer("first_biases", _speaker_biases(weights, "dec.cond", ["dec.conv_pre"]))

        reach = (self.first.context_size + sum(gate.context_size for each in self.couplings for gate in each.gates)) / 2
        self.samples_per_frame = 1
        for upsampler, branches in zip(self.upsamplers, self.stages, strict=True):
            self.samples_per_frame *= upsampler.stride
            reach += (upsampler.stride + branches.context_size) / 2 / self.samples_per_frame
        self.reach = math.ceil(reach + self.last.context_size / 2 / self.samples_per_frame)

    def forward(self, priors: Tensor, frames: Tensor, speaker: int = 0) -> Tensor:
        """Decode [n, F, channels] priors to [n, samples] in one stateless pass. `frames`, [n], has the lengths."""

        def padded(x: Tensor, edge: int) -> Tensor:
            inside = torch.arange(x.shape[1], device=x.device) < frames[:, None] * (x.shape[1] // priors.shape[1])
            return F.pad(torch.where(inside[..., None], x, 0), (0, 0, edge, edge))

        def convolve(conv: Conv | GatedConv, x: Tensor, *bias: Tensor) -> Tensor:
            return conv(padded(x, conv.context_size // 2), *bias)

        x = priors
        for coupling, biases in zip(self.couplings, self.gate_biases[speaker], strict=True):
            x = coupling.open(x)
            for gate, bias in zip(coupling.gates, biases, strict=True):
                x = convolve(gate, x, bias)
            x = coupling.close(x)
        x = convolve(self.first, x, self.first_biases[speaker])
        for upsampler, branches in zip(self.upsamplers, self.stages, strict=True):
            x = upsampler(padded(x, 1))[:, upsampler.stride // 2 : -upsampler.stride // 2]
            x = branches.in_one_pass(x, convolve)
        return torch.tanh(convolve(self.last, x))[..., 0]


def _residual_stage(weights: VocoderWeights, stage: int) -> MultiReceptiveField:
    """Read one stage's branches. In `high` voices a residual block has two convolutions, and in the others one."""
    lists = ("convs1", "convs2") if weights.has("dec.resblocks.0.convs1.0") else ("convs",)

    def branch(name: str) -> list[Conv]:
        blocks = range(max(1, weights.count(f"{name}.{lists[0]}.{{}}")))
        layers = [f"{name}.{each}.{block}" for block in blocks for each in lists]
        return [Conv(*weights.of(layer), dilation=weights.dilations[layer], slope=SLOPE) for layer in layers]

    return MultiReceptiveField([branch(f"dec.resblocks.{stage * BRANCHES + i}") for i in range(BRANCHES)], len(lists))


def _speaker_biases(weights: VocoderWeights, conditioning: str, layers: list[str]) -> Tensor:
    """Return the layers' biases side by side for each speaker, with the projection of its embedding added."""
    own = torch.cat([weights.of(layer)[1] for layer in layers])
    if (speakers := weights.tensors.get(SPEAKER_EMBEDDINGS)) is None:
        return own[None]
    weight, bias = weights.of(conditioning)
    return own + F.linear(speakers, weight[..., 0], bias)


class VocoderStream:
    """The streaming state of one segment. However the frames are chunked, the samples equal a one-pass decode's."""

    def __init__(self, speaker: int = 0) -> None:
        self._speaker = speaker
        # By layer: the inputs that it still needs, and their count.
        self._histories: dict[str, tuple[Tensor, int]] = {}
        self._output_counts: Counter[str] = Counter()  # By layer: its outputs so far.
        self.uncollected: list[Tensor] = []  # The last layer's outputs, which deferred kernels may still be writing.

    def push(self, vocoder: Vocoder, priors: Tensor, last: bool, work_queue: WorkQueue = Network.work_queue) -> Tensor:
        """Take [frames, channels] priors. Return the samples that later frames cannot change, or with `last`, all."""
        self.submit(vocoder, priors, last, work_queue)
        return self.collect(work_queue)

    def submit(self, vocoder: Vocoder, priors: Tensor, last: bool, work_queue: WorkQueue) -> None:
        """Start `push` on the work queue, and return without waiting for its samples."""
        call = _StreamCall(vocoder, last, self._histories, self._output_counts)
        with work_queue.deferring():
            self.uncollected.append(call.run(priors[None], self._speaker))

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

    def run(self, x: Tensor, speaker: int) -> Tensor:
        vocoder = self.vocoder
        for number, coupling in enumerate(vocoder.couplings):
            x = self._couple(f"coupling{number}", coupling, x, vocoder.gate_biases[speaker, number])
        x = self._convolve("first", vocoder.first, x, vocoder.first_biases[speaker])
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

    def _couple(self, name: str, coupling: Coupling, x: Tensor, biases: Tensor) -> Tensor:
        x = coupling.open(x)
        for number, gate in enumerate(coupling.gates):
            x = self._extend(f"{name}.{number}", x, gate.context_size)
            x = gate(x, biases[number]) if x.shape[1] > gate.context_size else x[:, :0]
        return coupling.close(x)

    def _convolve(self, name: str, conv: Conv, x: Tensor, *bias: Tensor) -> Tensor:
        x = self._extend(name, x, conv.context_size)
        return conv(x, *bias) if x.shape[1] > conv.context_size else x.new_zeros(1, 0, conv.out_channels)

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
