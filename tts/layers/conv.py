"""X"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Activation(IntEnum):  # as in backends/cpu/kernels/product.h
    LEAKY_RELU = 0
    ELU = 1
    GELU = 2  # the tanh form

    def apply(self, x: Tensor, slope: float = 1.0) -> Tensor:
        if self is Activation.LEAKY_RELU:
            return x if slope == 1 else F.leaky_relu(x, slope)
        return F.elu(x) if self is Activation.ELU else F.gelu(x, approximate="tanh")


class Conv(nn.Module):
    """[n, reach + T, in] -> [n, T * stride, out]. A stride above one makes it an upsampling layer.

    activation, slope: of the input; by default a leaky ReLU that does nothing.
    residual: add the input under the middle tap.
    They are part of the layer so that a tuned kernel can do them in the same pass.
    """

    def __init__(
        self,
        weight: Tensor,  # [out * stride, in, taps]
        bias: Tensor | None,
        *,
        dilation: int = 1,
        stride: int = 1,
        slope: float = 1.0,
        residual: bool = False,
        activation: Activation = Activation.LEAKY_RELU,
    ) -> None:
        super().__init__()
        self.dilation, self.slope, self.residual, self.activation = dilation, slope, residual, activation
        self.stride, self.context_size = stride, (weight.shape[2] - 1) * dilation
        self.in_channels, self.out_channels = weight.shape[1], weight.shape[0] // stride
        self.history_shape = self.context_size, self.in_channels
        self.weight = nn.Parameter(weight.transpose(1, 2).contiguous(), requires_grad=False)  # [out, taps, in]
        self.bias = None if bias is None else nn.Parameter(bias.clone(), requires_grad=False)

    @classmethod
    def from_transposed(cls, weight: Tensor, bias: Tensor | None, slope: float = 1.0, **options: Any) -> Self:
        """The same as a `ConvTranspose1d` with `weight` [in, out, 2 * stride], after one frame of history.

        Each frame's samples are made whole from two inputs. Overlapping outputs instead would add the bias twice.
        """
        stride = weight.shape[2] // 2
        taps = weight.unflatten(2, (2, stride)).flip(2).permute(3, 1, 0, 2).flatten(0, 1)
        return cls(taps, None if bias is None else bias.repeat(stride), stride=stride, slope=slope, **options)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activation.apply(x, self.slope)
        # As a channels-last conv2d, which is several times faster on a CPU than conv1d.
        weight = self.weight.float()[:, None].permute(0, 3, 1, 2)
        y = F.conv2d(activated[:, None].permute(0, 3, 1, 2), weight, self.bias, dilation=(1, self.dilation))
        y = y[:, :, 0].transpose(1, 2).reshape(x.shape[0], -1, self.out_channels)
        return y.add_(x.narrow(1, self.context_size // 2, y.shape[1])) if self.residual else y

    def stream(self, x: Tensor, history: Tensor, rows: Tensor, addend: Tensor | None = None) -> Tensor:
        """[n, frames, T, in] -> [n, frames, T * stride, out], plus `added`. `past` is as for `prepend_history`."""
        y = self(prepend_history(x.flatten(1, 2), history, rows)).unflatten(1, (x.shape[1], -1))
        return y if addend is None else y + addend


class SingleOutputConv(Conv):
    """With one output, which would leave most of a vector idle. So its taps become outputs, and are summed."""

    def forward(self, x: Tensor) -> Tensor:
        taps, length = (
            F.linear(self.activation.apply(x, self.slope), self.weight[0].float()),
            x.shape[1] - self.context_size,
        )
        y = sum(
            (taps[:, tap : tap + length, tap, None] for tap in range(self.context_size)),
            taps[:, self.context_size :, -1:],
        )
        return y if self.bias is None else y + self.bias


class HistoryConcat(nn.Module):
    """The input of a convolution that is not causal, for one stream. A module, so that a backend can replace it."""

    def forward(self, history: Tensor, history_length: int, x: Tensor, zeros: int) -> Tensor:
        """`held` rows of `past` [reach, C], then [1, T, C], then `zeros` rows. The last of them become `past`."""
        y = torch.cat([history[None, :history_length], x, x.new_zeros(1, zeros, x.shape[2])], 1)
        history[: y.shape[1]] = y[0, -len(history) :]
        return y


def prepend_history(x: Tensor, history: Tensor, rows: Tensor) -> Tensor:
    """[n, T, C] after the `rows` of `past`, [streams, reach, C], which then become the last of both."""
    if not history.shape[1]:
        return x
    x = torch.cat([history[rows], x], 1)
    history[rows] = x[:, -history.shape[1] :]
    return x


class GatedConv(nn.Module):
    """[n, reach + T, C] -> [n, T, C]. It reads the first channels, and adds to those from `changed` on.

    Channels that it leaves alone go along with the others, so that a stream delays all alike.
    """

    def __init__(self, conv: Conv, out: nn.Linear, output_offset: int) -> None:
        super().__init__()
        self.conv, self.out, self.context_size, self.output_offset = conv, out, conv.context_size, output_offset

    def forward(self, x: Tensor) -> Tensor:
        signal, gate = self.conv(x[..., : self.conv.in_channels]).chunk(2, 2)
        y = x[:, self.context_size // 2 : -self.context_size // 2].clone()
        y.narrow(2, self.output_offset, self.out.out_features).add_(self.out(signal.tanh().mul_(gate.sigmoid())))
        return y


class MultiReceptiveField(nn.Module):
    """[1, reach + T, C] -> [1, T, C]. The branches share one input, so a stream keeps one history for them all."""

    def __init__(self, pairs: Iterable[tuple[Conv, Conv]]) -> None:
        super().__init__()
        pairs = list(pairs)
        self.pairs: Any = nn.ModuleList(nn.ModuleList(pair) for pair in pairs)
        self.context_size = max(inner.context_size + outer.context_size for inner, outer in pairs)

    def forward(self, x: Tensor, emitted: int, last: bool) -> Tensor:
        """`made` outputs came before these, and with `last` none follow. Beyond those ends, inner values are zero."""
        outputs = []
        for inner, outer in self.pairs:
            crop, margin = (self.context_size - inner.context_size - outer.context_size) // 2, outer.context_size // 2
            y = inner(x[:, crop : x.shape[1] - crop])
            if margin > emitted:
                y[:, : margin - emitted] = 0
            if last:
                y[:, -margin:] = 0
            outputs.append(outer(y))
        return sum(outputs[1:], outputs[0])
