"""Attention on our kernel, which reads the cache's pages where they are."""

import torch
from torch import Tensor, nn

from tts.cache import Placement


def attend_in_place(
    module: nn.Module,
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    *,
    scaling: float,
    placement: Placement[Tensor],
    **_: object,
) -> tuple[Tensor, None]:
    return torch.ops.shiftvoice.attend(query.transpose(1, 2), keys, values, placement.tables, mask, scaling), None
