"""These need Triton, which comes with torch's CUDA build. `make check-cuda-build` runs them with no GPU."""

import pytest
import torch
from support.cuda import INTERPRETED, dense_attention

from tts.cache import AttentionMetadata, StaticShiftKVCache

triton = pytest.importorskip("triton")

# Query heads, KV heads, head size, new positions, page size and window.
SHAPES = {
    "one position": (4, 4, 64, 1, 32, 40),
    "grouped queries": (4, 2, 128, 1, 16, 40),
    "a grouped prefill of several tiles": (6, 2, 16, 13, 8, 40),
    "an unpaged ring of odd sizes": (2, 2, 20, 16, None, 42),
}


@pytest.mark.skipif(not (INTERPRETED or torch.cuda.is_available()), reason="needs a GPU, or TRITON_INTERPRET=1")
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_triton_attention_equals_dense(shape, gpu):
    from tts.backends.cuda.triton_attention import attend

    (heads, stored, depth, count, page, window), device = shape, "cpu" if INTERPRETED else "cuda"
    torch.manual_seed(0)
    cache = StaticShiftKVCache(1, window, 3, stored, depth, device, prefix=9, max_chunk=count, page_size=page)
    for row, pinned in ((2, 0), (0, 9), (1, 3)) if page else ():
        cache.reserve(row, 200, pinned=pinned)
    for pages in cache.layer(0):
        pages[:-1].normal_()
    # The rows have wrapped around the ring, not wrapped yet, are padding, and are empty.
    parts = cache.place([1, 0, cache.batch, 2], [150, 20, -1, 0], count)
    metadata = AttentionMetadata(*(torch.tensor(part, device=device) for part in parts))
    query = 3 * torch.randn(4, heads, count, depth, device=device).transpose(1, 2)
    arguments = query, *cache.layer(0), metadata.block_tables, cache.mask(metadata), depth**-0.5
    torch.testing.assert_close(attend(*arguments), dense_attention(*arguments), atol=2e-5, rtol=1e-4)


@pytest.mark.skipif(INTERPRETED, reason="Triton's interpreter replaces its compiler")
@pytest.mark.parametrize("architecture", [90, 120])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_triton_attention_compiles(architecture, shape):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from tts.backends.cuda.triton_attention import attention_kernel, constants

    heads, stored, depth = shape[:3]
    fixed = constants(heads, (1, stored, 1, depth), depth**-0.5)
    types = dict.fromkeys(attention_kernel.arg_names, "*fp32")
    types |= {"block_tables": "*i64", "count": "i32", "blocks": "i32", "page_size": "i32"}
    source = ASTSource(attention_kernel, types | dict.fromkeys(fixed, "constexpr"), fixed)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32))
    assert compiled.asm["cubin"] and f".target sm_{architecture}" in compiled.asm["ptx"]
    assert compiled.metadata.shared <= 99 * 1024  # The shared memory limit of a block on sm_120.
