"""One of WaveNet's gated convolutions."""

from torch import Tensor, nn

from tts.layers.conv import Conv


class Gate(nn.Module):
    """[n, reach + T, C] -> [n, T, C]. It reads the first channels, and adds to those from `changed` on.

    Channels that it leaves alone go along with the others, so that a stream delays all alike.
    """

    def __init__(self, conv: Conv, out: nn.Linear, changed: int) -> None:
        super().__init__()
        self.conv, self.out, self.reach, self.changed = conv, out, conv.reach, changed

    def forward(self, x: Tensor) -> Tensor:
        signal, gate = self.conv(x[..., : self.conv.in_channels]).chunk(2, 2)
        y = x[:, self.reach // 2 : -self.reach // 2].clone()
        y.narrow(2, self.changed, self.out.out_features).add_(self.out(signal.tanh().mul_(gate.sigmoid())))
        return y
