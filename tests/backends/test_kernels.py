"""Compares the CPU kernels with torch. The tests named `matches_torch` also run against builds for other processors."""

import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
import torch.nn.functional as F
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from tts.backends.cpu.backend import KernelWorkQueue
from tts.backends.cpu.fused import FusedGatedConv, FusedLayer, KernelChannelConcat, KernelHistoryConcat, WinogradMrf
from tts.backends.cpu.kernels import build
from tts.backends.cpu.kernels.library import load_library, native
from tts.backends.cpu.packed import PackedGemm
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.cache.kv_cache import gather_pages
from tts.layers.conv import (
    Activation,
    ChannelConcat,
    Conv,
    GatedConv,
    HistoryConcat,
    MultiReceptiveField,
    SingleOutputConv,
)
from tts.layers.network import WorkQueue
from tts.layers.transformer import GeluLayer
from tts.layers.weight_only import int8_scale
from tts.settings import Settings

RUN_TESTS_WITH_LIBRARY = """
import sys, pytest
from tts.backends.cpu.kernels.library import load_library
load_library(sys.argv[1])
sys.exit(pytest.main(["-p", "no:cacheprovider", sys.argv[2], "-k", "matches_torch"]))
"""
CHECK_SOURCE = Path(__file__).with_name("check_kernels.cpp")
ACTIVATIONS = st.sampled_from(Activation)


@pytest.fixture(scope="module", autouse=True)
def library():
    if not native():
        load_library(build.ensure_built(Settings.from_env().cache_dir))
    native().shiftvoice_set_threads(2)


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"needs {', '.join(missing)}")


def quantize_to_int8(layer):
    scale = int8_scale(layer.weight)[:, None]
    layer.weight.copy_((layer.weight / scale).round() * scale)


def rounding_error(packed, weight, x):
    """Return a bound on the error from quantizing the input to int8 or bf16. For a wider input, return 0."""
    is_coarse = packed.weights.shape[5] > 1 and not packed.quant_max
    return is_coarse * weight.float().abs().flatten(1).sum(1).max() * x.abs().flatten(1).amax(1) / 250


@settings(max_examples=80)
@given(
    st.integers(1, 300),
    st.integers(2, 90),
    st.integers(1, 300),
    st.sampled_from(["float32", "bfloat16", "int8"]),
)
@torch.no_grad()
def test_gemm_matches_torch(rows, inputs, outputs, kind):
    """Also checks that a row's result does not depend on the other rows."""
    torch.manual_seed(rows)
    layer, x = nn.Linear(inputs, outputs), torch.randn(inputs, rows).T
    {"float32": id, "bfloat16": lambda layer: layer.bfloat16().float(), "int8": quantize_to_int8}[kind](layer)
    packed = PackedGemm(layer)
    assert packed.weights.dtype == getattr(torch, kind) or inputs * outputs < 8
    torch.testing.assert_close(packed(x), layer(x))
    fast = PackedGemm(layer, fast=True)
    assert ((fast(x) - layer(x)).abs().amax(1) < 2e-3 + rounding_error(fast, layer.weight, x)).all()
    assert all(torch.equal(each(x)[-1], each(x[-1])) for each in (packed, fast))


@settings(max_examples=60)
@given(
    st.integers(1, 5),
    st.integers(1, 400),
    st.integers(1, 40),
    st.sampled_from([1, 3, 7]),
    st.integers(1, 12),
    st.booleans(),
    ACTIVATIONS,
)
def test_conv_matches_torch(rows, length, channels, taps, dilation, is_square, activation):
    torch.manual_seed(length)
    weight = torch.randn(channels if is_square else 5, channels, taps) / 10
    conv = Conv(weight, torch.randn(len(weight)), dilation=dilation, slope=0.1, activation=activation)
    x = torch.randn(rows, length + conv.context_size, channels)
    torch.testing.assert_close(PackedGemm(conv)(x), conv(x))
    x[0] *= 1000  # A loud row must not change the quantization scale of the other rows.
    errors = PackedGemm(conv, fast=True)(x) - conv(x)
    assert (errors.abs().amax((1, 2)) < 2e-3 * x.abs().amax((1, 2))).all()


@settings(max_examples=30)
@given(st.integers(1, 3), st.integers(1, 400), st.integers(1, 70), st.sampled_from([1, 3, 7]), ACTIVATIONS)
def test_single_output_conv_matches_torch(rows, length, channels, taps, activation):
    torch.manual_seed(length)
    parts, x = (torch.randn(1, channels, taps) / 10, torch.randn(1)), torch.randn(rows, length + taps - 1, channels)
    mono, expected = (
        SingleOutputConv(*parts, slope=0.1, activation=activation),
        Conv(*parts, slope=0.1, activation=activation),
    )
    for layer in (mono, PackedGemm(mono), PackedGemm(mono, fast=True)):
        torch.testing.assert_close(layer(x), expected(x))


@settings(max_examples=50)
@given(st.integers(1, 4), st.integers(1, 130), st.integers(1, 70), st.sampled_from([1, 2, 7]), st.booleans())
def test_streaming_conv_matches_torch(frames, length, channels, taps, fast):
    """Also checks that the result does not depend on the chunking or on the other streams."""
    torch.manual_seed(length)
    weight = (torch.randn(10, channels, taps) / 10).bfloat16()
    conv, rows = Conv(weight, torch.randn(10), stride=2, activation=Activation.ELU), torch.tensor([3, 0, 1])
    x, addend = torch.randn(3, frames, length, channels), torch.randn(3, frames, 2 * length, 5)
    history = torch.randn(4, *conv.history_shape)
    packed, histories = PackedGemm(conv, fast), [history.clone() for _ in range(3)]
    got, expected = (each.stream(x, own, rows, addend) for each, own in zip((packed, conv), histories, strict=False))
    bound = 1e-2 + rounding_error(packed, weight, torch.cat([x.flatten(), history.flatten()])[None]) if fast else 2e-5
    assert (got - expected).abs().max() < bound and torch.equal(*histories[:2])
    alone = [packed.stream(x[:1, [i]], histories[2], rows[:1], addend[:1, [i]]) for i in range(frames)]
    assert torch.equal(torch.cat(alone, 1), got[:1])


@settings(max_examples=60)
@given(
    st.sampled_from([8, 20, 64, 128]),
    st.integers(1, 35),
    st.integers(1, 9),
    st.lists(st.integers(0, 90), min_size=1, max_size=3),
    st.integers(1, 3),
)
@example(64, 1, 4, [50], 2)
@example(64, 16, 4, [50, 3], 1)
def test_paged_attention_matches_torch(head_dim, count, page_size, starts, group):
    torch.manual_seed(count)
    cache = StaticShiftKVCache(1, 40, 3, 3, head_dim, max_chunk=count, page_size=page_size)
    for row in range(3):
        cache.reserve(row, 200)
    pages = [part.normal_() for part in cache.layer(0)]
    metadata = AttentionMetadata(*map(torch.from_numpy, cache.place([*range(len(starts)), 3], [*starts, -1], count)))
    query, mask = torch.randn(len(starts) + 1, count, 3 * group, head_dim), cache.mask(metadata)
    got = torch.ops.shiftvoice.paged_attention(query, *pages, metadata.block_tables, mask, head_dim**-0.5)
    expected = F.scaled_dot_product_attention(
        query.transpose(1, 2), *(gather_pages(p, metadata.block_tables) for p in pages), mask, enable_gqa=True
    )
    torch.testing.assert_close(got[:-1], expected.transpose(1, 2)[:-1])
    assert got.isfinite().all()


@settings(max_examples=30)
@given(st.sampled_from([8, 20, 64]), st.integers(1, 35), st.integers(0, 90))
@torch.no_grad()
def test_fused_layer_matches_torch(head_dim, count, start):
    """The second row is padding. Comparing the pages checks that it writes nothing."""
    torch.manual_seed(count)
    norms, shapes = [nn.LayerNorm(45) for _ in range(2)], ((9 * head_dim, 45), (45, 3 * head_dim), (70, 45), (45, 70))
    for part in nn.ModuleList(norms).parameters():
        part.normal_()
    plain = GeluLayer(0, 3, norms, [torch.randn(shape) / 12 for shape in shapes], torch.randn(2, 45))
    x, angles, results = torch.randn(2, count, 45) + 3, torch.randn(2, count, head_dim // 2), []
    for layer in (plain, FusedLayer.from_gelu(plain)):
        cache = StaticShiftKVCache(1, 40, 1, 3, head_dim, max_chunk=count, page_size=7)
        cache.reserve(0, 200)
        metadata = AttentionMetadata(*map(torch.from_numpy, cache.place([0, 1], [start, -1], count)))
        output = layer(x, (angles.cos(), angles.sin()), cache.mask(metadata), cache=cache, metadata=metadata)
        results.append((output[0], *cache.layer(0)))
    torch.testing.assert_close(*results)


@settings(max_examples=40)
@given(
    st.integers(1, 90) | st.integers(1, 4000),
    st.sampled_from([32, 64, 96]),
    st.integers(0, 70),
    st.booleans(),
    st.booleans(),
)
def test_winograd_mrf_matches_torch(length, channels, emitted, last, is_deep):
    torch.manual_seed(length)

    def conv(taps, dilation):
        weight = torch.randn(channels, channels, taps) / (channels * taps) ** 0.5
        return Conv(weight, torch.randn(channels), dilation=dilation, slope=0.1)

    pairs = [(conv(3, 1), conv(3, 2)), (conv(5, 2), conv(5, 6)), (conv(7, 3), conv(7, 12))]
    deep = [[conv(taps, dilation) for dilation in (1, 1, 3, 1, 5, 1)] for taps in (3, 9, 11)]
    plain = MultiReceptiveField(deep, block_size=2) if is_deep else MultiReceptiveField(pairs)
    edge = plain.context_size // 2
    before, after = max(0, edge - emitted), edge * last  # A stream has zeros beyond its ends.
    x = F.pad(torch.randn(1, length + 2 * edge - before - after, channels), (0, 0, before, after))
    torch.testing.assert_close(WinogradMrf(plain)(x, emitted, last), plain(x, emitted, last), atol=5e-5, rtol=1e-5)


@settings(max_examples=20)
@given(st.integers(1, 300), st.sampled_from([16, 32, 48]), st.integers(1, 30), st.integers(0, 20))
@torch.no_grad()
def test_gated_conv_matches_torch(length, read, outputs, output_offset):
    torch.manual_seed(length)
    plain = GatedConv(Conv(torch.randn(64, read, 5) / 3, None), nn.Linear(32, outputs), output_offset)
    x, bias = torch.randn(1, length + plain.context_size, 50), torch.randn(64)
    torch.testing.assert_close(FusedGatedConv(plain)(x, bias), plain(x, bias), atol=5e-5, rtol=1e-5)
    torch.testing.assert_close(FusedGatedConv(plain, fast=True)(x, bias), plain(x, bias), atol=1e-2, rtol=0)


@settings(max_examples=30)
@given(st.integers(0, 6), st.integers(0, 8) | st.integers(0, 900), st.integers(0, 3))
def test_history_concat_matches_torch(history_length, length, zeros):
    histories, x = torch.randn(6, 40).repeat(2, 1, 1), torch.randn(1, length, 40)
    assert torch.equal(
        KernelHistoryConcat()(histories[0], history_length, x, zeros),
        HistoryConcat()(histories[1], history_length, x, zeros),
    )
    assert torch.equal(*histories)


@pytest.mark.parametrize("length", [0, 1, 900])
def test_channel_concat_matches_torch(length):
    arguments = torch.randn(1, length, 40), range(7, 30), torch.randn(1, length, 21), range(2, 21)
    assert torch.equal(KernelChannelConcat()(*arguments), ChannelConcat()(*arguments))


@pytest.mark.parametrize("int8", [False, True])
@torch.no_grad()
def test_integer_sums_do_not_overflow(int8):
    layer, x = nn.Linear(4096, 2), torch.ones(1, 4096)
    layer.weight.copy_(torch.tensor([[0.3], [-0.3]]) * (1 if int8 else 1 + torch.rand(2, 4096) / 9))
    torch.testing.assert_close(PackedGemm(layer, fast=True)(x), layer(x), rtol=1e-3, atol=0)


@pytest.mark.parametrize("rows", [1, 16, 500])
@torch.no_grad()
def test_gemm_is_independent_of_thread_count(rows):
    packed, x = PackedGemm(nn.Linear(200, 1000)), torch.randn(rows, 200)
    results = []
    try:
        for threads in (1, 2, 7):  # With more threads than cores, workers are preempted in the middle of a task.
            native().shiftvoice_set_threads(threads)
            with ThreadPoolExecutor(3) as callers:
                results += callers.map(packed, [x] * 60)
    finally:
        native().shiftvoice_set_threads(2)
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("threads", [1, 2, 7])
@torch.no_grad()
def test_deferred_kernels_match_synchronous(threads):
    convs = [PackedGemm(Conv(torch.randn(40, 40, 3) / 11, None, activation=Activation.ELU)) for _ in range(4)]
    other, rows, inputs = PackedGemm(nn.Linear(200, 1000)), torch.tensor([1, 0]), torch.randn(8, 2, 3, 90, 40)
    usual = other(other_input := torch.randn(20, 200))

    def stream(work_queue):
        histories, outputs = torch.zeros(4, 2, 2, 40), []
        for x in inputs:
            with work_queue.deferring():
                for conv, history in zip(convs, histories, strict=True):
                    x = conv.stream(x, history, rows)  # This drops the last reference to a deferred result.
            assert torch.equal(other(other_input), usual)
            work_queue.synchronize()
            outputs.append(x.clone())
        return torch.stack(outputs)

    expected = stream(WorkQueue())
    try:
        native().shiftvoice_set_threads(threads)
        with ThreadPoolExecutor(3) as callers:
            assert all(torch.equal(got, expected) for got in callers.map(stream, [KernelWorkQueue()] * 9))
    finally:
        native().shiftvoice_set_threads(2)


def test_wrong_input_shape_raises():
    with pytest.raises(RuntimeError, match="does not match"):
        PackedGemm(nn.Linear(64, 8))(torch.randn(2, 32))


@pytest.mark.slow
def test_library_needs_no_cpp_runtime_and_exports_only_its_own_names():
    need("readelf")
    library = build.ensure_built(Settings.from_env().cache_dir)
    lines = subprocess.check_output(["readelf", "-W", "--dyn-syms", "--dynamic", library], text=True).splitlines()
    assert not [line for line in lines if re.search(r" _Z|stdc\+\+|libc\+\+|omp", line)]
    exported = [line.split()[-1] for line in lines if " FUNC " in line and " UND " not in line]
    assert exported and all(name.startswith(("shiftvoice_", "aoti_torch_cpu_")) for name in exported)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builds for other x86 processors")
@pytest.mark.parametrize("processor", ["haswell", "x86_64"])
@pytest.mark.slow
def test_other_x86_builds_pass_without_system_tools(processor, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        options = ["-DBUILD_ALL_FORMATS"] * (processor == "x86_64")
        build.compile_library(library := tmp_path / "kernels.so", processor, *options)
    result = subprocess.run(
        [sys.executable, "-c", RUN_TESTS_WITH_LIBRARY, library, __file__], capture_output=True, text=True
    )
    assert result.returncode == 0 and "12 passed" in result.stdout, result.stdout


def compile_sources(sources, folder, target, *flags, suffix=".o"):
    outputs = {source: folder / f"{source.stem}{suffix}" for source in sources}
    flags = ["-S" if suffix == ".s" else "-c", "-target", target, *build.FLAGS, *flags, f"-I{build.SOURCES}"]
    build.run_zig((["c++", source, "-o", output, *flags] for source, output in outputs.items()), folder)
    return list(outputs.values())


def build_check(folder, target, *flags):
    objects = compile_sources([CHECK_SOURCE, build.SOURCES / "runtime.cpp"], folder, target, *flags)
    build.run_zig([["cc", "-target", target, "-O2", "-s", *objects, "-o", folder / "check"]], folder)
    return folder / "check"


def assert_checks_pass(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.count(": passed") == 37, result.stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="on Arm, the other tests cover this natively")
@pytest.mark.slow
def test_arm_kernels_under_qemu(tmp_path):
    need("qemu-aarch64")
    program = build_check(tmp_path, "aarch64-linux-gnu.2.28", "-mcpu=neoverse_v1")
    assert_checks_pass("qemu-aarch64", "-cpu", "max", "-L", "/usr/aarch64-linux-gnu", program)


@pytest.mark.slow
def test_amx_kernels_under_emulation(tmp_path):
    emulation = Path(__file__).with_name("amx_emulation.h")
    assert_checks_pass(build_check(tmp_path, build.native_target(), "-O1", "-include", emulation))


@pytest.mark.parametrize(
    ("target", "processor", "instructions"),
    [
        ("x86_64-linux-gnu", "sapphirerapids", ("vpdpbusd", "vdpbf16ps", "tdpbssd", "tdpbf16ps")),
        ("x86_64-windows-gnu", "alderlake", (r"\{vex\}\s+vpdpbusd",)),
        ("aarch64-linux-gnu", "neoverse_v1", ("sdot", "bfdot")),
        ("aarch64-macos", "apple_m1", ("sdot",)),
    ],
)
@pytest.mark.slow
def test_other_platforms_compile_and_use_dot_products(target, processor, instructions, tmp_path):
    sources = [build.SOURCES / name for name in ("gemm_dot_formats.cpp", "operators.cpp", "runtime.cpp")]
    flags = f"-mcpu={processor}", "-O0", "-fno-sanitize=undefined", f"-I{Path(torch.__file__).parent / 'include'}"
    assembly = compile_sources(sources, tmp_path, target, *flags, suffix=".s")[0].read_text()
    assert all(re.search(instruction, assembly) for instruction in instructions)


def test_build_pauses_for_a_limited_time(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MAX_PAUSE_S", 0.3)
    states = []

    def should_pause():
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):  # The compiler may have just finished.
                if str(tmp_path) in str(child.cmdline()):
                    states.append(child.status())
        return True

    output = tmp_path / "pool.o"
    command = ["c++", "-x", "c++", "-c", build.SOURCES / "thread_pool.h", "-o", output, *build.FLAGS]
    build.run_zig([command], tmp_path, should_pause)
    assert psutil.STATUS_STOPPED in states and output.exists()
