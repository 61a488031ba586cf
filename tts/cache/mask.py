"""Which column holds which position, and the mask that follows from it.

A row's first `pinned` positions stay in its first columns. The rest go round a ring behind them, so the
window shifts by writing one column, and a mask needs nothing but the positions.
"""

from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

Array = TypeVar("Array", Tensor, NDArray[Any])


def column_of(positions: Array, pinned: Array, ring: int) -> Array:
    wraps = (positions - pinned).clip(min=0) // ring
    return positions - wraps * ring


def make_fixed_attention_mask(
    batch: int,
    window: int,
    positions: Tensor,
    device: torch.device | str | None = None,
    dtype: torch.dtype = torch.float32,
    *,
    pinned: Tensor | int = 0,
    max_chunk: int = 1,
    columns: int | None = None,
) -> Tensor:
    """The additive mask [batch, 1, T, columns] for queries at `positions`, [T] or [batch, T].

    A query sees its row's pinned prefix, and those of the `window` positions up to its own that the cache
    still holds. A negative position marks an idle row or padding, and sees nothing.
    `columns` is `window` unless the cache was made with `prefix` or `max_chunk`; `cache.mask` fills these in.
    """
    ring = window + max_chunk - 1
    query = positions.to(device).expand(batch, -1)[:, :, None]  # [B, T, 1]
    prefix = torch.as_tensor(pinned, device=query.device).view(-1, 1, 1)
    if columns is None:
        columns = ring + (pinned if isinstance(pinned, int) else 0)
    column = torch.arange(columns, device=query.device)

    newest = query.amax(1, keepdim=True)
    stored = newest - (newest - column) % ring  # the latest position that was written to each ring column
    in_ring = (column >= prefix) & (column < prefix + ring) & (stored >= prefix)
    # Each column is seen from its own position on: for ever if it is pinned, and never if it holds none.
    visible_from = torch.where(column < prefix, column, stored)
    visible_until = torch.where(
        column < prefix, torch.iinfo(torch.int32).max, torch.where(in_ring, stored + window, stored)
    )
    visible = (visible_from <= query) & (query < visible_until)
    # The lowest finite value, as -inf would turn an idle row's softmax into NaN.
    return torch.where(visible, 0, torch.full((), torch.finfo(dtype).min, dtype=dtype, device=query.device))[:, None]
