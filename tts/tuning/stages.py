"""The stages from the eager step to the tuned one. A server and a ZeroGPU worker take the same ones."""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from torch import nn

from tts.backends.sealed import is_whole, seal
from tts.models.protocols import Model
from tts.models.step import StepRunner
from tts.tuning.aot import compile_step
from tts.tuning.selfcheck import SelfCheck
from tts.tuning.target import Target


def checked_layers(target: Target, model: Model, network: nn.Module) -> nn.Module:
    """A copy of `network` on the tuned layers. The first time, they must agree with the plain ones."""
    tuned = target.backend.tuned_layers(network)
    if not (passed := target.passed_check(model, tuned)).exists():
        SelfCheck(model, target.backend.plain_layers(network), target).verify(tuned)
        with suppress(OSError):  # then they are checked at each start
            passed.touch()
    return tuned


def unbuilt_sizes(target: Target, model: Model, runner: StepRunner) -> list[int]:
    return [
        size for size in target.package_sizes(runner.step) if not is_whole(target.package(model, runner.step, size))
    ]


def build_package(target: Target, model: Model, runner: StepRunner, size: int, check: SelfCheck) -> None:
    """A package gets its name only once it has passed the check."""
    package = target.package(model, runner.step, size)
    package.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=package.parent, ignore_cleanup_errors=True) as scratch:
        archive = compile_step(runner, size, Path(scratch) / "step.pt2", target.backend.package_options())
        draft = target.backend.trim_package(archive)
        for rows in {1, size} if runner.step.any_rows else {size}:
            check.verify(runner.network, rows, partial(_install, target, draft, size))
        seal(draft, package)


def install_packages(target: Target, model: Model, runner: StepRunner) -> None:
    """Those that are built and not yet in use. Call this on the thread that steps `runner`."""
    for size in target.package_sizes(runner.step):
        if size not in runner.sizes and is_whole(package := target.package(model, runner.step, size)):
            _install(target, package, size, runner)


def _install(target: Target, package: Path, size: int, runner: StepRunner) -> None:
    step = target.backend.load_package(package, list(runner.step.tensors().values()))
    for rows in target.backend.served_sizes(target.sizes) if runner.step.any_rows else [size]:
        runner.install(rows, target.backend.for_serving(step, runner.idle_tensors(rows)))
