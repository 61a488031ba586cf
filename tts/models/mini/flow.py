"""Piper's normalizing flow, which turns its prior into the latents that its decoder takes.

It has four coupling layers. Each reads one half of the channels through four gated convolutions, and shifts the other
half.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.conv import ChannelConcat, Conv, GatedConv
from tts.layers.weight_only import WeightOnlyLinear
from tts.models.mini.config import PRIOR_SIZE

COUPLINGS = (6, 4, 2, 0)  # Their indexes in Piper's file, in inference order.
GATES = 4
HALF = PRIOR_SIZE // 2
REACH = 32  # The receptive field, in frames on each side.


class Coupling(nn.Module):
    """One coupling layer, `close(gates(open(x)))`. Only the gates read other frames.

    Between `open` and `close`, a frame holds the hidden state, the half that is shifted and the half that is read.
    """

    def __init__(self, weights: dict[str, Tensor], number: int) -> None:
        super().__init__()

        def parts(name: str) -> tuple[Tensor, Tensor]:
            return weights[f"flows.{number}.{name}.weight"], weights[f"flows.{number}.{name}.bias"]

        # Piper reverses the channels before each coupling. We reverse every other one's weights, and swap the halves.
        order = torch.arange(HALF) if COUPLINGS.index(number) % 2 else torch.arange(HALF).flip(0)
        weight, bias = parts("pre")
        width = self._width = len(weight)
        self.pre, self.concat = WeightOnlyLinear(F.pad(weight[:, order, 0], (HALF, 0)), bias), ChannelConcat()
        weight, bias = parts("post")
        post, post_bias = -weight[order, :, 0], -bias[order]
        self.gates: Any = nn.ModuleList()
        for index in range(GATES):
            # The gates' skip outputs are summed and then go through `post`, so it is folded into each.
            weight, bias = parts(f"enc.res_skip_layers.{index}")
            out = WeightOnlyLinear(
                torch.cat([weight[:-width, :, 0], post @ weight[-width:, :, 0]]),
                torch.cat([bias[:-width], post @ bias[-width:] + post_bias / GATES]),
            )
            self.gates.append(GatedConv(Conv(*parts(f"enc.in_layers.{index}")), out, width + HALF - out.out_features))

    def open(self, x: Tensor) -> Tensor:
        return self.concat(self.pre(x), range(self._width), x, range(PRIOR_SIZE))

    def close(self, x: Tensor) -> Tensor:
        """Drop the hidden state, and swap the halves."""
        middle = self._width + HALF
        return self.concat(x, range(middle, middle + HALF), x, range(self._width, middle))
