"""Compiles the decode step ahead of time with AOTInductor, into a package on disk.

A package takes the weights and the state as inputs, and holds neither. So it is small, it updates the caller's KV cache
in place, and a new process, including a ZeroGPU worker, loads it without tracing.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tts.models.step import StepExecutor

OPTIONS = {
    # The wrapper only calls the kernels. Optimising it would double the time to compile, and gain nothing.
    "aot_inductor.compile_wrapper_opt_level": "O0",
    "aot_inductor.precompile_headers": False,  # They would be used only once.
}


class _Stateless(nn.Module):
    """Takes a step's weights and state as inputs. It holds the executor, so the step is not a submodule."""

    def __init__(self, executor: StepExecutor) -> None:
        super().__init__()
        self.executor, self.names = executor, list(executor.step.tensors())

    def forward(self, tensors: list[Tensor], inputs: list[Tensor]) -> Tensor:
        named = dict(zip(self.names, tensors, strict=True))
        output: Tensor = torch.func.functional_call(self.executor.step, named, tuple(inputs))
        return output


def export_step(executor: StepExecutor, max_batch_size: int) -> torch.export.ExportedProgram:
    """Export the step with a dynamic batch dimension, from 1 to `max_batch_size`."""
    tensors = [tensor.detach() for tensor in executor.step.tensors().values()]
    inputs = executor.example_inputs(max_batch_size)
    rows = {0: torch.export.Dim("rows", min=1, max=max_batch_size)} if max_batch_size > 1 else None
    shapes = ([None] * len(tensors), [rows] * len(inputs))
    return torch.export.export(_Stateless(executor), (tensors, inputs), dynamic_shapes=shapes)


def compile_step(executor: StepExecutor, max_batch_size: int, archive: Path, options: Mapping[str, Any]) -> Path:
    torch._inductor.aoti_compile_and_package(
        export_step(executor, max_batch_size), package_path=str(archive), inductor_configs={**OPTIONS, **options}
    )
    return archive
