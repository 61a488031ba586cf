"""The KV cache and the chunked prefill of a model with long prompts, whose rows share a prefix."""

from collections import deque
from itertools import pairwise

import torch

from tts.cache import StaticShiftKVCache
from tts.models.runner import ModelRunner, State, Step

PAGE_SIZE = 16
PAGES_PER_ROW = 16  # Enough for a typical sentence, up to its length cap.
CPU_PREFILL_POSITIONS = 3 * PAGE_SIZE  # In one chunk, so that a long prompt delays other rows by about two steps.
GPU_PREFILL_POSITIONS, GPU_PREFILL_ROWS = 8 * PAGE_SIZE, 32


def paged_cache(
    layers: int, heads: tuple[int, int], device: torch.device, rows: int, *, prefix: int, body: int, branches: int = 1
) -> StaticShiftKVCache:
    """Return a cache with pages for a typical segment in every row, and for the longest possible one besides.

    Args:
        layers: The number of attention layers.
        heads: The number of key-value heads, and the head size.
        device: Where the cache is allocated.
        rows: The number of batch rows.
        prefix: The most positions that rows may share.
        body: The most positions after those.
        branches: The most cache rows that one batch row uses.
    """
    pages = rows * PAGES_PER_ROW + branches * ((prefix + body) // PAGE_SIZE + 1)
    return StaticShiftKVCache(
        layers, body, branches * rows, *heads, device, prefix=prefix, slide=False, page_size=PAGE_SIZE, pages=pages
    )


class ChunkedPrefillRunner(ModelRunner[Step, State]):
    """Prefills one chunk in each step. A CPU takes one row at a time, and a GPU takes many."""

    writes_prefix_in_prefill = True

    def batchable_with(self, row: int) -> list[int]:
        return super().batchable_with(row)[: GPU_PREFILL_ROWS - 1] if self.executor.on_gpu else []

    def prefill_chunks(self, cached: int, prefix: int, end: int) -> deque[tuple[int, int]]:
        """Split the positions from `cached` to `end` into ranges.

        The cuts are the same whether or not the prefix is cached, so that a seed always gives the same samples.
        """
        shared = prefix // PAGE_SIZE * PAGE_SIZE
        size = GPU_PREFILL_POSITIONS if self.executor.on_gpu else CPU_PREFILL_POSITIONS
        return deque(pairwise([*range(cached, shared, size), *range(shared, end, size), end]))
