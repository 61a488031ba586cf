"""The stages from the eager step to the tuned one. A server and a ZeroGPU worker take the same ones."""

import tempfile
from contextlib import suppress
from pathlib import Path

import torch
from torch import nn

from tts.backends.cpu.package import extract_library
from tts.backends.sealed import discard, is_whole, seal
from tts.compilation.aot import compile_step
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck, SelfCheckError
from tts.models.segments import Batch, Model
from tts.models.step import StepExecutor


def verified_layers(config: BuildConfig, model: Model, network: nn.Module) -> nn.Module:
    """A copy of `network` on the tuned layers. The first time, they must agree with the plain ones."""
    optimized = config.backend.optimized_layers(network)
    if not (passed := config.passed_check(model, optimized)).exists():
        check = SelfCheck(model, network, config)
        check.verify(check.create_runner(optimized))
        with suppress(OSError):  # then they are checked at each start
            passed.touch()
    return optimized


def check_graphs(config: BuildConfig, model: Model, network: nn.Module) -> None:
    """Raises unless a step of `network` can be recorded, and gives the same when it is replayed."""
    check = SelfCheck(model, network, config)
    install_graphs(config, (batch := check.create_runner(network)).runner, at_once=False)
    check.verify(batch)


def install_graphs(config: BuildConfig, runner: StepExecutor, at_once: bool) -> None:
    """For a backend that `supports_graphs`. Each size is recorded `at_once`, or else when it is first used."""
    graphs = {size: config.backend.for_serving(runner.step) for size in config.sizes}
    for size in graphs if at_once else ():
        graphs[size](*map(torch.from_numpy, runner.step.idle_inputs(size)))
    runner.graphs = graphs


def unbuilt_sizes(config: BuildConfig, model: Model, runner: StepExecutor) -> list[int]:
    return [
        size for size in config.package_sizes(runner.step) if not is_whole(config.package(model, runner.step, size))
    ]


def build_package(config: BuildConfig, model: Model, batch: Batch, size: int, check: SelfCheck) -> None:
    """A package gets its name only once it has passed the check, which uses the idle `batch`.

    Where the check could not be made, as for want of memory, the next attempt need not compile again.
    """
    runner = batch.runner
    package = config.package(model, runner.step, size)
    package.parent.mkdir(parents=True, exist_ok=True)
    if not is_whole(unchecked := package.with_name(f"unchecked-{package.name}")):
        with tempfile.TemporaryDirectory(prefix="draft-", dir=package.parent, ignore_cleanup_errors=True) as scratch:
            archive = compile_step(runner, size, Path(scratch) / "step.pt2", config.backend.package_options())
            seal(extract_library(archive), unchecked)
    before = runner.compiled
    try:
        _install(config, unchecked, size, runner)
        for rows in {1, size} if runner.step.any_rows else {size}:
            check.verify(batch, rows)
    except SelfCheckError:
        discard(unchecked)
        raise
    finally:
        runner.compiled = before
    seal(unchecked, package)
    discard(unchecked)


def install_packages(config: BuildConfig, model: Model, runner: StepExecutor) -> None:
    """Those that are built and not yet in use. Call this on the thread that steps `runner`."""
    for size in config.package_sizes(runner.step):
        if size not in runner.sizes and is_whole(package := config.package(model, runner.step, size)):
            _install(config, package, size, runner)


def _install(config: BuildConfig, package: Path, size: int, runner: StepExecutor) -> None:
    step = config.backend.load_package(package, list(runner.step.tensors().values()))
    for rows in config.backend.served_sizes(config.sizes) if runner.step.any_rows else [size]:
        runner.install(rows, config.backend.for_serving(step))
