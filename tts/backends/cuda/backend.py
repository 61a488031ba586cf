"""A GPU: torch's own kernels, replayed as CUDA graphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.cuda.graphs import as_cuda_graph
from tts.backends.protocol import StepFunction
from tts.backends.replacing import copy_sharing_tensors, replace_layers
from tts.layers.activations import activation_of


class HalfLinear(nn.Module):
    """Multiplies in half precision. Norms, attention and the residual stream stay in float32."""

    weight: Tensor

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.register_buffer("weight", plain.weight.detach().half())
        self.bias, self.activation = plain.bias, activation_of(plain)

    def forward(self, x: Tensor) -> Tensor:
        y = F.linear(self.activation.of(x).half(), self.weight).float()
        return y if self.bias is None else y + self.bias


class CudaBackend:
    sizes: tuple[int, ...] = (1, 4, 16, 32)
    packs_as_stored = rounds_to_int8 = False
    package_suffix = ".pt2"
    jit_mode: str | None = "reduce-overhead"

    def __init__(self, fast: bool) -> None:
        self._fast = fast

    def identity(self, network: nn.Module) -> object:
        device = next(network.parameters()).device
        return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type

    def plain_layers(self, network: nn.Module) -> nn.Module:
        if not self._fast:
            torch.backends.cudnn.allow_tf32 = False  # by default, convolutions keep only ten bits
        return network.float().to("cuda")

    def tuned_layers(self, network: nn.Module) -> nn.Module:
        tuned = copy_sharing_tensors(network)
        if self._fast:
            replace_layers(tuned, (nn.Linear,), HalfLinear)
        return tuned

    def package_options(self) -> dict[str, Any]:
        return {}

    def trim_package(self, archive: Path) -> Path:
        return archive

    def load_package(self, package: Path, tensors: Sequence[Tensor]) -> StepFunction:
        # The loader itself: `aoti_load_package` first probes the compiler, and its wrapper is slow to call.
        loader = torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1)
        return lambda *inputs: loader.run([*tensors, *inputs])[-1]

    def served_sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        return sizes

    def for_serving(self, step: StepFunction, idle: Sequence[Tensor]) -> StepFunction:
        return as_cuda_graph(step, idle) if idle[0].is_cuda else step

    def share_cores(self, tuned: bool) -> None:
        """The host does too little for its threads to matter."""

    def rest(self) -> None:
        """Nothing is held between steps."""
