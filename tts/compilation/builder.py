"""The subprocess that builds and verifies a model's package.

It is a separate process because tracing patches torch globally and holds the GIL.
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
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    folder = Path(fields["folder"])
    with FileLock(folder / "build.lock"):  # One build runs at a time, across all models and servers.
        for abandoned in folder.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder, ignore_cleanup_errors=True) as scratch:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
            _build(fields, optimized)


def _build(fields: dict[str, Any], optimized: bool) -> None:
    from tts.backends.cpu.package import disable_openmp
    from tts.compilation.config import BuildConfig
    from tts.compilation.selfcheck import SelfCheck
    from tts.compilation.stages import build_package, has_package
    from tts.models.registry import open_model

    config = BuildConfig(**fields)
    if config.device == "cpu":
        disable_openmp()
    model, backend = open_model(config.model), config.backend
    stored = config.load_network(model)
    network = backend.optimized_layers(stored) if optimized else backend.eager_layers(stored)
    check = SelfCheck(model, stored, config)
    del stored
    runner = model.create_runner(network, config.rows)
    if not has_package(config, model, runner.executor):  # Another builder may have finished it while this one waited.
        build_package(config, model, runner, check)


def _exit_with_parent() -> None:
    """Block until the parent exits, which closes our standard input. Then kill this process and its compilers."""
    os.read(0, 1)
    if hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)  # This process leads the group that holds the compilers.
    os._exit(1)


if __name__ == "__main__":
    main()
