"""The CUDA backend. It runs PyTorch's kernels and our paged attention, and replays each step as a CUDA graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tts.backends.base import StepFunction
from tts.backends.compiler import BuildError, find_compiler
from tts.backends.cuda.graphs import GraphedStep
from tts.backends.cuda.layers import Bf16Linear, PagedAttention, load_attention_kernel, paged_attention
from tts.layers.attention import RotaryAttention, use_attention
from tts.layers.network import Network, copy_sharing_tensors, replace_layers

# The fraction of free memory that batch rows may use. The rest is for activations, for other models, and for the copy
# of this model in the process that compiles it.
MAX_STATE_MEMORY_FRACTION = 0.25


class CudaBackend:
    """Implements `Backend`. `fast` allows reduced precision."""

    device = "cuda"
    sizes: tuple[int, ...] = (1, 4, 16, 64, 128)
    packs_checkpoint_weights = caches_optimized_layers = quantizes_to_int8 = False
    supports_packages = supports_graphs = True

    def __init__(self, fast: bool) -> None:
        self._fast = fast

    def identity(self) -> object:
        return torch.cuda.get_device_capability()

    def memory_for_state(self) -> float | None:
        return MAX_STATE_MEMORY_FRACTION * torch.cuda.mem_get_info()[0]

    def is_exact(self, network: Network) -> bool:
        return not self._fast and not network.bfloat16_parts(self._fast)

    def eager_layers(self, network: Network) -> Network:
        if not self._fast:
            torch.backends.cudnn.allow_tf32 = False  # By default, convolutions use TF32, with a 10-bit mantissa.
        network.on_gpu = True
        return network.to(self.device).float()

    def load_kernels(self) -> None:
        load_attention_kernel()

    def optimized_layers(self, network: Network) -> Network:
        self.load_kernels()
        optimized = copy_sharing_tensors(network)
        for part in optimized.bfloat16_parts(self._fast):
            replace_layers(part, (nn.Linear,), Bf16Linear)
        replace_layers(optimized, (RotaryAttention,), PagedAttention)
        for decoder in optimized.cached_decoders:
            use_attention(decoder, "cuda", paged_attention)
        optimized.is_optimized = True
        return optimized

    def check_tools(self) -> str:
        from torch.utils.cpp_extension import CUDA_HOME

        if not (CUDA_HOME and (Path(CUDA_HOME) / "include" / "cuda_runtime.h").exists()):
            raise BuildError(
                "No CUDA toolkit was found, so the step is replayed as CUDA graphs, but not compiled. "
                "To compile it, install the toolkit and set CUDA_HOME, or set TTS_COMPILE=jit."
            )
        return find_compiler()

    def package_options(self) -> dict[str, Any]:
        return {"aot_inductor.embed_kernel_binary": True}  # The shared library is then the only file to load.

    def load_package(self, package: Path, tensors: Sequence[Tensor]) -> StepFunction:
        # Torch's own loader would unpack an archive, and a ZeroGPU worker has no chance to delete those files.
        # The last argument means "single-threaded". Without it, a run waits on an event, which a graph cannot capture.
        aoti: Any = torch._C._aoti
        runner = aoti.AOTIModelContainerRunnerCuda(str(package), 1, self.device, "", True)
        return lambda *inputs: runner.run([*tensors, *inputs])[-1]

    def served_sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        return sizes

    def wrap_step(self, step: StepFunction) -> StepFunction:
        return GraphedStep(step, torch.device(self.device))

    def set_thread_count(self, optimized: bool) -> None:
        """Do nothing. The host does too little work for its thread count to matter."""

    def release_threads(self) -> None:
        """Do nothing. This backend holds no threads between steps."""
