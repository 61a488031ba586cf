"""Convolutions over [rows, time, channels] with no padding of their own, so that a caller can supply history."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.activations import Activation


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
