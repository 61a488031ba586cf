"""Piper's flow, which turns its prior into the latents that its decoder takes.

It is four couplings. Each reads one half of the channels through four gated convolutions, and shifts the other half.
"""

from typing import Any

import torch
from torch import Tensor, nn

from tts.layers.conv import Conv
from tts.layers.stored import StoredLinear
from tts.models.mini.config import PRIOR_SIZE

COUPLINGS = (6, 4, 2, 0)  # their numbers in Piper's file, in the order of speaking
GATES = 4
HALF = PRIOR_SIZE // 2
REACH = 32  # frames either side that a latent depends on


class Gate(nn.Module):
    """[n, reach + T, C] -> [n, T, C], where C is the hidden state, the half that is shifted and the half that is read.

    The halves go along with the hidden state so that a stream delays all three alike.
    """

    def __init__(self, conv: Conv, out: StoredLinear) -> None:
        super().__init__()
        self.conv, self.out, self.reach = conv, out, conv.reach
        self._hidden, self._changed = conv.in_channels, slice(conv.in_channels + HALF - out.out_features, -HALF)

    def forward(self, x: Tensor) -> Tensor:
        signal, gate = self.conv(x[..., : self._hidden]).chunk(2, 2)
        y = x[:, self.reach // 2 : -self.reach // 2].clone()
        y[..., self._changed].add_(self.out(signal.tanh().mul_(gate.sigmoid())))
        return y


class Coupling(nn.Module):
    """`close(gates(open(x)))`. Only the gates look at other frames."""

    def __init__(self, weights: dict[str, Tensor], number: int) -> None:
        super().__init__()

        def parts(name: str) -> tuple[Tensor, Tensor]:
            return weights[f"flows.{number}.{name}.weight"], weights[f"flows.{number}.{name}.bias"]

        # Piper reverses the channels before each coupling. We reverse every other one's weights, and swap the halves.
        order = torch.arange(HALF) if COUPLINGS.index(number) % 2 else torch.arange(HALF).flip(0)
        weight, bias = parts("pre")
        self.pre, width = StoredLinear(weight[:, order, 0], bias), len(weight)
        weight, bias = parts("post")
        post, post_bias = -weight[order, :, 0], -bias[order]
        self.gates: Any = nn.ModuleList()
        for index in range(GATES):
            # A gate's last outputs are summed and then go through `post`. So each may go through it alone.
            weight, bias = parts(f"enc.res_skip_layers.{index}")
            out = StoredLinear(
                torch.cat([weight[:-width, :, 0], post @ weight[-width:, :, 0]]),
                torch.cat([bias[:-width], post @ bias[-width:] + post_bias / GATES]),
            )
            self.gates.append(Gate(Conv(*parts(f"enc.in_layers.{index}")), out))

    def open(self, x: Tensor) -> Tensor:
        return torch.cat([self.pre(x[..., HALF:]), x], 2)

    def close(self, x: Tensor) -> Tensor:
        return x[..., -PRIOR_SIZE:].roll(HALF, 2)
