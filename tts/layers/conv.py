"""1-D convolutions over [rows, time, channels], and the vocoder blocks that are built from them.

They do not pad their input, so that a streaming caller can prepend the history instead. A layer's `context_size` is
the number of extra input frames that it needs, which is its receptive field minus one.
"""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Activation(IntEnum):
    """The activation of a convolution's input. The values must match `Activation` in the kernels' gemm_input.h."""

    LEAKY_RELU = 0
    ELU = 1
    GELU = 2  # The tanh approximation.

    def apply(self, x: Tensor, slope: float = 1.0) -> Tensor:
        if self is Activation.LEAKY_RELU:
            return x if slope == 1 else F.leaky_relu(x, slope)
        return F.elu(x) if self is Activation.ELU else F.gelu(x, approximate="tanh")


class Conv(nn.Module):
    """Maps [n, context_size + T, in] to [n, T * stride, out].

    The activation is part of the layer, so that an optimized kernel can fuse it.

    Args:
        weight: [out * stride, in, taps].
        bias: [out * stride], or None.
        dilation: The distance between two taps.
        stride: The upsampling factor. Each input frame gives this many output frames (a sub-pixel convolution).
        slope: The negative slope of a leaky ReLU. With the default of 1, there is no activation.
        activation: The function that is applied to the input.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        *,
        dilation: int = 1,
        stride: int = 1,
        slope: float = 1.0,
        activation: Activation = Activation.LEAKY_RELU,
    ) -> None:
        super().__init__()
        self.dilation, self.slope, self.activation = dilation, slope, activation
        self.stride, self.context_size = stride, (weight.shape[2] - 1) * dilation
        self.in_channels, self.out_channels = weight.shape[1], weight.shape[0] // stride
        self.history_shape = self.context_size, self.in_channels
        self.weight = nn.Parameter(weight.transpose(1, 2).contiguous(), requires_grad=False)  # [out, taps, in]
        self.bias = None if bias is None else nn.Parameter(bias.clone(), requires_grad=False)

    @classmethod
    def from_transposed(cls, weight: Tensor, bias: Tensor | None, slope: float = 1.0, **options: Any) -> Self:
        """Return the equivalent of a `ConvTranspose1d` with `weight` [in, out, 2 * stride] and one frame of history.

        It computes each frame's samples completely from two input frames. Overlap-add would add the bias twice.
        """
        stride = weight.shape[2] // 2
        taps = weight.unflatten(2, (2, stride)).flip(2).permute(3, 1, 0, 2).flatten(0, 1)
        return cls(taps, None if bias is None else bias.repeat(stride), stride=stride, slope=slope, **options)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """Convolve `x`. A `bias` replaces the layer's own."""
        bias = self.bias if bias is None else bias
        activated = self.activation.apply(x, self.slope)
        # On a CPU, a channels-last conv2d is several times faster than conv1d.
        weight = self.weight.float()[:, None].permute(0, 3, 1, 2)
        y = F.conv2d(activated[:, None].permute(0, 3, 1, 2), weight, bias, dilation=(1, self.dilation))
        return y[:, :, 0].transpose(1, 2).reshape(x.shape[0], -1, self.out_channels)

    def stream(self, x: Tensor, history: Tensor, rows: Tensor, addend: Tensor | None = None) -> Tensor:
        """Map [n, frames, T, in] to [n, frames, T * stride, out], and add `addend`.

        This reads and updates `history[rows]`, as `prepend_history` does.
        """
        y = self(prepend_history(x.flatten(1, 2), history, rows)).unflatten(1, (x.shape[1], -1))
        return y if addend is None else y + addend


class SingleOutputConv(Conv):
    """A convolution with one output channel, which would leave most SIMD lanes idle.

    It therefore computes each tap as one output of a linear layer, and then sums the shifted results.
    """

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        bias = self.bias if bias is None else bias
        taps = F.linear(self.activation.apply(x, self.slope), self.weight[0].float())
        length = x.shape[1] - self.context_size
        y = sum(
            (taps[:, tap : tap + length, tap, None] for tap in range(self.context_size)),
            taps[:, self.context_size :, -1:],
        )
        return y if bias is None else y + bias


class HistoryConcat(nn.Module):
    """Builds the input of a non-causal convolution for one stream. It is a module so that a backend can replace it."""

    def forward(self, history: Tensor, history_length: int, x: Tensor, zeros: int) -> Tensor:
        """Concatenate `history_length` frames of `history`, then `x` [1, T, C], then `zeros` frames of zeros.

        The last frames of the result are saved in `history`, [context_size, C], for the next call.
        """
        y = torch.cat([history[None, :history_length], x, x.new_zeros(1, zeros, x.shape[2])], 1)
        history[: y.shape[1]] = y[0, -len(history) :]
        return y


class ChannelConcat(nn.Module):
    """Joins some channels of one input with some of another. It is a module so that a backend can replace it."""

    def forward(self, left: Tensor, left_channels: range, right: Tensor, right_channels: range) -> Tensor:
        parts = (left, left_channels), (right, right_channels)
        return torch.cat([x.narrow(2, channels.start, len(channels)) for x, channels in parts], 2)


def prepend_history(x: Tensor, history: Tensor, rows: Tensor) -> Tensor:
    """Return `history[rows]` followed by `x` [n, T, C], and save the result's last frames in `history[rows]`.

    `history` is [streams, context_size, C].
    """
    if not history.shape[1]:
        return x
    x = torch.cat([history[rows], x], 1)
    history[rows] = x[:, -history.shape[1] :]
    return x


class GatedConv(nn.Module):
    """A WaveNet gated convolution with a residual connection. It maps [n, context_size + T, C] to [n, T, C].

    It reads the first `conv.in_channels` channels, and adds its result to the channels from `output_offset` on. The
    other channels pass through unchanged, so that a stream delays all channels equally.
    """

    def __init__(self, conv: Conv, out: nn.Linear, output_offset: int) -> None:
        super().__init__()
        self.conv, self.out, self.context_size, self.output_offset = conv, out, conv.context_size, output_offset

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        """`bias` is the convolution's. It is an argument because it depends on the speaker."""
        signal, gate = self.conv(x[..., : self.conv.in_channels], bias).chunk(2, 2)
        y = x[:, self.context_size // 2 : -self.context_size // 2].clone()
        y.narrow(2, self.output_offset, self.out.out_features).add_(self.out(signal.tanh().mul_(gate.sigmoid())))
        return y


class MultiReceptiveField(nn.Module):
    """HiFi-GAN's multi-receptive-field fusion (MRF): the sum of several branches of residual blocks.

    It maps [1, context_size + T, C] to [1, T, C]. The branches share one input, so a stream needs only one history.

    Args:
        branches: The convolutions of each branch, in order. All branches have equally many.
        block_size: The number of consecutive convolutions that one residual connection spans.
    """

    def __init__(self, branches: Sequence[Sequence[Conv]], block_size: int = 1) -> None:
        super().__init__()
        self.branches: Any = nn.ModuleList(map(nn.ModuleList, branches))
        self.block_size = block_size
        self.context_size = max(sum(conv.context_size for conv in branch) for branch in branches)

    def forward(self, x: Tensor, emitted: int, last: bool) -> Tensor:
        """Compute the next T frames of a stream.

        `emitted` is the number of frames that earlier calls returned, and `last` is True if no call follows. Beyond
        both ends of the whole signal, each convolution's input is zeroed, to match a padded one-pass decode.
        """
        length = x.shape[1] - self.context_size

        def convolve(conv: Conv, y: Tensor) -> Tensor:
            margin = (y.shape[1] - length) // 2
            before, after = max(0, margin - emitted), margin * last
            return conv(F.pad(y[:, before : y.shape[1] - after], (0, 0, before, after)) if before or after else y)

        outputs = []
        for branch in self.branches:
            y = _middle(x, length + sum(conv.context_size for conv in branch))
            outputs.append(self._run_branch(branch, y, convolve))
        return sum(outputs[1:], outputs[0])

    def in_one_pass(self, x: Tensor, convolve: Callable[[Conv, Tensor], Tensor]) -> Tensor:
        """Map [n, T, C] to [n, T, C]. `convolve` pads its input, and applies a convolution to it."""
        first, *others = (self._run_branch(branch, x, convolve) for branch in self.branches)
        return sum(others, first)

    def _run_branch(self, branch: Iterable[Conv], x: Tensor, convolve: Callable[[Conv, Tensor], Tensor]) -> Tensor:
        block_input = x
        for number, conv in enumerate(branch, 1):
            x = convolve(conv, x)
            if number % self.block_size == 0:
                x = block_input = x.add_(_middle(block_input, x.shape[1]))
        return x


def _middle(x: Tensor, length: int) -> Tensor:
    return x.narrow(1, (x.shape[1] - length) // 2, length)
