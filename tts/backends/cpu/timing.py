"""Times our kernels against torch's own on this machine, so that no processor gets the slower of the two."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.cpu.packed import Packed, Wins
from tts.backends.cpu.winograd import WinogradBranches
from tts.cache import StaticShiftKVCache
from tts.cache.store import gather_pages
from tts.layers.branches import Branches
from tts.layers.conv import Conv
from tts.layers.precision import round_to_int8

LINEAR_ROWS = (1, 8, 32, 128)
CONV_ROWS = (32, 1024)
LAYERS = 8  # of 16 MB each: a model's weights do not stay in the processor's cache, so neither may these


@torch.no_grad()
def time_kernels() -> Wins:
    """Takes some seconds. Run it with one thread: it counts that thread's own time, which other work cannot skew."""
    linears = [nn.Linear(2048, 2048) for _ in range(LAYERS)]
    convs = [Conv(torch.randn(width, width, 5), None, slope=0.1, residual=True) for width in (32, 128)]
    wins = {"attention": {count: _attention_wins(count) for count in (1, 16)}}
    wins["branches"] = {rows: _winograd_wins(rows) for rows in CONV_ROWS[-1:]}
    for layers, counts in ((linears, LINEAR_ROWS), (convs, CONV_ROWS)):
        inputs = {rows: [torch.randn(1, rows, layer.weight.shape[-1]) for layer in layers] for rows in counts}
        for narrow in (_keep, _round_to_bfloat16, round_to_int8)[: 3 if layers is linears else 2]:
            for layer in layers:
                narrow(layer)
            packed = [Packed(layer, {}) for layer in layers]
            wins[packed[0].kind] = {
                rows: _beats(partial(_run, packed, xs), partial(_run, layers, xs)) for rows, xs in inputs.items()
            }
    ways = [
        partial(_run, [Packed(conv, {}, whole) for conv in convs], inputs[CONV_ROWS[-1]]) for whole in (True, False)
    ]
    return wins | {"whole numbers": {CONV_ROWS[-1]: _beats(*ways)}}


def _keep(layer: nn.Module) -> None:
    pass


def _round_to_bfloat16(layer: nn.Module) -> None:
    layer.bfloat16().float()


def _run(layers: Sequence[nn.Module], inputs: Sequence[Tensor]) -> None:
    for layer, x in zip(layers, inputs, strict=True):
        layer(x)


def _winograd_wins(rows: int) -> bool:
    conv = Conv(torch.randn(64, 64, 5), torch.randn(64), slope=0.1, residual=True)
    plain = Branches([(conv, conv)])
    inputs = torch.randn(1, plain.reach + rows, 64), 0, False
    return _beats(partial(WinogradBranches(plain), *inputs), partial(plain, *inputs))


def _attention_wins(count: int) -> bool:
    cache = StaticShiftKVCache(1, 256, 1, 8, 64, page_size=32)
    cache.reserve(0, 256)
    placement = cache.place_chunk(0, 200, count)
    query, mask, pages = torch.randn(1, count, 8, 64), cache.mask(placement), cache.layer(0)

    def gathered() -> Tensor:
        keys, values = (gather_pages(part, placement.tables) for part in pages)
        return F.scaled_dot_product_attention(query.transpose(1, 2), keys, values, mask)

    return _beats(partial(torch.ops.shiftvoice.attend, query, *pages, placement.tables, mask, 0.125), gathered)


def _beats(ours: Callable[[], object], other: Callable[[], object]) -> bool:
    """They take turns, since a shared machine's speed drifts."""
    turns: list[tuple[float, float]] = []
    while len(turns) < 3 or sum(map(sum, turns)) < 0.1:
        turns.append((_seconds(ours), _seconds(other)))
    our_times, other_times = zip(*turns, strict=True)
    return bool(min(our_times) < min(other_times))


def _seconds(work: Callable[[], object]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began
