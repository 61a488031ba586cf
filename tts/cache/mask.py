"""The ring-buffer layout of a row's columns, and the attention mask that follows from it.

A row's first `pinned` positions stay in its first columns. Later positions wrap around a ring buffer that follows
those columns. So the window slides by overwriting one column, and the mask depends only on the positions.
"""

from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor

Array = TypeVar("Array", Tensor, NDArray[Any])


def column_of(positions: Array, pinned: Array, ring: int) -> Array:
    """Return the column that stores each position, for a ring buffer of `ring` columns."""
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
    """Return the fixed-size causal mask for the keys that `StaticShiftKVCache.update` returns.

    A query sees its row's pinned prefix, and those of the `window` positions up to its own that the cache still holds.
    For a cache with `prefix`, `max_chunk` or pages, call `cache.mask`, which supplies the keyword arguments.
    This function is thread-safe, and it can be compiled.

    Args:
        batch: The number of rows.
        window: The cache's window.
        positions: The queries' positions, [T] or [batch, T]. A negative one marks padding, which sees nothing.
        device: The device of the mask. By default, that of `positions`.
        dtype: The type of the mask.
        pinned: The length of the pinned prefix, as one number or as a tensor [batch].
        max_chunk: The cache's `max_chunk`.
        columns: The width of the mask. By default it is `window + max_chunk - 1`, plus `pinned` if that is a number.

    Returns:
        An additive mask [batch, 1, T, columns]: 0 for a visible column, and the lowest finite value for the others.
    """
    ring = window + max_chunk - 1
    query = positions.to(device).expand(batch, -1)[:, :, None]  # [B, T, 1]
    prefix = torch.as_tensor(pinned, device=query.device).view(-1, 1, 1)
    if columns is None:
        columns = ring + (pinned if isinstance(pinned, int) else 0)
    column = torch.arange(columns, device=query.device)

    newest = query.amax(1, keepdim=True)
    stored = newest - (newest - column) % ring  # The latest position that was written to each ring column.
    in_ring = (column >= prefix) & (column < prefix + ring) & (stored >= prefix)
    # Each column is visible to a range of query positions. It is unbounded if pinned, and empty if unwritten.
    visible_from = torch.where(column < prefix, column, stored)
    visible_until = torch.where(
        column < prefix, torch.iinfo(torch.int32).max, torch.where(in_ring, stored + window, stored)
    )
    visible = (visible_from <= query) & (query < visible_until)
    # The masked value is finite, because -inf would turn the softmax of a padding row into NaN.
    return torch.where(visible, 0, torch.full((), torch.finfo(dtype).min, dtype=dtype, device=query.device))[:, None]
