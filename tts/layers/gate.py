"""One of WaveNet's gated convolutions."""

from torch import Tensor, nn

from tts.layers.conv import Conv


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
