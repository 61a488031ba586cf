"""Starts and controls the builder subprocess, which must use only the CPU time that speech leaves free."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

import psutil

from tts.backends.compiler import set_group_paused, signal_group
from tts.compilation.config import SOURCE_ROOT, BuildConfig


class BuildProcess:
    """A running builder. Leaving the `with` block kills it and its compilers, even if it has already died."""

    def __init__(self, config: BuildConfig, optimized: bool, compiler: str) -> None:
        self.log = Path(config.folder) / "build.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join(filter(None, [str(SOURCE_ROOT.parent), os.environ.get("PYTHONPATH")]))
        single_threaded = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tts.compilation.builder", json.dumps([asdict(config), optimized])],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=dict(os.environ) | single_threaded | {"PYTHONPATH": path, "CXX": compiler},
                process_group=0,  # Linux would give a new session a fair share of the CPU, whatever its priority.
            )
        self._paused = False
        with suppress(psutil.Error, OSError):  # A sandbox may refuse.
            psutil.Process(self._process.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
            if hasattr(os, "SCHED_IDLE"):
                os.sched_setscheduler(self._process.pid, os.SCHED_IDLE, os.sched_param(0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        signal_group(self._process.pid, "SIGKILL")
        with self._process:
            self._process.kill()

    @property
    def returncode(self) -> int | None:
        return self._process.poll()

    def set_paused(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            set_group_paused(self._process.pid, paused)
