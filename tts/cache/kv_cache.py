"""`StaticShiftKVCache`: keys and values in buffers whose shapes and addresses never change."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tts.cache.mask import column_of, make_fixed_attention_mask
from tts.cache.page_pool import PagePool

Array = TypeVar("Array", Tensor, NDArray[Any])


class AttentionMetadata(NamedTuple, Generic[Array]):
    """Where T new positions of n rows go. Made on the host by `place`, and passed to the step as tensors."""

    rows: Array  # [n]
    positions: Array  # [n, T], negative where idle
    pinned: Array  # [n]
    slot_mapping: Array  # [n, T] page * page_size + offset
    block_tables: Array  # [n, blocks] the pages that make up each row's columns


class StaticShiftKVCache(nn.Module):
    """A sliding window of `window` positions for each of `batch` rows.

    prefix: the most positions that a row may pin in front of its window.
    max_chunk: the longest chunk whose every query must see its own whole window. In a longer one, the
        queries share the last `window` positions.
    slide: False for a model trained with full attention. A row that outgrows the window then raises.
    page_size, pages: store rows in a pool of pages. A row then holds only what `reserve` asked for,
        and steps go through `place`.
    """

    is_compileable = True
    lengths: Tensor
    pinned: Tensor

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
        self.page_size = page_size or prefix + self.ring  # unpaged is one page a row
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
        self._host_pinned = np.zeros(batch + 1, np.int64)
        self._pending_prefixes: dict[
            int, tuple[Hashable, int]
        ] = {}  # by row: a shared prefix that it must write, and its length

    # In the step: fixed shapes and no host reads.

    def update(
        self,
        key_states: Tensor,
        value_states: Tensor,
        layer_idx: int,
        cache_kwargs: Mapping[str, Any] | None = None,
        *,
        kwargs: Mapping[str, Any] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Store [B, h_kv, T, D], and return all keys and values as [B, h_kv, columns, D].

        The positions are `cache_position` or `position_ids` ([T] or [B, T], negative for an idle row),
        or a `metadata`. With none of them, every row goes on from where it was.
        With `gather=False` the pages come back as they lie, for an attention that reads the block tables.
        """
        options = cache_kwargs or kwargs or {}
        metadata = options.get("metadata") or self._dense_metadata(key_states.shape[2], layer_idx, options)
        self.write(key_states, value_states, layer_idx, metadata)
        keys, values = self.layer(layer_idx)
        if not options.get("gather", True):
            return keys, values
        if "metadata" not in options:
            return keys[: self.batch], values[: self.batch]
        return gather_pages(keys, metadata.block_tables), gather_pages(values, metadata.block_tables)

    def write(self, keys: Tensor, values: Tensor, layer: int, metadata: AttentionMetadata[Tensor]) -> None:
        page, offset = metadata.slot_mapping // self.page_size, metadata.slot_mapping % self.page_size
        active = (metadata.positions >= 0)[..., None, None]
        for stored, new in zip(self.layer(layer), (keys, values), strict=True):
            stored[page, :, offset] = torch.where(active, new.transpose(1, 2), 0).to(stored.dtype)
        if layer == self.num_layers - 1:
            reached = metadata.positions.amax(1) + 1
            self.lengths[metadata.rows] = torch.where(reached > 0, reached, self.lengths[metadata.rows])

    def mask(self, where: Tensor | AttentionMetadata[Tensor], dtype: torch.dtype = torch.float32) -> Tensor:
        """The mask that goes with `update` for the same positions or placement."""
        if isinstance(where, Tensor):
            positions, pinned, columns = where, self.pinned[: self.batch], self.columns
        else:
            positions, pinned, columns = where.positions, where.pinned, where.block_tables.shape[1] * self.page_size
        return make_fixed_attention_mask(
            pinned.shape[0], self.window, positions, pinned.device, dtype,
            pinned=pinned, max_chunk=self.max_chunk, columns=columns,
        )  # fmt: skip

    def layer(self, index: int) -> tuple[Tensor, Tensor]:
        """One layer's pages of keys and values, [pages + 1, h_kv, page_size, D]."""
        return getattr(self, f"keys_{index}"), getattr(self, f"values_{index}")

    def get_seq_length(self, layer_idx: int = 0, *, row: int | None = None) -> Tensor:
        """The positions that `row`, or the longest row, has seen, those that slid out included."""
        return self.lengths[: self.batch].max() if row is None else self.lengths[row].clone()

    def get_mask_sizes(self, cache_position: Tensor | int | None = None, layer_idx: int = 0) -> tuple[int, int]:
        """The length and offset of what `update` returns. Columns are in ring order: use our mask with them."""
        return self.columns, 0

    @property
    def is_sliding(self) -> list[bool]:
        return [self.slide] * self.num_layers

    # On the host, between steps.

    def reset(self, row: int | None = None, *, pinned: int = 0, clear: bool = True) -> None:
        """Empty `row`, or all rows. Its first `pinned` positions will never slide out.

        clear: False leaves old values in its columns, for an attention that never reads a masked one.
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

    def has_room(self, length: int, *, pinned: int = 0, prefix_key: Hashable = None) -> bool:
        return self.pool.has_room(self._blocks(min(length, pinned + self.ring)), prefix_key)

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
        """Reset a paged row, and give it the pages for `length` positions.

        Rows with the same `prefix_key` key hold one copy of the whole pages of their pinned prefix.
        Returns how many positions are there already, and must not be written again.
        late: rows write their prefix some steps after they join. Until they have, each writes it rather than wait.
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
        """Store keys and values that were computed elsewhere, [h_kv, T, D] for each layer, from `start` on."""
        if count := layers[0][0].shape[1]:
            (slot_mapping,) = self.place([row], [start], count).slot_mapping
            cuts = np.flatnonzero((np.diff(slot_mapping) != 1) | (slot_mapping[1:] % self.page_size == 0)) + 1
            for first, end in pairwise([0, *cuts.tolist(), count]):  # slices are far quicker to write than indices
                page, offset = divmod(int(slot_mapping[first]), self.page_size)
                for index, parts in enumerate(layers):
                    for stored, part in zip(self.layer(index), parts, strict=True):
                        stored[page, :, offset : offset + end - first] = part[:, first:end]
            self.lengths[row] = start + count

    def place(self, rows: Sequence[int], starts: Sequence[int], count: int = 1) -> AttentionMetadata[NDArray[Any]]:
        """Map the `count` positions from each of `starts` to slots."""
        index, first = np.asarray(rows), np.asarray(starts)[:, None]
        positions = np.where(first < 0, -1, first + np.arange(count))
        pinned, block_tables = self._host_pinned[index], self.pool.block_tables[index]
        for start, pins in zip(starts, pinned.tolist(), strict=True):
            self._check_chunk(count, max(0, pins - start))
            self._check_fits(start + count, pins)
        block, offset = np.divmod(column_of(np.maximum(positions, 0), pinned[:, None], self.ring), self.page_size)
        page = np.where(positions < 0, self.pool.null_page, self.pool.block_tables[index[:, None], block])
        if (page[positions >= 0] == self.pool.null_page).any():
            raise ValueError("A row has run past the pages that were reserved for it. Reserve its whole length.")
        return AttentionMetadata(index, positions, pinned, page * self.page_size + offset, block_tables)

    def narrow(self, metadata: AttentionMetadata[NDArray[Any]]) -> AttentionMetadata[NDArray[Any]]:
        """For eager work, whose tables need be no wider than the columns in use."""
        return metadata._replace(
            block_tables=metadata.block_tables[:, : self._blocks(int(metadata.positions.max()) + 1)]
        )

    def place_chunk(self, row: int, start: int, count: int) -> AttentionMetadata[Tensor]:
        """The placement for an eager prefill of one row, on the cache's device."""
        parts = self.narrow(self.place([row], [start], count))
        return AttentionMetadata(
            *(torch.from_numpy(np.ascontiguousarray(part)).to(self.lengths.device) for part in parts)
        )

    def place_chunks(
        self, rows: Sequence[int], starts: Sequence[int], counts: Sequence[int]
    ) -> AttentionMetadata[NDArray[Any]]:
        """For an eager prefill of several rows. Those with fewer positions end in idle ones."""
        index, idle = np.asarray(rows), self.place_idle(len(rows), 1)
        positions, slot_mapping = idle.positions.repeat(max(counts), 1), idle.slot_mapping.repeat(max(counts), 1)
        for each, (row, start, count) in enumerate(zip(rows, starts, counts, strict=True)):
            own = self.place([row], [start], count)
            positions[each, :count], slot_mapping[each, :count] = own.positions[0], own.slot_mapping[0]
        return self.narrow(
            AttentionMetadata(index, positions, self._host_pinned[index], slot_mapping, self.pool.block_tables[index])
        )

    def place_idle(self, rows: int, count: int = 1) -> AttentionMetadata[NDArray[Any]]:
        """Places in a step that write nothing and see nothing."""
        return self.place([self.batch] * rows, [-1] * rows, count)

    def _is_written(self, prefix_key: Hashable) -> bool:
        pending = [(row, length) for row, (key, length) in self._pending_prefixes.items() if key == prefix_key]
        return all(not length or self.lengths[row] >= length for row, length in pending)

    def _invalidate_unwritten_prefix(self, row: int) -> None:
        """A row that failed or left before it wrote its prefix must not hand empty pages to later rows."""
        prefix_key, length = self._pending_prefixes.pop(row, (None, 0))
        if length and self.lengths[row] < length:
            self.pool.invalidate(prefix_key)

    def _dense_metadata(self, count: int, layer: int, options: Mapping[str, Any]) -> AttentionMetadata[Tensor]:
        if self.paged:
            raise ValueError("A paged cache needs a `metadata`. Make one with `place`.")
        rows, pinned = torch.arange(self.batch, device=self.lengths.device), self.pinned[: self.batch]
        positions = options.get("cache_position", options.get("position_ids"))
        if positions is None:
            positions = self.lengths[: self.batch, None] + torch.arange(count, device=rows.device)
        positions = positions.to(rows.device).expand(self.batch, -1)
        self._check_chunk(count, self.prefix)
        if layer == 0 and (self.prefix or not self.slide) and not torch.compiler.is_compiling():
            for row, pins in zip(positions.tolist(), pinned.tolist(), strict=True):
                self._check_chunk(sum(position >= pins for position in row), 0)
                self._check_fits(max(row) + 1, pins)
        slot_mapping = rows[:, None] * self.page_size + column_of(positions, pinned[:, None], self.ring)
        slot_mapping = torch.where(positions < 0, self.pool.null_page * self.page_size, slot_mapping)
        return AttentionMetadata(rows, positions, pinned, slot_mapping, rows[:, None])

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
        """A NaN that an earlier row left in a masked column would still reach the output."""
        index = torch.tensor(pages, dtype=torch.long, device=self.lengths.device)
        for layer in range(self.num_layers):
            for stored in self.layer(layer):
                stored.index_fill_(0, index, 0)


def gather_pages(pages: Tensor, block_tables: Tensor) -> Tensor:
    """[pages, H, page_size, D] and [n, blocks] -> [n, H, blocks * page_size, D]."""
    heads = torch.arange(pages.shape[1], device=pages.device)
    return pages[block_tables[:, None], heads[:, None]].flatten(2, 3)


def _zeros(shape: tuple[int, ...], device: torch.device | str | None, dtype: torch.dtype) -> Tensor:
    if torch.device(device or "cpu").type != "cpu":
        return torch.zeros(shape, device=device, dtype=dtype)
    # NumPy's zeros take no memory until they are written, so a pool costs only the pages that get used.
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.zeros(size + 64, np.uint8)
    aligned = -raw.ctypes.data % 64
    return torch.from_numpy(raw[aligned : aligned + size].view(f"i{dtype.itemsize}")).view(dtype).view(shape)
