"""Builds and checks a model's packages.

A server runs this as a process of its own, since tracing patches torch for a whole process, and holds the GIL.
"""

import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock


def main() -> None:
    fields, optimized = json.loads(sys.argv[1])
    threading.Thread(target=_end_with_parent, daemon=True).start()
    folder = Path(fields["folder"])
    with FileLock(folder / "build.lock"):  # one at a time, whatever the models and the servers
        for abandoned in folder.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder, ignore_cleanup_errors=True) as scratch:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
            _build(fields, optimized)


def _build(fields: dict[str, Any], optimized: bool) -> None:
    from tts.backends.cpu.package import leave_out_openmp
    from tts.compilation.config import BuildConfig
    from tts.compilation.selfcheck import SelfCheck
    from tts.compilation.stages import build_package, unbuilt_sizes
    from tts.models.registry import open_model

    config = BuildConfig(**fields)
    if config.device == "cpu":
        leave_out_openmp()
    model, backend = open_model(config.model), config.backend
    stored = config.load_network(model)
    network = backend.optimized_layers(stored) if optimized else backend.eager_layers(stored)
    check = SelfCheck(model, stored, config)
    del stored
    batch = model.create_runner(network, config.rows)
    for size in unbuilt_sizes(config, model, batch.runner):
        build_package(config, model, batch, size, check)


def _end_with_parent() -> None:
    """The parent holds our input open for as long as it lives."""
    os.read(0, 1)
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)  # we lead our own group, which holds the compilers
    os._exit(1)


if __name__ == "__main__":
    main()
