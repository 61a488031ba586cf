"""Builds the tuned path: kernels, their timings, and a package for each batch size.

A server runs this as a process of its own, since tracing patches torch for a whole process, and holds the GIL.
It prints a line as each thing is ready.
"""

import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock
from torch import nn

from tts.backends.cpu import kernels
from tts.backends.cpu.timing import time_kernels
from tts.backends.cpu.tuned import in_half_precision, with_kernels
from tts.models.protocols import Model
from tts.models.registry import open_model
from tts.tuning.aot import compile_step
from tts.tuning.artifacts import Artifacts

log = logging.getLogger(__name__)

STREAMS = 32  # requests that can be speaking at once, unless a step is larger still


@dataclass(frozen=True)
class Target:
    """All that decides what is built."""

    model: str
    precision: str
    device: str
    sizes: tuple[int, ...]
    threads: int
    folder: str

    @property
    def rows(self) -> int:
        return max(STREAMS, *self.sizes) + max(self.sizes)  # read-ahead may hold up to a step's worth

    @property
    def artifacts(self) -> Artifacts:
        return Artifacts(Path(self.folder))

    @property
    def build_order(self) -> list[int]:
        """The smallest serves one listener, and the largest any number. Those between only save time."""
        smallest, *others = sorted(self.sizes)
        return [smallest, *reversed(others)]

    def load_network(self, model: Model) -> nn.Module:
        if self.device != "cpu" and self.precision == "exact":
            torch.backends.cudnn.allow_tf32 = False  # by default, convolutions keep only ten bits
        return model.load_network(int8=self.precision == "fast" and self.device == "cpu").to(self.device)

    def tuned_layers(self, network: nn.Module) -> nn.Module:
        """`network` with the best layers that have been built for the device."""
        if self.device != "cpu":
            return in_half_precision(network) if self.precision == "fast" else network
        if not self.artifacts.timings.exists():
            return network
        kernels.load_library(self.artifacts.library)
        return with_kernels(network, self.artifacts.load_timings(), self.precision == "fast")


def build_kernels(artifacts: Artifacts) -> None:
    with FileLock(artifacts.folder / "kernels.lock"):
        if artifacts.timings.exists() and artifacts.library.exists():
            return
        try:
            kernels.build_library(artifacts.library)
            kernels.load_library(artifacts.library)
        except Exception:
            log.exception("The kernels could not be built")
            return
        torch.set_num_threads(1)
        artifacts.save_timings(time_kernels())


def build_packages(target: Target, model: Model, tuned: nn.Module) -> Iterator[int]:
    runner = model.open_batch(tuned, target.rows).runner
    for size in target.build_order:
        package = target.artifacts.package(runner.step, size, target.threads)
        with FileLock(package.with_suffix(".lock")):
            if not package.exists():
                compile_step(runner, size, package)
        yield size


def main() -> None:
    target = Target(**json.loads(sys.argv[1]))
    reports, sys.stdout = os.fdopen(os.dup(1), "w", buffering=1), sys.stderr
    os.dup2(2, 1)  # a compiler's chatter must not pass for a report
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    if target.device == "cpu":
        build_kernels(target.artifacts)
    print("layers", file=reports)
    torch.set_num_threads(target.threads)
    model = open_model(target.model)
    tuned = target.tuned_layers(target.load_network(model))
    for size in build_packages(target, model, tuned):
        print(size, file=reports)


def _end_with_parent() -> None:
    """The parent holds our input open for as long as it wants us, however it ends."""
    os.read(0, 1)
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)  # we lead our own group, which holds the compilers
    os._exit(1)


if __name__ == "__main__":
    main()
