"""Implements the Muon optimizer in float32. `torch.optim.Muon` uses bfloat16, which many processors only emulate."""

from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
MOMENTUM = 0.95
WEIGHT_DECAY = 0.01


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return an approximately orthogonal matrix, by five Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            average = self.state[weight].setdefault("average", torch.zeros_like(weight))
            average.lerp_(weight.grad, 1 - MOMENTUM)
            update = orthogonalize(weight.grad.lerp(average, MOMENTUM))
            adam_scale = 0.2 * max(weight.shape) ** 0.5  # This matches the RMS of an AdamW update.
            weight.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update, alpha=group["lr"] * adam_scale)
