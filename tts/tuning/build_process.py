"""The builder, as seen from the process that is waiting for its work."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from tts.tuning.artifacts import PACKAGE
from tts.tuning.builder import Target


class BuildError(Exception):
    pass


class BuildProcess:
    def __init__(self, target: Target) -> None:
        self.log = Path(target.folder) / "build.log"
        path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
        # Spinning threads and a pool of compilers would take cores from the speech that is being served.
        quiet = {"OMP_WAIT_POLICY": "PASSIVE", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tts.tuning.builder", json.dumps(asdict(target))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=quiet | dict(os.environ) | {"PYTHONPATH": path},
                start_new_session=True,
            )

    def wait_for(self, report: str) -> None:
        assert self._process.stdout is not None
        if not any(line.strip() == report for line in self._process.stdout):
            raise BuildError(f"the build failed; see {self.log}")

    def stop(self) -> None:
        """It ends itself, and its compilers, on any input or at the end of its input."""
        assert self._process.stdin is not None
        with suppress(OSError, ValueError), self._process.stdin as orders:
            orders.write("stop")  # closing alone is not enough where a forked worker holds the pipe too

    def reap(self) -> None:
        self.stop()
        self._process.wait()
        assert self._process.stdout is not None
        self._process.stdout.close()
