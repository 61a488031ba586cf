"""Compiles a step ahead of time, with the compiler behind `torch.compile`, into a package on disk.

A package takes the weights and the state as inputs and holds neither. So it is small, it changes the caller's
cache in place, and a new process (a ZeroGPU worker too) loads it without tracing anything.
"""

from pathlib import Path

import torch
from torch import Tensor, nn

from tts.backends.cpu import kernels
from tts.models.step import StepFunction, StepRunner

# The wrapper only calls the kernels. Optimising it would double the time to compile, and gain nothing.
OPTIONS = {"aot_inductor.compile_wrapper_opt_level": "O0"}


class _Stateless(nn.Module):
    def __init__(self, runner: StepRunner) -> None:
        super().__init__()
        self.runner, self.names = runner, list(runner.step.tensors())

    def forward(self, tensors: list[Tensor], inputs: list[Tensor]) -> Tensor:
        named = dict(zip(self.names, tensors, strict=True))
        output: Tensor = torch.func.functional_call(self.runner.step, named, tuple(inputs))
        return output


def export_step(runner: StepRunner, size: int) -> torch.export.ExportedProgram:
    tensors = [tensor.detach() for tensor in runner.step.tensors().values()]
    return torch.export.export(_Stateless(runner), (tensors, runner.to_device(runner.step.idle_inputs(size))))


def compile_step(runner: StepRunner, size: int, package: Path) -> None:
    partial = package.with_suffix(".partial.pt2")
    torch._inductor.aoti_compile_and_package(
        export_step(runner, size), package_path=str(partial), inductor_configs=dict(OPTIONS)
    )
    partial.replace(package)


def load_step(runner: StepRunner, package: Path) -> StepFunction:
    tensors = list(runner.step.tensors().values())
    if kernels.is_loaded() and runner.step.cache.lengths.is_cpu:
        bound = torch.classes.shiftvoice.Package(str(package), tensors)
        return lambda *inputs: bound.run(inputs)
    # The loader itself: `aoti_load_package` first probes the compiler, and its wrapper re-reads a schema every call.
    loader = torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1)
    return lambda *inputs: loader.run([*tensors, *inputs])[-1]
