"""`StaticShiftKVCache`: the interface that attention layers call, which is compatible with transformers."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tts.cache.mask import column_of, make_fixed_attention_mask
from tts.cache.storage import AttentionMetadata, PagedKVStorage


class StaticShiftKVCache(PagedKVStorage):
    """A sliding-window KV cache whose buffers never change shape or address, for `torch.compile` and CUDA graphs.

    The window is a ring buffer, so the columns are not in time order. Always use the mask from `mask` or from
    `make_fixed_attention_mask`. The buffers are not part of the `state_dict`.

    `update`, `write` and `mask` run inside the step and can be compiled. The methods that manage rows and pages
    (`reset`, `reserve`, `fill`, `place` and others) are inherited from `PagedKVStorage`, and run between steps.
    A cache is not thread-safe.

    Args:
        num_layers: The number of attention layers.
        window: The number of most recent positions that a query sees, including its own.
        batch: The number of rows.
        h_kv: The number of key/value heads.
        head_dim: The size of one head.
        device: Where the buffers are allocated.
        dtype: The type of the stored keys and values.
        prefix: The most positions that a row may pin. Pinned positions never slide out of the window.
        max_chunk: The longest chunk of new positions in which every query sees its own whole window. In a longer
            chunk, the queries share the last `window` positions.
        slide: False for a model that was trained with full attention. A row that outgrows the window then raises.
        page_size: The positions in one page. Setting it makes the cache paged: a row then holds only the pages that
            `reserve` gave it, and `update` needs the metadata from `place`.
        pages: The size of a paged cache's pool. By default, every row can have its full length at once.

    Raises:
        ValueError: A size is not positive, or `prefix` is negative.
    """

    is_compileable = True  # transformers reads this attribute.

    def update(
        self,
        key_states: Tensor,
        value_states: Tensor,
        layer_idx: int,
        cache_kwargs: Mapping[str, Any] | None = None,
        *,
        kwargs: Mapping[str, Any] | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Store one layer's new keys and values, and return all that the queries may attend to.

        Args:
            key_states: The new keys, [B, h_kv, T, D].
            value_states: The new values, [B, h_kv, T, D].
            layer_idx: The layer. Updating the last layer advances the rows' lengths.
            cache_kwargs: The positions, as `cache_position` or `position_ids` ([T] or [B, T], negative for an idle
                row), or as `metadata` (an `AttentionMetadata` of tensors). Without any of them, each row continues
                from its length. Add `gather=False` for a paged attention kernel, which reads the block tables itself.
            kwargs: The name under which transformers passes `cache_kwargs`.

        Returns:
            The keys and the values, each [B, h_kv, columns, D]. With `gather=False`, the pages as `layer` returns them.

        Raises:
            ValueError: The new positions do not fit in the window, a cache with `slide=False` is full, or a paged
                cache got no `metadata`. A compiled step cannot check for a full cache, but `place` does.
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
        """Store `keys` and `values`, each [n, h_kv, T, D], in the slots that `metadata` names.

        Padding writes zeros to the null page. Writing the last `layer` advances the rows' lengths.
        """
        page, offset = metadata.slot_mapping // self.page_size, metadata.slot_mapping % self.page_size
        active = (metadata.positions >= 0)[..., None, None]
        for stored, new in zip(self.layer(layer), (keys, values), strict=True):
            stored[page, :, offset] = torch.where(active, new.transpose(1, 2), 0).to(stored.dtype)
        if layer == self.num_layers - 1:
            reached = metadata.positions.amax(1) + 1
            self.lengths[metadata.rows] = torch.where(reached > 0, reached, self.lengths[metadata.rows])

    def mask(self, where: Tensor | AttentionMetadata[Tensor], dtype: torch.dtype = torch.float32) -> Tensor:
        """Return the additive attention mask for the keys that `update` returns.

        Args:
            where: The same positions ([T] or [B, T]) or `AttentionMetadata` that `update` gets.
            dtype: The type of the mask.

        Returns:
            A tensor [B, 1, T, columns]. See `make_fixed_attention_mask`.
        """
        if isinstance(where, Tensor):
            positions, pinned, columns = where, self.pinned[: self.batch], self.columns
        else:
            positions, pinned, columns = where.positions, where.pinned, where.block_tables.shape[1] * self.page_size
        return make_fixed_attention_mask(
            pinned.shape[0], self.window, positions, pinned.device, dtype,
            pinned=pinned, max_chunk=self.max_chunk, columns=columns,
        )  # fmt: skip

    def get_seq_length(self, layer_idx: int = 0, *, row: int | None = None) -> Tensor:
        """Return the number of positions that a row has seen, including those that slid out of the window.

        Args:
            layer_idx: Ignored, because all layers have the same length. transformers passes it.
            row: The row. By default, the longest one.

        Returns:
            A scalar tensor, so that a compiled step needs no read from the device.
        """
        return self.lengths[: self.batch].max() if row is None else self.lengths[row].clone()

    def get_mask_sizes(self, cache_position: Tensor | int | None = None, layer_idx: int = 0) -> tuple[int, int]:
        """Return the number of columns that `update` returns, and their offset, which is 0. The arguments are ignored.

        transformers calls this. Its own masks assume that columns are in time order, so pass it the one from `mask`.
        """
        return self.columns, 0

    @property
    def is_sliding(self) -> list[bool]:
        """For each layer, whether old positions slide out of the window."""
        return [self.slide] * self.num_layers

    def _dense_metadata(self, count: int, layer: int, options: Mapping[str, Any]) -> AttentionMetadata[Tensor]:
        """Build the metadata for all rows of an unpaged cache, on the device."""
        if self.paged:
            raise ValueError("A paged cache needs `metadata` in `cache_kwargs`. Make it with `place`.")
        rows, pinned = torch.arange(self.batch, device=self.lengths.device), self.pinned[: self.batch]
        positions = options.get("cache_position", options.get("position_ids"))
        if positions is None:
            positions = self.lengths[: self.batch, None] + torch.arange(count, device=rows.device)
        positions = positions.to(rows.device).expand(self.batch, -1)
        self._check_chunk(count, self.prefix)
        # These checks copy the positions to the host, so they run only once per step and never in a compiled one.
        if layer == 0 and (self.prefix or not self.slide) and not torch.compiler.is_compiling():
            for row, pins in zip(positions.tolist(), pinned.tolist(), strict=True):
                self._check_chunk(sum(position >= pins for position in row), 0)
                self._check_fits(max(row) + 1, pins)
        slot_mapping = rows[:, None] * self.page_size + column_of(positions, pinned[:, None], self.ring)
        slot_mapping = torch.where(positions < 0, self.pool.null_page * self.page_size, slot_mapping)
        return AttentionMetadata(rows, positions, pinned, slot_mapping, rows[:, None])


def gather_pages(pages: Tensor, block_tables: Tensor) -> Tensor:
    """Copy each row's pages together: [pages, H, page_size, D] and [n, blocks] -> [n, H, blocks * page_size, D]."""
    heads = torch.arange(pages.shape[1], device=pages.device)
    return pages[block_tables[:, None], heads[:, None]].flatten(2, 3)
