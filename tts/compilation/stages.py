"""Builds, verifies and installs each optimization. A local engine and a ZeroGPU worker use the same functions."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tts.backends.checksum import has_valid_checksum, publish_with_checksum, remove_with_checksum
from tts.backends.cpu.package import extract_library
from tts.compilation.aot import compile_step
from tts.compilation.config import BuildConfig
from tts.compilation.selfcheck import SelfCheck, SelfCheckError
from tts.layers.network import Network
from tts.models.base import Model
from tts.models.runner import ModelRunner
from tts.models.step import StepExecutor


def verified_layers(config: BuildConfig, model: Model, network: Network) -> Network:
    """Return a copy of `network` with optimized layers. The first time, they must pass the self-check."""
    optimized = config.backend.optimized_layers(network)
    if not (marker := config.verified_marker(model, optimized)).exists():
        check = SelfCheck(model, network, config)
        check.verify(check.create_runner(optimized))
        with suppress(OSError):  # With a read-only cache, every start repeats the check.
            marker.touch()
    return optimized


def verify_graphs(config: BuildConfig, model: Model, network: Network) -> None:
    """Raise unless a step of `network` can be captured as a CUDA graph, and gives the same results when replayed."""
    check = SelfCheck(model, network, config)
    runner = check.create_runner(network)
    install_graphs(config, runner.executor, capture_now=False)
    check.verify(runner)


def install_graphs(config: BuildConfig, executor: StepExecutor, capture_now: bool) -> None:
    """Give the executor a CUDA graph for each batch size. Without `capture_now`, each is captured on first use."""
    graphs = {size: config.backend.wrap_step(executor.step) for size in config.sizes}
    for size in graphs if capture_now else ():
        graphs[size](*map(torch.from_numpy, executor.step.idle_inputs(size)))
    executor.graphs = graphs


def has_package(config: BuildConfig, model: Model, executor: StepExecutor) -> bool:
    return has_valid_checksum(config.package(model, executor.step))


def build_package(config: BuildConfig, model: Model, runner: ModelRunner[Any, Any], check: SelfCheck) -> None:
    """Compile the idle runner's step. The package gets its final name only after it has passed the self-check.

    If the check cannot run, for example for lack of memory, the unchecked package is kept for the next attempt.
    """
    executor, size = runner.executor, max(config.sizes)
    package = config.package(model, executor.step)
    package.parent.mkdir(parents=True, exist_ok=True)
    if not has_valid_checksum(unchecked := package.with_name(f"unchecked-{package.name}")):
        with tempfile.TemporaryDirectory(prefix="draft-", dir=package.parent, ignore_cleanup_errors=True) as scratch:
            archive = compile_step(executor, size, Path(scratch) / "step.pt2", config.backend.package_options())
            publish_with_checksum(extract_library(archive), unchecked)
    before = executor.compiled
    try:
        _install(config, unchecked, executor)
        for batch_size in {1, size}:
            check.verify(runner, batch_size)
    except SelfCheckError:
        remove_with_checksum(unchecked)
        raise
    finally:
        executor.compiled = before
    publish_with_checksum(unchecked, package)
    remove_with_checksum(unchecked)


def install_package(config: BuildConfig, model: Model, executor: StepExecutor) -> None:
    """Switch to the compiled step if its package exists. Call this on the thread that runs the executor."""
    if has_valid_checksum(package := config.package(model, executor.step)):
        _install(config, package, executor)


def _install(config: BuildConfig, package: Path, executor: StepExecutor) -> None:
    step = config.backend.load_package(package, list(executor.step.tensors().values()))
    for size in config.backend.served_sizes(config.sizes):
        executor.install(size, config.backend.wrap_step(step))
