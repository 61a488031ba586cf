import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tts.cache import AttentionMetadata, StaticShiftKVCache, make_fixed_attention_mask


def sequence(length, heads=2, depth=8, seed=0):
    """Return random queries, keys and values, each [1, heads, length, depth]."""
    return torch.randn(3, 1, heads, length, depth, generator=torch.Generator().manual_seed(seed))


def dense(qkv, window, pinned=0):
    position = torch.arange(qkv.shape[3])
    age = position[:, None] - position
    return F.scaled_dot_product_attention(*qkv, (age >= 0) & ((age < window) | (position < pinned)))


def attend(cache, qkv, positions):
    keys, values = cache.update(qkv[1], qkv[2], 0, {"cache_position": positions})
    return F.scaled_dot_product_attention(qkv[0], keys, values, cache.mask(positions))


def in_chunks(cache, qkv, sizes):
    chunks = torch.arange(qkv.shape[3]).split(sizes)
    return torch.cat([attend(cache, qkv[..., chunk, :], chunk) for chunk in chunks], 2)


def test_documented_api_matches_dense():
    qkv, cache = sequence(30), StaticShiftKVCache(2, 8, 1, 2, 8, "cpu", torch.float32)
    for chunk in torch.arange(30).split([5] + [1] * 25):
        keys, values = cache.update(qkv[1][:, :, chunk], qkv[2][:, :, chunk], 1, {"cache_position": chunk})
        mask = make_fixed_attention_mask(1, 8, chunk, "cpu", torch.float32)
        assert mask.shape == (1, 1, len(chunk), 8) and keys.shape == values.shape == (1, 2, 8, 8)
        got = F.scaled_dot_product_attention(qkv[0][:, :, chunk], keys, values, mask)
        torch.testing.assert_close(got, dense(qkv, 8)[:, :, chunk])
    assert isinstance(cache, torch.nn.Module) and not cache.state_dict()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_dtype_is_preserved(dtype):
    cache = StaticShiftKVCache(1, 4, 1, 2, 8, "cpu", dtype)
    keys, _ = cache.update(*sequence(2)[1:].to(dtype), 0)
    assert keys.dtype == cache.mask(torch.arange(2), dtype).dtype == dtype
    assert torch.equal(keys[:, :, :2], sequence(2)[1].to(dtype))


def test_oversized_chunk_raises():
    with pytest.raises(ValueError, match="window of 4"):
        attend(StaticShiftKVCache(1, 4, 1, 2, 8), sequence(5), torch.arange(5))


@pytest.mark.parametrize(("heads", "window", "depth"), [(1, 4, 8), (3, 512, 64)])
def test_sliding_on_two_threads(heads, window, depth):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        qkv = sequence(window + 20, heads, depth)
        got = in_chunks(StaticShiftKVCache(1, window, 1, heads, depth), qkv, [window] + [1] * 20)
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(got, dense(qkv, window))


def test_max_chunk_keeps_needed_keys():
    qkv = sequence(320)
    got = in_chunks(StaticShiftKVCache(1, 250, 1, 2, 8, max_chunk=16), qkv, 16)
    torch.testing.assert_close(got, dense(qkv, 250))


def test_late_and_idle_rows_are_isolated():
    cache, (old, new, other) = StaticShiftKVCache(1, 6, 2, 2, 8), (sequence(9, seed=seed) for seed in range(3))
    for step in range(4):
        attend(cache, torch.cat([old, other], 1)[..., [step], :], torch.tensor([step]))
    for step in range(5):
        got = attend(cache, torch.cat([new, other * np.nan], 1)[..., [step], :], torch.tensor([[step], [-1]]))
        torch.testing.assert_close(got[:1], dense(new, 6)[:, :, [step]])
    assert [cache.get_seq_length(row=row) for row in range(2)] == [5, 4]
    got = attend(cache, torch.cat([new, other], 1)[..., [4], :], torch.tensor([[-1], [4]]))
    torch.testing.assert_close(got[1:], dense(other, 6)[:, :, [4]])


def test_reset_clears_nan():
    cache = StaticShiftKVCache(1, 6, 1, 2, 8)
    in_chunks(cache, sequence(6) * np.nan, 3)
    cache.reset(0)
    torch.testing.assert_close(in_chunks(cache, sequence(4), 1), dense(sequence(4), 6))


def test_seq_length_and_mask_sizes():
    cache = StaticShiftKVCache(1, 4, 1, 2, 8)
    assert cache.get_seq_length() == 0 and cache.is_sliding == [True]
    for seen in range(1, 7):
        keys, _ = cache.update(*sequence(1)[1:], 0)
        assert cache.get_seq_length() == seen
        assert cache.get_mask_sizes(torch.tensor([seen]), 0) == (keys.shape[2], 0)
        assert (cache.mask(torch.tensor([seen - 1])) == 0).sum() == min(seen, 4)


def test_update_compiles_to_one_graph():
    cache, graphs, qkv = StaticShiftKVCache(1, 4, 1, 2, 8), [], sequence(9)

    def step(qkv, positions):
        return attend(cache, qkv, positions), cache.get_mask_sizes(positions), cache.get_seq_length()

    compiled = torch.compile(step, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    got = torch.cat([compiled(qkv[..., [at], :], torch.tensor([at]))[0] for at in range(9)], 2)
    torch.testing.assert_close(got, dense(qkv, 4))
    assert len(graphs) == 1 and not any(node.target in ("item", "tolist") for node in graphs[0].graph.nodes)


def test_full_static_cache_raises():
    cache = StaticShiftKVCache(1, 4, 1, 2, 8, slide=False)
    in_chunks(cache, sequence(4), 2)
    assert cache.is_sliding == [False]
    with pytest.raises(ValueError, match="full"):
        attend(cache, sequence(1), torch.tensor([4]))
    with pytest.raises(ValueError, match="full"):
        cache.place([0], [4])


@settings(max_examples=60)
@given(st.integers(1, 9), st.integers(0, 7), st.lists(st.integers(1, 5), min_size=1, max_size=12))
def test_prefix_and_chunks_match_dense(window, pinned, sizes):
    sizes = [min(size, window) for size in sizes]
    cache, qkv = StaticShiftKVCache(1, window, 1, 2, 8, prefix=7, max_chunk=max(sizes)), sequence(sum(sizes))
    cache.reset(0, pinned=pinned)
    torch.testing.assert_close(in_chunks(cache, qkv, sizes), dense(qkv, window, pinned))


VOICES = {name: sequence(length, seed=length) for name, length in (("a", 3), ("b", 8), ("c", 11))}
ACTIONS = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from([*VOICES, "leave", "step", "step", "step"])), max_size=60
)


@settings(max_examples=60)
@given(st.integers(1, 5), st.integers(2, 9), st.integers(6, 30), ACTIONS)
def test_paged_cache_matches_dense_without_leaks(page_size, window, pages, actions):
    cache = StaticShiftKVCache(1, window, 4, 2, 8, prefix=11, page_size=page_size, pages=pages)
    rows, length = {}, 200
    for number, (row, action) in enumerate(actions):
        if action != "step":
            cache.reset(row)
            rows.pop(row, None)
        if action in VOICES and cache.has_room(length, pinned=(pinned := VOICES[action].shape[3]), prefix_key=action):
            present = cache.reserve(row, length, pinned=pinned, prefix_key=action)
            cache.fill(row, [tuple(VOICES[action][1:, 0, :, present:])], present)
            qkv = torch.cat([VOICES[action], sequence(60, seed=100 + number)], 3)
            rows[row] = [pinned, qkv, dense(qkv, window, pinned)]
        if action == "step" and rows:
            starts = [state[0] for state in rows.values()]
            metadata = AttentionMetadata(*map(torch.from_numpy, cache.place([*rows, 4], [*starts, -1])))
            new = torch.cat([*(qkv[..., [at], :] for at, qkv, _ in rows.values()), sequence(1) * np.nan], 1)
            keys, values = cache.update(new[1], new[2], 0, {"metadata": metadata})
            got = F.scaled_dot_product_attention(new[0], keys, values, cache.mask(metadata))
            for index, state in enumerate(rows.values()):
                torch.testing.assert_close(got[index], state[2][0, :, [state[0]]])
                state[0] += 1
    cache.reset()
    assert cache.pool.in_use == 0 and cache.pool.has_room(pages)


def test_prefix_sharing_and_full_pool():
    cache = StaticShiftKVCache(1, 8, 3, 2, 8, prefix=8, page_size=4, pages=6)
    assert [cache.reserve(row, 16, pinned=8, prefix_key="voice") for row in range(2)] == [0, 8]
    assert (cache.pool.block_tables[0, :2] == cache.pool.block_tables[1, :2]).all() and cache.pool.in_use == 6
    assert not cache.has_room(16, pinned=8, prefix_key="voice")
    with pytest.raises(ValueError, match="no room"):
        cache.reserve(2, 16, pinned=8, prefix_key="voice")


def test_deferred_prefix_is_shared_once_written():
    cache = StaticShiftKVCache(1, 8, 3, 2, 8, prefix=8, page_size=4)
    assert [cache.reserve(row, 16, pinned=8, prefix_key="voice", deferred=True) for row in range(2)] == [0, 0]
    for row in range(2):
        cache.fill(row, [tuple(VOICES["b"][1:, 0])])
    assert cache.reserve(2, 16, pinned=8, prefix_key="voice", deferred=True) == 8


def test_unreserved_position_raises():
    cache = StaticShiftKVCache(1, 16, 1, 2, 8, page_size=4)
    cache.reserve(0, 6)
    with pytest.raises(ValueError, match="reserved"):
        cache.place([0], [8])
