import platform
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from tts.backends.cpu import kernels
from tts.backends.cpu.packed import Packed
from tts.backends.cpu.winograd import WinogradBranches
from tts.cache import Placement, StaticShiftKVCache
from tts.cache.store import gather_pages
from tts.layers.branches import Branches
from tts.layers.conv import Conv
from tts.layers.precision import round_to_int8
from tts.settings import Settings
from tts.tuning.artifacts import Artifacts

ANOTHER_BUILD = """
import sys, pytest, pathlib, tts.backends.cpu.kernels as kernels
kernels.load_library(pathlib.Path(sys.argv[1]))
sys.exit(pytest.main(["-p", "no:cacheprovider", sys.argv[2], "-k", "equals_torch"]))
"""


@pytest.fixture(scope="module", autouse=True)
def library():
    if not kernels.is_loaded():
        path = Artifacts(Settings.from_env().cache_dir).library
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            kernels.build_library(path)
        kernels.load_library(path)


@settings(max_examples=80)
@given(st.integers(1, 300), st.integers(2, 90), st.integers(1, 300), st.sampled_from(["float32", "bfloat16", "int8"]))
@torch.no_grad()
def test_a_linear_layer_equals_torch_and_no_row_depends_on_another(rows, inputs, outputs, kind):
    torch.manual_seed(rows)
    layer, x = nn.Linear(inputs, outputs), torch.randn(rows, inputs)
    {"float32": id, "bfloat16": lambda layer: layer.bfloat16().float(), "int8": round_to_int8}[kind](layer)
    packed = Packed(layer, {})
    assert packed.kind == f"linear {kind}" or inputs * outputs < 8
    torch.testing.assert_close(packed(x), layer(x))
    whole = Packed(layer, {}, whole_numbers=True)
    assert (whole(x) - layer(x)).abs().max() < 2e-3
    assert all(torch.equal(each(x)[-1], each(x[-1])) for each in (packed, whole))


@settings(max_examples=60)
@given(
    st.integers(1, 5),
    st.integers(1, 400),
    st.integers(1, 40),
    st.sampled_from([1, 3, 7]),
    st.integers(1, 12),
    st.booleans(),
)
def test_a_convolution_equals_torch(rows, length, channels, taps, dilation, residual):
    torch.manual_seed(length)
    weight = torch.randn(channels if residual else 5, channels, taps) / 10
    conv = Conv(weight, torch.randn(len(weight)), dilation=dilation, slope=0.1, residual=residual)
    x = torch.randn(rows, length + conv.reach, channels)
    torch.testing.assert_close(Packed(conv, {})(x), conv(x))
    x[0] *= 1000  # a loud neighbour must not coarsen the other rows
    errors = Packed(conv, {}, whole_numbers=True)(x) - conv(x)
    assert (errors.abs().amax((1, 2)) < 2e-3 * x.abs().amax((1, 2))).all()


@settings(max_examples=60)
@given(
    st.sampled_from([8, 20, 64]),
    st.integers(1, 35),
    st.integers(1, 9),
    st.lists(st.integers(0, 90), min_size=1, max_size=3),
)
@example(64, 1, 4, [50])
@example(64, 16, 4, [50, 3])
def test_attention_equals_torch(depth, count, page_size, starts):
    torch.manual_seed(count)
    cache = StaticShiftKVCache(1, 40, 3, 3, depth, max_chunk=count, page_size=page_size)
    for row in range(3):
        cache.reserve(row, 200)
    pages = [part.normal_() for part in cache.layer(0)]
    placement = Placement(*map(torch.from_numpy, cache.place([*range(len(starts)), 3], [*starts, -1], count)))
    query, mask = torch.randn(len(starts) + 1, count, 3, depth), cache.mask(placement)
    got = torch.ops.shiftvoice.attend(query, *pages, placement.tables, mask, depth**-0.5)
    expected = F.scaled_dot_product_attention(
        query.transpose(1, 2), *(gather_pages(p, placement.tables) for p in pages), mask
    )
    torch.testing.assert_close(got[:-1], expected.transpose(1, 2)[:-1])
    assert got.isfinite().all()


@settings(max_examples=40)
@given(st.integers(1, 90) | st.integers(1, 4000), st.sampled_from([32, 64, 96]), st.integers(0, 50), st.booleans())
def test_a_stage_in_one_pass_equals_torch(length, channels, made, last):
    torch.manual_seed(length)

    def conv(taps, dilation):
        weight = torch.randn(channels, channels, taps) / (channels * taps) ** 0.5
        return Conv(weight, torch.randn(channels), dilation=dilation, slope=0.1, residual=True)

    pairs = [(conv(3, 1), conv(3, 2)), (conv(5, 2), conv(5, 6)), (conv(7, 3), conv(7, 12))]
    plain = Branches(pairs)
    x = torch.randn(1, length + plain.reach, channels)
    torch.testing.assert_close(WinogradBranches(plain)(x, made, last), plain(x, made, last), atol=5e-5, rtol=1e-5)


@pytest.mark.parametrize("int8", [False, True])
@torch.no_grad()
def test_whole_number_sums_cannot_overflow(int8):
    layer, x = nn.Linear(4096, 2), torch.ones(1, 4096)
    layer.weight.copy_(torch.tensor([[0.3], [-0.3]]) * (1 if int8 else 1 + torch.rand(2, 4096) / 9))
    torch.testing.assert_close(Packed(layer, {}, whole_numbers=True)(x), layer(x), rtol=1e-3, atol=0)


@pytest.mark.parametrize("rows", [1, 16, 500])
@torch.no_grad()
def test_any_number_of_threads_gives_the_same_sums(rows):
    packed, x, usual = Packed(nn.Linear(200, 1000), {}), torch.randn(rows, 200), torch.get_num_threads()
    results = []
    try:
        for threads in (1, 2, 7):
            torch.set_num_threads(threads)
            results.append(packed(x))
    finally:
        torch.set_num_threads(usual)
    assert all(torch.equal(result, results[0]) for result in results)


def test_torchs_kernel_is_kept_for_the_row_counts_where_it_is_faster():
    layer, calls = nn.Linear(8, 8), []
    layer.register_forward_hook(lambda _, inputs, __: calls.append(len(inputs[0])))
    packed = Packed(layer, {"linear float32": {1: True, 8: True, 128: False}})
    for rows in (1, 12, 100):
        packed(torch.randn(rows, 8))
    assert calls == [100]
    assert Packed(layer, {"linear float32": {1: True}}).plain is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for other x86 processors")
@pytest.mark.parametrize("processor", ["haswell", "x86-64"])  # AVX2; and the portable code that Arm gets
def test_builds_for_other_processors_are_right_too(processor, tmp_path):
    kernels.build_library(tmp_path / "kernels.so", processor)
    result = subprocess.run(
        [sys.executable, "-c", ANOTHER_BUILD, tmp_path / "kernels.so", __file__], capture_output=True, text=True
    )
    assert result.returncode == 0 and "4 passed" in result.stdout, result.stdout
