"""The builder, as seen from the process that is waiting for its work. It gets only what speech leaves over."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

import psutil

from tts.compilation.config import PACKAGE, BuildConfig


class BuildProcess:
    """Leaving the block ends it and its compilers, also where it has died and they have not."""

    def __init__(self, config: BuildConfig, optimized: bool, compiler: str) -> None:
        self.log = Path(config.folder) / "build.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
        alone = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tts.compilation.builder", json.dumps([asdict(config), optimized])],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=dict(os.environ) | alone | {"PYTHONPATH": path, "CXX": compiler},
                process_group=0,  # not a session, which Linux would give a fair share whatever its priority
            )
        self._paused = False
        with suppress(psutil.Error, OSError):  # a sandbox may refuse
            psutil.Process(self._process.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
            if hasattr(os, "SCHED_IDLE"):
                os.sched_setscheduler(self._process.pid, os.SCHED_IDLE, os.sched_param(0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._signal("SIGKILL")
        with self._process:
            self._process.kill()

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def pause(self, paused: bool) -> None:
        """A low priority is not enough: it would still use up a container's quota, and the memory's bandwidth."""
        if paused != self._paused:
            self._paused = paused
            self._signal("SIGSTOP" if paused else "SIGCONT")

    def _signal(self, name: str) -> None:
        if hasattr(os, "killpg"):
            with suppress(OSError):  # none of its group is left
                os.killpg(self._process.pid, getattr(signal, name))
