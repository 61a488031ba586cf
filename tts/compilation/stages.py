"""The stages from the eager step to the tuned one. A server and a ZeroGPU worker take the same ones."""

import tempfile
from contextlib import suppress
from pathlib import Path

import torch
from torch import nn

from tts.backends.cpu.package import extract_library
from tts.backends.sealed import discard, is_whole, seal
from tts.compilation.aot import compile_step
from tts.compilation.selfcheck import PathDiffersError, SelfCheck
from tts.compilation.target import Target
from tts.models.protocols import Batch, Model
from tts.models.step import StepRunner


def checked_layers(target: Target, model: Model, network: nn.Module) -> nn.Module:
    """A copy of `network` on the tuned layers. The first time, they must agree with the plain ones."""
    tuned = target.backend.tuned_layers(network)
    if not (passed := target.passed_check(model, tuned)).exists():
        check = SelfCheck(model, network, target)
        check.verify(check.open_batch(tuned))
        with suppress(OSError):  # then they are checked at each start
            passed.touch()
    return tuned


def check_graphs(target: Target, model: Model, network: nn.Module) -> None:
    """Raises unless a step of `network` can be recorded, and gives the same when it is replayed."""
    check = SelfCheck(model, network, target)
    install_graphs(target, (batch := check.open_batch(network)).runner, at_once=False)
    check.verify(batch)


def install_graphs(target: Target, runner: StepRunner, at_once: bool) -> None:
    """For a backend that `replays`. Each size is recorded `at_once`, or else when it is first used."""
    graphs = {size: target.backend.for_serving(runner.step) for size in target.sizes}
    for size in graphs if at_once else ():
        graphs[size](*map(torch.from_numpy, runner.step.idle_inputs(size)))
    runner.replayed = graphs


def unbuilt_sizes(target: Target, model: Model, runner: StepRunner) -> list[int]:
    return [
        size for size in target.package_sizes(runner.step) if not is_whole(target.package(model, runner.step, size))
    ]


def build_package(target: Target, model: Model, batch: Batch, size: int, check: SelfCheck) -> None:
    """A package gets its name only once it has passed the check, which uses the idle `batch`.

    Where the check could not be made, as for want of memory, the next attempt need not compile again.
    """
    runner = batch.runner
    package = target.package(model, runner.step, size)
    package.parent.mkdir(parents=True, exist_ok=True)
    if not is_whole(unchecked := package.with_name(f"unchecked-{package.name}")):
        with tempfile.TemporaryDirectory(prefix="draft-", dir=package.parent, ignore_cleanup_errors=True) as scratch:
            archive = compile_step(runner, size, Path(scratch) / "step.pt2", target.backend.package_options())
            seal(extract_library(archive), unchecked)
    before = runner.compiled
    try:
        _install(target, unchecked, size, runner)
        for rows in {1, size} if runner.step.any_rows else {size}:
            check.verify(batch, rows)
    except PathDiffersError:
        discard(unchecked)
        raise
    finally:
        runner.compiled = before
    seal(unchecked, package)
    discard(unchecked)


def install_packages(target: Target, model: Model, runner: StepRunner) -> None:
    """Those that are built and not yet in use. Call this on the thread that steps `runner`."""
    for size in target.package_sizes(runner.step):
        if size not in runner.sizes and is_whole(package := target.package(model, runner.step, size)):
            _install(target, package, size, runner)


def _install(target: Target, package: Path, size: int, runner: StepRunner) -> None:
    step = target.backend.load_package(package, list(runner.step.tensors().values()))
    for rows in target.backend.served_sizes(target.sizes) if runner.step.any_rows else [size]:
        runner.install(rows, target.backend.for_serving(step))
