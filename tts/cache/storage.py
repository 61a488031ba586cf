"""The buffers behind the KV cache, and the host-side logic that assigns pages to rows and slots to positions."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tts.cache.mask import Array, column_of
from tts.cache.page_pool import PagePool

ALIGNMENT_BYTES = 64


class AttentionMetadata(NamedTuple, Generic[Array]):
    """Says where T new positions of n rows are stored, and which pages each row attends to.

    `place` makes it on the host as NumPy arrays, and the step receives it as tensors.
    """

    rows: Array  # [n]
    positions: Array  # [n, T], negative for padding.
    pinned: Array  # [n], the length of each row's pinned prefix.
    slot_mapping: Array  # [n, T], page * page_size + offset.
    block_tables: Array  # [n, blocks], the pages that make up each row's columns.


class PagedKVStorage(nn.Module):
    """The half of `StaticShiftKVCache` that runs on the host between steps. That class documents the arguments.

    Keys and values are always stored in pages. An unpaged cache has one page for each row. There is one extra page,
    the null page, and one extra row, `batch`. Padding uses both.
    """

    lengths: Tensor  # [batch + 1], the positions that each row has seen.
    pinned: Tensor  # [batch + 1]

    def __init__(
        self,
        num_layers: int,
        window: int,
        batch: int,
        h_kv: int,
        head_dim: int,
        device: torch.device | str | None = None,
        dtype: torch.dtype = torch.float32,
        *,
        prefix: int = 0,
        max_chunk: int = 1,
        slide: bool = True,
        page_size: int | None = None,
        pages: int | None = None,
    ) -> None:
        super().__init__()
        if min(num_layers, window, batch, h_kv, head_dim, max_chunk) < 1 or prefix < 0:
            raise ValueError("The cache's sizes must be positive.")
        self.num_layers, self.window, self.batch, self.prefix = num_layers, window, batch, prefix
        self.max_chunk, self.slide, self.paged = max_chunk, slide, page_size is not None
        self.ring = window + max_chunk - 1
        self.page_size = page_size or prefix + self.ring
        blocks = self._blocks(prefix + self.ring)
        self.columns = blocks * self.page_size
        self.pool = PagePool(pages if self.paged and pages else batch * blocks, batch, blocks)
        if not self.paged:
            self.pool.block_tables[:batch, 0] = range(batch)

        shape = (self.pool.null_page + 1, h_kv, self.page_size, head_dim)
        for layer in range(num_layers):
            self.register_buffer(f"keys_{layer}", _zeros(shape, device, dtype), persistent=False)
            self.register_buffer(f"values_{layer}", _zeros(shape, device, dtype), persistent=False)
        for name in ("lengths", "pinned"):
            self.register_buffer(name, torch.zeros(batch + 1, dtype=torch.long, device=device), persistent=False)
        self._host_pinned = np.zeros(batch + 1, np.int64)  # A copy that `place` can read without a device transfer.
        # By row: the key and the length of a shared prefix that this row is responsible for writing.
        self._pending_prefixes: dict[int, tuple[Hashable, int]] = {}

    def layer(self, index: int) -> tuple[Tensor, Tensor]:
        """Return the keys and the values of layer `index`, each [pages + 1, h_kv, page_size, D], without copying."""
        return getattr(self, f"keys_{index}"), getattr(self, f"values_{index}")

    def reset(self, row: int | None = None, *, pinned: int = 0, clear: bool = True) -> None:
        """Empty a row. In a paged cache, this also frees its pages.

        Args:
            row: The row. By default, all rows.
            pinned: The number of leading positions that will never slide out of the row's window.
            clear: Whether to zero an unpaged row. Pass False only if the attention never reads a masked column.

        Raises:
            ValueError: `pinned` is negative or more than the cache's `prefix`.
        """
        if not 0 <= pinned <= self.prefix:
            raise ValueError(f"Cannot pin {pinned} positions: the cache was made with prefix={self.prefix}.")
        for each in range(self.batch) if row is None else [row]:
            self._invalidate_unwritten_prefix(each)
            self.lengths[each], self.pinned[each], self._host_pinned[each] = 0, pinned, pinned
            if self.paged:
                self.pool.release(each)
            elif clear:
                self._clear([each])

    def has_room(self, length: int, *, pinned: int = 0, prefix_key: Hashable = None, rows: int = 1) -> bool:
        """Return True if the pool has enough pages to call `reserve` with the same arguments for that many `rows`."""
        blocks = self._blocks(min(length, pinned + self.ring))
        shared_blocks = 0 if prefix_key is None else pinned // self.page_size
        return self.pool.has_room(blocks + (rows - 1) * (blocks - shared_blocks), prefix_key)

    def reserve(
        self,
        row: int,
        length: int,
        *,
        pinned: int = 0,
        prefix_key: Hashable = None,
        deferred: bool = False,
        clear: bool = True,
    ) -> int:
        """Reset a row of a paged cache, and give it all the pages that it will need.

        Args:
            row: The row.
            length: The most positions that the row will hold, including the pinned ones.
            pinned: The number of leading positions that never slide out of the window.
            prefix_key: Enables prefix caching. Rows with the same key share the full pages of their pinned positions.
            deferred: True if rows write their prefix in later steps, and not right after this call. A new row then
                writes a shared prefix that is still incomplete itself, instead of waiting for another row.
            clear: Whether to zero the new pages. Pass False only if the attention never reads a masked column.

        Returns:
            The number of leading positions that are already cached. The caller must not write them again.

        Raises:
            ValueError: The pool has too few free pages, `pinned` is more than the cache's `prefix`, or `length` does
                not fit in a cache with `slide=False`.
        """
        self._check_fits(length, pinned)
        self.reset(row, pinned=pinned)
        shared_blocks = pinned // self.page_size
        is_cached = self.pool.has_prefix(prefix_key) and (not deferred or self._is_written(prefix_key))
        cached = shared_blocks * self.page_size if is_cached else 0
        if prefix_key is not None and not cached:
            self._pending_prefixes[row] = prefix_key, shared_blocks * self.page_size
        taken = self.pool.reserve(row, self._blocks(min(length, pinned + self.ring)), prefix_key, shared_blocks)
        if clear:
            self._clear(taken)
        self.lengths[row] = cached
        return cached

    def fill(self, row: int, layers: Sequence[tuple[Tensor, Tensor]], start: int = 0) -> None:
        """Store keys and values that were computed elsewhere, such as those of a saved voice.

        Args:
            row: The row.
            layers: The keys and the values of each layer, each [h_kv, T, D].
            start: The position of the first key.

        Raises:
            ValueError: See `place`.
        """
        if count := layers[0][0].shape[1]:
            (slot_mapping,) = self.place([row], [start], count).slot_mapping
            # Write each run of consecutive slots as a slice, which is much faster than indexing with an array.
            cuts = np.flatnonzero((np.diff(slot_mapping) != 1) | (slot_mapping[1:] % self.page_size == 0)) + 1
            for first, end in pairwise([0, *cuts.tolist(), count]):
                page, offset = divmod(int(slot_mapping[first]), self.page_size)
                for index, parts in enumerate(layers):
                    for stored, part in zip(self.layer(index), parts, strict=True):
                        stored[page, :, offset : offset + end - first] = part[:, first:end]
            self.lengths[row] = start + count

    def place(self, rows: Sequence[int], starts: Sequence[int], count: int = 1) -> AttentionMetadata[NDArray[Any]]:
        """Map new positions to slots. This does not change the cache.

        Args:
            rows: The rows of the step.
            starts: The first new position of each row. A negative value marks the row as padding.
            count: The number of new positions in each row.

        Returns:
            The step's metadata, as NumPy arrays. The block tables have their full, fixed width.

        Raises:
            ValueError: The positions do not fit in the window or in the row's reserved pages, or a cache with
                `slide=False` is full.
        """
        index, first = np.asarray(rows), np.asarray(starts)[:, None]
        positions = np.where(first < 0, -1, first + np.arange(count))
        pinned, block_tables = self._host_pinned[index], self.pool.block_tables[index]
        for start, pins in zip(starts, pinned.tolist(), strict=True):
            self._check_chunk(count, max(0, pins - start))
            self._check_fits(start + count, pins)
        block, offset = np.divmod(column_of(np.maximum(positions, 0), pinned[:, None], self.ring), self.page_size)
        page = np.where(positions < 0, self.pool.null_page, self.pool.block_tables[index[:, None], block])
        if (page[positions >= 0] == self.pool.null_page).any():
            raise ValueError("A position is beyond the pages that were reserved for its row. Reserve the whole length.")
        return AttentionMetadata(index, positions, pinned, page * self.page_size + offset, block_tables)

    def narrow(self, metadata: AttentionMetadata[NDArray[Any]]) -> AttentionMetadata[NDArray[Any]]:
        """Return `metadata` with its block tables cut to the columns in use. This saves work in an eager step."""
        return metadata._replace(
            block_tables=metadata.block_tables[:, : self._blocks(int(metadata.positions.max()) + 1)]
        )

    def place_chunk(self, row: int, start: int, count: int) -> AttentionMetadata[Tensor]:
        """Like `place`, for an eager prefill of one row. Return narrowed metadata as tensors on the cache's device."""
        parts = self.narrow(self.place([row], [start], count))
        return AttentionMetadata(
            *(torch.from_numpy(np.ascontiguousarray(part)).to(self.lengths.device) for part in parts)
        )

    def place_chunks(
        self, rows: Sequence[int], starts: Sequence[int], counts: Sequence[int]
    ) -> AttentionMetadata[NDArray[Any]]:
        """Like `place`, for an eager prefill with a different count in each row. Shorter rows are padded at the end."""
        index, idle = np.asarray(rows), self.place_idle(len(rows), 1)
        positions, slot_mapping = idle.positions.repeat(max(counts), 1), idle.slot_mapping.repeat(max(counts), 1)
        for each, (row, start, count) in enumerate(zip(rows, starts, counts, strict=True)):
            own = self.place([row], [start], count)
            positions[each, :count], slot_mapping[each, :count] = own.positions[0], own.slot_mapping[0]
        return self.narrow(
            AttentionMetadata(index, positions, self._host_pinned[index], slot_mapping, self.pool.block_tables[index])
        )

    def place_idle(self, rows: int, count: int = 1) -> AttentionMetadata[NDArray[Any]]:
        """Return the metadata for `rows` padding rows of `count` positions, which store nothing and see nothing."""
        return self.place([self.batch] * rows, [-1] * rows, count)

    def _is_written(self, prefix_key: Hashable) -> bool:
        """Return True if every row that is responsible for the prefix has finished writing it."""
        pending = [(row, length) for row, (key, length) in self._pending_prefixes.items() if key == prefix_key]
        return all(not length or self.lengths[row] >= length for row, length in pending)

    def _invalidate_unwritten_prefix(self, row: int) -> None:
        """If the row leaves before it has written its prefix, keep later rows from sharing those incomplete pages."""
        prefix_key, length = self._pending_prefixes.pop(row, (None, 0))
        if length and self.lengths[row] < length:
            self.pool.invalidate(prefix_key)

    def _check_chunk(self, count: int, pinned_ahead: int) -> None:
        if count > pinned_ahead + self.window:
            raise ValueError(f"{count} new positions do not fit a window of {self.window}. Pass them in chunks.")

    def _check_fits(self, length: int, pinned: int) -> None:
        if not self.slide and length > pinned + self.window:
            raise ValueError(
                f"The cache is full: {length} positions do not fit in {pinned + self.window}, and it must not "
                "slide. Use shorter segments or a larger window."
            )

    def _blocks(self, columns: int) -> int:
        return -(-columns // self.page_size)

    def _clear(self, pages: list[int]) -> None:
        """Zero the pages. A NaN that an earlier row left in a masked column would still reach the output."""
        index = torch.tensor(pages, dtype=torch.long, device=self.lengths.device)
        for layer in range(self.num_layers):
            for stored in self.layer(layer):
                stored.index_fill_(0, index, 0)


def _zeros(shape: tuple[int, ...], device: torch.device | str | None, dtype: torch.dtype) -> Tensor:
    if torch.device(device or "cpu").type != "cpu":
        return torch.zeros(shape, device=device, dtype=dtype)
    # NumPy allocates zeros lazily, so only the pages that are written take physical memory.
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + ALIGNMENT_BYTES, np.uint8)
    aligned = -raw.ctypes.data % ALIGNMENT_BYTES
    return torch.from_numpy(raw[aligned : aligned + size].view(f"i{dtype.itemsize}")).view(dtype).view(shape)
