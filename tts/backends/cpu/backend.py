"""The CPU backend. It runs most of a step in our multithreaded kernels, and compiles the rest with AOTInductor."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tts.backends.base import StepFunction
from tts.backends.compiler import find_compiler
from tts.backends.cpu.fused import FusedGatedConv, FusedLayer, KernelChannelConcat, KernelHistoryConcat, WinogradMrf
from tts.backends.cpu.kernels.build import ensure_built, library_name
from tts.backends.cpu.kernels.library import c_declarations, load_library, native
from tts.backends.cpu.package import Package
from tts.backends.cpu.packed import PackedGemm
from tts.backends.cpu.threads import FreeCores, set_torch_threads, usable_cores
from tts.layers.attention import use_attention
from tts.layers.conv import ChannelConcat, Conv, GatedConv, HistoryConcat, MultiReceptiveField
from tts.layers.network import Network, WorkQueue, copy_sharing_tensors, replace_layers
from tts.layers.transformer import GeluLayer

# With more rows for each core, the throughput no longer grows, and a step takes longer than the audio that it makes.
BATCH_ROWS_PER_CORE = 4
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)


def default_batch_sizes(cores: int) -> tuple[int, ...]:
    return tuple(size for size in BATCH_SIZES if size <= BATCH_ROWS_PER_CORE * max(2, cores))


class CpuBackend:
    """Implements `Backend`. `fast` allows reduced precision, and `folder` holds the built kernels."""

    packs_checkpoint_weights = caches_optimized_layers = True
    supports_packages = sys.platform != "win32"  # A DLL cannot leave the kernels' symbols for the loader to find.
    supports_graphs = False

    def __init__(self, fast: bool, folder: Path) -> None:
        self._fast = self.quantizes_to_int8 = fast
        self._folder, self._free_cores = folder, FreeCores()
        self.sizes = default_batch_sizes(usable_cores())

    def identity(self) -> object:
        return library_name()

    def memory_for_state(self) -> float | None:
        return None

    def is_exact(self, network: Network) -> bool:
        return not self._fast

    def eager_layers(self, network: Network) -> Network:
        return network.float()

    def load_kernels(self) -> None:
        load_library(ensure_built(self._folder))
        native().shiftvoice_set_threads(usable_cores())

    def optimized_layers(self, network: Network) -> Network:
        self.load_kernels()
        optimized = copy_sharing_tensors(network)
        replace_layers(optimized, (MultiReceptiveField,), WinogradMrf)
        replace_layers(optimized, (HistoryConcat,), lambda _: KernelHistoryConcat())
        replace_layers(optimized, (ChannelConcat,), lambda _: KernelChannelConcat())
        quantizable_modules = optimized.quantizable_modules if self._fast else ()
        for layers in optimized.gated_layers:
            fast = any(layers in part.modules() for part in quantizable_modules)
            replace_layers(layers, (type(layers[0]),), partial(FusedLayer.from_gated, fast=fast))
        # The quantizable modules are replaced first. The last pass gives all remaining layers exact kernels.
        for part in [*quantizable_modules, optimized]:
            fast = part is not optimized
            replace_layers(part, (GeluLayer,), partial(FusedLayer.from_gelu, fast=fast))
            replace_layers(part, (GatedConv,), partial(FusedGatedConv, fast=fast))
            replace_layers(part, (nn.Linear, Conv), partial(PackedGemm, fast=fast))
        for decoder in optimized.cached_decoders:
            use_attention(decoder, "cpu", torch.ops.shiftvoice.paged_attention.default)
        for weight in optimized.parameters():  # The buffers hold the packed weights, and must keep their types.
            weight.data = weight.data.float()
        optimized.is_optimized = optimized.skips_masked = True
        optimized.work_queue = KernelWorkQueue()
        return optimized

    def check_tools(self) -> str:
        return find_compiler()

    def package_options(self) -> dict[str, Any]:
        return {
            "cpp.threads": 1,  # The work between our kernels is too small to repay OpenMP's synchronization.
            "cpp.vec_isa_ok": True,  # Otherwise Inductor compiles a test program for each instruction set.
            "aot_inductor.custom_ops_to_c_shims": c_declarations() if native() else {},
        }

    def load_package(self, package: Path, tensors: Sequence[Tensor]) -> StepFunction:
        if native():
            return Package(package, tensors)
        runner = torch._C._aoti.AOTIModelContainerRunnerCpu(str(package), 1)
        return lambda *inputs: runner.run([*tensors, *inputs])[-1]

    def served_sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        return range(1, max(sizes) + 1)

    def wrap_step(self, step: StepFunction) -> StepFunction:
        return step

    def set_thread_count(self, optimized: bool) -> None:
        set_torch_threads(1 if optimized else self._free_cores.count())  # Our kernels have their own thread pool.

    def release_threads(self) -> None:
        set_torch_threads(1)  # OpenMP's idle threads would slow down another model's engine.


class KernelWorkQueue(WorkQueue):
    """Defers kernels to the queue in kernels/work_queue.h, which idle workers run between other kernels."""

    is_async = True

    @contextmanager
    def deferring(self) -> Iterator[None]:
        native().shiftvoice_set_deferring(1)
        try:
            yield
        finally:
            native().shiftvoice_set_deferring(0)

    def is_idle(self) -> bool:
        return bool(native().shiftvoice_is_queue_idle())

    def synchronize(self) -> None:
        native().shiftvoice_synchronize()


def release_free_memory() -> None:
    """Return freed heap memory to the operating system.

    After a model has loaded, glibc would keep about 200 MB for as long as anything above it on the heap is in use.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
