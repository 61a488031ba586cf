"""Attention that reads the cache's pages where they are, in Triton. Importing this needs Triton, but no GPU."""

# mypy: disable-error-code="no-untyped-def,untyped-decorator"

from importlib import import_module

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.runtime.cache import triton_key

QUERIES, COLUMNS = 16, 32  # of a tile; `tl.dot` takes no side under 16


@triton.jit(do_not_specialize=["count", "blocks", "page_size"])  # or a new text or clip could mean compiling
def attend_tile(
    query, keys, values, tables, mask, output, count, blocks, page_size,
    SCALE: tl.constexpr, HEADS: tl.constexpr, GROUP: tl.constexpr, DEPTH: tl.constexpr,
    PADDED: tl.constexpr, QUERIES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Some of the queries that one row puts to one of the cache's heads. So a group reads its keys once."""
    row, head = tl.program_id(0).to(tl.int64), tl.program_id(1)
    place, channel = tl.program_id(2) * QUERIES + tl.arange(0, QUERIES), tl.arange(0, PADDED)
    time, asked, in_head = row * count + place // GROUP, place < count * GROUP, channel < DEPTH
    own = ((time * HEADS + head) * GROUP + place % GROUP)[:, None] * DEPTH + channel[None, :]
    q = tl.load(query + own, asked[:, None] & in_head[None, :], 0.0) * SCALE

    best = tl.full([QUERIES], -1e30, tl.float32)
    total, mixed = tl.zeros([QUERIES], tl.float32), tl.zeros([QUERIES, PADDED], tl.float32)
    width, start = blocks * page_size, 0
    while start < width:
        column = start + tl.arange(0, COLUMNS)
        inside = asked[:, None] & (column < width)[None, :]
        seen = tl.load(mask + time[:, None] * width + column[None, :], inside, -1.0) == 0
        wanted = tl.max(seen.to(tl.int32), 0)
        if tl.max(wanted, 0) > 0:
            page = tl.load(tables + row * blocks + column // page_size, wanted > 0, 0)
            stored = ((page * HEADS + head) * page_size + column % page_size)[:, None] * DEPTH + channel[None, :]
            read = (wanted > 0)[:, None] & in_head[None, :]
            scores = tl.dot(q, tl.trans(tl.load(keys + stored, read, 0.0)), input_precision="ieee")
            scores = tl.where(seen, scores, -float("inf"))
            higher = tl.maximum(best, tl.max(scores, 1))
            kept, weights = tl.exp(best - higher), tl.exp(scores - higher[:, None])
            best, total = higher, total * kept + tl.sum(weights, 1)
            mixed = mixed * kept[:, None] + tl.dot(weights, tl.load(values + stored, read, 0.0), input_precision="ieee")
        start += COLUMNS
    # An idle place sees nothing, and gets zeros. Any other's total is at least one.
    tl.store(output + own, mixed / tl.maximum(total, 1e-30)[:, None], asked[:, None] & in_head[None, :])


def constants(heads: int, pages: tuple[int, ...], scale: float) -> dict[str, float]:
    _, stored_heads, _, depth = pages
    return {
        "SCALE": scale, "HEADS": stored_heads, "GROUP": heads // stored_heads, "DEPTH": depth,
        "PADDED": max(16, 1 << (depth - 1).bit_length()), "QUERIES": QUERIES, "COLUMNS": COLUMNS,
    }  # fmt: skip


@torch.library.triton_op("shiftvoice_cuda::attend", mutates_args=())
def attend(query: Tensor, keys: Tensor, values: Tensor, tables: Tensor, mask: Tensor, scale: float) -> Tensor:
    """query: [n, T, H, D]; keys, values: [pages, h_kv, page size, D]; tables: [n, blocks]; mask: the cache's own."""
    query = query.contiguous()
    (rows, count, heads, _), output = query.shape, torch.empty_like(query)
    tiles = (count * (heads // keys.shape[1]) + QUERIES - 1) // QUERIES
    torch.library.wrap_triton(attend_tile)[rows, keys.shape[1], tiles](
        query, keys, values, tables.contiguous(), mask.contiguous(), output, count, tables.shape[1], keys.shape[2],
        **constants(heads, keys.shape, scale),
    )  # fmt: skip
    return output


def prepare() -> None:
    """Does the seconds of work that come before a process's first launch and need no GPU, so that forks inherit it."""
    import_module("torch._dynamo")  # as an operator does when it is first called
    triton_key()  # a checksum of all Triton
