"""Paged attention in Triton, with an online softmax as in FlashAttention. Importing this needs Triton, but no GPU."""

# mypy: disable-error-code="no-untyped-def,untyped-decorator"

from importlib import import_module

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.runtime.cache import triton_key

BLOCK_M, BLOCK_N = 16, 32  # The queries and the key columns of one tile. `tl.dot` needs at least 16 of each.


# If Triton specialized on these sizes, a new text or voice clip could trigger a compilation.
@triton.jit(do_not_specialize=["count", "blocks", "page_size"])
def attention_kernel(
    query, keys, values, block_tables, mask, output, count, blocks, page_size,
    SCALE: tl.constexpr, KV_HEADS: tl.constexpr, GROUP: tl.constexpr, HEAD_DIM: tl.constexpr,
    BLOCK_D: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    """Attend with BLOCK_M queries of one row to one KV head. The query heads of a group share the loads of its keys."""
    row, head = tl.program_id(0).to(tl.int64), tl.program_id(1)
    query_index, channel = tl.program_id(2) * BLOCK_M + tl.arange(0, BLOCK_M), tl.arange(0, BLOCK_D)
    token, is_query, in_head = row * count + query_index // GROUP, query_index < count * GROUP, channel < HEAD_DIM
    q_offsets = ((token * KV_HEADS + head) * GROUP + query_index % GROUP)[:, None] * HEAD_DIM + channel[None, :]
    q = tl.load(query + q_offsets, is_query[:, None] & in_head[None, :], 0.0) * SCALE

    row_max = tl.full([BLOCK_M], -1e30, tl.float32)
    row_sum, acc = tl.zeros([BLOCK_M], tl.float32), tl.zeros([BLOCK_M, BLOCK_D], tl.float32)
    width, start = blocks * page_size, 0
    while start < width:
        column = start + tl.arange(0, BLOCK_N)
        inside = is_query[:, None] & (column < width)[None, :]
        visible = tl.load(mask + token[:, None] * width + column[None, :], inside, -1.0) == 0
        needed = tl.max(visible.to(tl.int32), 0)
        if tl.max(needed, 0) > 0:  # Skip a tile that is entirely masked.
            page = tl.load(block_tables + row * blocks + column // page_size, needed > 0, 0)
            slot = (page * KV_HEADS + head) * page_size + column % page_size
            kv_offsets = slot[:, None] * HEAD_DIM + channel[None, :]
            kv_mask = (needed > 0)[:, None] & in_head[None, :]
            scores = tl.dot(q, tl.trans(tl.load(keys + kv_offsets, kv_mask, 0.0)), input_precision="ieee")
            scores = tl.where(visible, scores, -float("inf"))
            new_max = tl.maximum(row_max, tl.max(scores, 1))
            rescale, weights = tl.exp(row_max - new_max), tl.exp(scores - new_max[:, None])
            row_max, row_sum = new_max, row_sum * rescale + tl.sum(weights, 1)
            acc = acc * rescale[:, None] + tl.dot(
                weights, tl.load(values + kv_offsets, kv_mask, 0.0), input_precision="ieee"
            )
        start += BLOCK_N
    # A padding query sees no column and gets zeros. For any other query, `row_sum` is at least 1.
    tl.store(output + q_offsets, acc / tl.maximum(row_sum, 1e-30)[:, None], is_query[:, None] & in_head[None, :])


def constants(heads: int, pages: tuple[int, ...], scale: float) -> dict[str, float]:
    """Return the kernel's compile-time arguments, for `heads` query heads and pages of the shape `pages`."""
    _, kv_heads, _, head_dim = pages
    return {
        "SCALE": scale, "KV_HEADS": kv_heads, "GROUP": heads // kv_heads, "HEAD_DIM": head_dim,
        "BLOCK_D": max(16, 1 << (head_dim - 1).bit_length()), "BLOCK_M": BLOCK_M, "BLOCK_N": BLOCK_N,
    }  # fmt: skip


@torch.library.triton_op("shiftvoice_cuda::attend", mutates_args=())
def attend(query: Tensor, keys: Tensor, values: Tensor, block_tables: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Return the attention's output, [n, T, H, D].

    Args:
        query: [n, T, H, D].
        keys: [pages, h_kv, page_size, D].
        values: The same shape as `keys`.
        block_tables: [n, blocks].
        mask: The result of `StaticShiftKVCache.mask`.
        scale: The factor for the scores.
    """
    query = query.contiguous()
    (rows, count, heads, _), output = query.shape, torch.empty_like(query)
    tiles = (count * (heads // keys.shape[1]) + BLOCK_M - 1) // BLOCK_M
    torch.library.wrap_triton(attention_kernel)[rows, keys.shape[1], tiles](
        query, keys, values, block_tables.contiguous(), mask.contiguous(), output,
        count, block_tables.shape[1], keys.shape[2], **constants(heads, keys.shape, scale),
    )  # fmt: skip
    return output


def prepare() -> None:
    """Do the seconds of setup that precede a process's first launch and need no GPU, so that forks inherit them."""
    import_module("torch._dynamo")  # A custom operator imports this on its first call.
    triton_key()  # This hashes all of Triton's files.
