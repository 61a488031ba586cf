"""Activations that are part of the layer after them, so that a tuned kernel can do both in one pass."""

from enum import IntEnum

import torch.nn.functional as F
from torch import Tensor


class Activation(IntEnum):  # as in backends/cpu/kernels/product.h
    LEAKY_RELU = 0
    ELU = 1
    GELU = 2  # the tanh form

    def apply(self, x: Tensor, slope: float = 1.0) -> Tensor:
        if self is Activation.LEAKY_RELU:
            return x if slope == 1 else F.leaky_relu(x, slope)
        return F.elu(x) if self is Activation.ELU else F.gelu(x, approximate="tanh")
