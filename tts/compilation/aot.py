"""Compiles a step ahead of time, with the compiler behind `torch.compile`, into a package on disk.

A package takes the weights and the state as inputs and holds neither. So it is small, it changes the caller's
cache in place, and a new process (a ZeroGPU worker too) loads it without tracing anything.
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
    "aot_inductor.precompile_headers": False,  # they would be used once
}


class _Stateless(nn.Module):
    def __init__(self, runner: StepExecutor) -> None:
        super().__init__()
        self.runner, self.names = runner, list(runner.step.tensors())

    def forward(self, tensors: list[Tensor], inputs: list[Tensor]) -> Tensor:
        named = dict(zip(self.names, tensors, strict=True))
        output: Tensor = torch.func.functional_call(self.runner.step, named, tuple(inputs))
        return output


def export_step(runner: StepExecutor, size: int) -> torch.export.ExportedProgram:
    """For `size` rows, or for any number up to that if the step allows it."""
    tensors, inputs = [tensor.detach() for tensor in runner.step.tensors().values()], runner.idle_tensors(size)
    rows = {0: torch.export.Dim("rows", min=1, max=size)} if runner.step.any_rows and size > 1 else None
    shapes = ([None] * len(tensors), [rows] * len(inputs))
    return torch.export.export(_Stateless(runner), (tensors, inputs), dynamic_shapes=shapes)


def compile_step(runner: StepExecutor, size: int, archive: Path, options: Mapping[str, Any]) -> Path:
    torch._inductor.aoti_compile_and_package(
        export_step(runner, size), package_path=str(archive), inductor_configs={**OPTIONS, **options}
    )
    return archive
