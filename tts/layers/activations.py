"""Activations that are part of the layer after them, so that a tuned kernel can do both in one pass."""

from enum import IntEnum

import torch.nn.functional as F
from torch import Tensor, nn


class Activation(IntEnum):  # as in backends/cpu/kernels/product.h
    LEAKY_RELU = 0
    ELU = 1
    GELU = 2  # the tanh form

    def of(self, x: Tensor, slope: float = 1.0) -> Tensor:
        if self is Activation.LEAKY_RELU:
            return x if slope == 1 else F.leaky_relu(x, slope)
        return F.elu(x) if self is Activation.ELU else F.gelu(x, approximate="tanh")


class Linear(nn.Linear):
    """Around weights that exist already, in whatever type they were stored."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, activation: Activation = Activation.LEAKY_RELU):
        super().__init__(1, 1, bias is not None)
        self.out_features, self.in_features = weight.shape
        self.weight, self.activation = nn.Parameter(weight, requires_grad=False), activation
        if bias is not None:
            self.bias = nn.Parameter(bias, requires_grad=False)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(self.activation.of(input), self.weight.float(), self.bias)


def activation_of(layer: nn.Module) -> Activation:
    return getattr(layer, "activation", Activation.LEAKY_RELU)
