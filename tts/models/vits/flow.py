"""The normalizing flow, which turns the prior into the latents that the decoder takes.

It has four coupling layers. Each reads one half of the channels through four gated convolutions, and shifts the other
half.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.conv import ChannelConcat, Conv, GatedConv
from tts.layers.weight_only import WeightOnlyLinear
from tts.models.vits.weights import VocoderWeights

COUPLINGS = tuple(f"flow.flows.{number}" for number in (6, 4, 2, 0))  # In the order of inference.
GATES = 4


class Coupling(nn.Module):
    """One coupling layer, `close(gates(open(x)))`. Only the gates read other frames.

    Between `open` and `close`, a frame holds the hidden state, the half that is shifted and the half that is read.
    """

    def __init__(self, weights: VocoderWeights, name: str) -> None:
        super().__init__()
        weight, bias = weights.of(f"{name}.pre")
        width, half = self._width, self._half = weight.shape[:2]
        # VITS reverses the channels before each coupling. We reverse every other one's weights, and swap the halves.
        order = torch.arange(half) if COUPLINGS.index(name) % 2 else torch.arange(half).flip(0)
        self.pre, self.concat = WeightOnlyLinear(F.pad(weight[:, order, 0], (half, 0)), bias), ChannelConcat()
        weight, bias = weights.of(f"{name}.post")
        post, post_bias = -weight[order, :, 0], -bias[order]
        self.gates: Any = nn.ModuleList()
        for index in range(GATES):
            # The gates' skip outputs are summed and then go through `post`, so it is folded into each.
            weight, bias = weights.of(f"{name}.enc.res_skip_layers.{index}")
            out = WeightOnlyLinear(
                torch.cat([weight[:-width, :, 0], post @ weight[-width:, :, 0]]),
                torch.cat([bias[:-width], post @ bias[-width:] + post_bias / GATES]),
            )
            conv = Conv(weights.of(f"{name}.enc.in_layers.{index}")[0], None)
            self.gates.append(GatedConv(conv, out, width + half - out.out_features))

    def open(self, x: Tensor) -> Tensor:
        return self.concat(self.pre(x), range(self._width), x, range(2 * self._half))

    def close(self, x: Tensor) -> Tensor:
        """Drop the hidden state, and swap the halves."""
        middle = self._width + self._half
        return self.concat(x, range(middle, middle + self._half), x, range(self._width, middle))
