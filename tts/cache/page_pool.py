"""The page allocator of the KV cache, with prefix caching. It runs on the host and holds no keys or values."""

from collections import OrderedDict
from collections.abc import Hashable

import numpy as np


class PagePool:
    """Assigns pages to rows. A shared prefix stays cached after its last row leaves, until it is evicted (LRU)."""

    def __init__(self, pages: int, rows: int, blocks: int) -> None:
        self.null_page = pages  # It is always zero, and fills the unused entries of the block tables.
        self.block_tables = np.full((rows + 1, blocks), self.null_page)  # The last row is for padding.
        self._free = list(reversed(range(pages)))  # A stack, so that as few pages as possible take physical memory.
        self._private: dict[int, list[int]] = {}  # By row: the pages that it does not share.
        self._prefix_of: dict[int, Hashable] = {}
        self._prefixes: OrderedDict[Hashable, list[int]] = OrderedDict()  # The least recently used comes first.

    @property
    def in_use(self) -> int:
        """The number of pages that some row uses. Cached prefixes that no row uses do not count."""
        return self.null_page - len(self._free) - sum(len(self._prefixes[key]) for key in self._unused_prefixes())

    def has_prefix(self, key: Hashable) -> bool:
        return key in self._prefixes

    def has_room(self, blocks: int, key: Hashable = None) -> bool:
        attached = len(self._prefixes[key]) if key in self._prefix_of.values() else 0
        return blocks - attached <= self.null_page - self.in_use

    def reserve(self, row: int, blocks: int, key: Hashable = None, shared_blocks: int = 0) -> list[int]:
        """Give `row` a block table of `blocks` pages. It shares the first `shared_blocks` with other rows of `key`.

        Returns:
            The newly allocated pages, which hold stale values.
        """
        self.release(row)
        if not self.has_room(blocks, key):
            raise ValueError(f"The cache has no room for {blocks} more pages. Release a row, or give it more pages.")
        shared = self._prefixes.pop(key, [])
        while len(self._free) < blocks - len(shared):
            self._free += self._prefixes.pop(self._unused_prefixes()[0])
        taken = [self._free.pop() for _ in range(blocks - len(shared))]
        table = shared + taken
        self.block_tables[row, :blocks] = table
        if key is None:
            self._private[row] = table
        else:
            self._prefixes[key], self._private[row] = table[:shared_blocks], table[shared_blocks:]
            self._prefix_of[row] = key
        return taken

    def release(self, row: int) -> None:
        self._free += reversed(self._private.pop(row, []))
        self._prefix_of.pop(row, None)
        self.block_tables[row] = self.null_page

    def invalidate(self, key: Hashable) -> None:
        """Keep new rows from sharing this prefix. Once its current rows have left, it is the first to be evicted."""
        if key in self._prefixes:
            self._prefixes[unreachable_key := object()] = self._prefixes.pop(key)
            self._prefixes.move_to_end(unreachable_key, last=False)
            self._prefix_of = {row: unreachable_key if own == key else own for row, own in self._prefix_of.items()}

    def _unused_prefixes(self) -> list[Hashable]:
        used = set(self._prefix_of.values())
        return [key for key in self._prefixes if key not in used]
