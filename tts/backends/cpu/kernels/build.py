"""Compiles the kernels. This module does not import torch, so it can run while torch is still being imported."""

import functools
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from tts.backends.checksum import digest_of, has_valid_checksum, publish_with_checksum
from tts.backends.compiler import BuildError, find_compiler
from tts.errors import ShiftvoiceError

SOURCES = Path(__file__).parent
FLAGS = ("-std=c++17", "-O2", "-ffp-contract=fast", "-pthread")


@functools.cache
def library_name() -> str:
    """Return a file name that depends on the sources and on the processor.

    The library uses this processor's own instruction set, and a cache folder may be moved to another machine.
    """
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else [platform.processor()]
    described = {line for line in lines if line.startswith(("model name", "flags", "Features", "CPU part"))}
    sources = sorted(file for pattern in ("*.h", "*.cpp", "build.py") for file in SOURCES.glob(pattern))
    return f"kernels-{digest_of([platform.machine(), platform.libc_ver(), sorted(described or lines)], sources)}.so"


def compile_library(out: Path, processor: str = "native", *options: str) -> None:
    """Compile the kernels for `processor` into the shared library `out`. `options` are further compiler flags."""
    spec = find_spec("torch")
    assert spec is not None and spec.origin is not None
    torch = Path(spec.origin).parent
    target = [f"-march={processor}", "-mprefer-vector-width=512"]
    if platform.machine() != "x86_64":  # Apple's Clang targets Apple's processors by default.
        target = [] if sys.platform == "darwin" else [f"-mcpu={processor}"]
    compiler, flags = find_compiler(), [*FLAGS, *target, *options, "-pipe", "-fPIC", "-fvisibility=hidden"]
    objects = {source: out.with_name(f"{source.stem}.o") for source in sorted(SOURCES.glob("*.cpp"))}
    _run_in_parallel([compiler, "-c", cpp, "-o", to, *flags, f"-I{torch / 'include'}"] for cpp, to in objects.items())
    _run_in_parallel([[compiler, *objects.values(), "-o", out, *flags, "-shared", f"-L{torch / 'lib'}", "-ltorch_cpu"]])


def _run_in_parallel(commands: Iterable[list[str | Path]]) -> None:
    """Run the commands at the same time. This avoids a thread pool, which would delay the interpreter's exit."""
    processes = [subprocess.Popen(each, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for each in commands]
    for process, errors in [(process, process.communicate()[1]) for process in processes]:
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args, stderr=errors)


def is_built(folder: Path) -> bool:
    return has_valid_checksum(folder / library_name())


def ensure_built(folder: Path) -> Path:
    """Return the library in `folder`. Build it if it is missing or damaged, or wait for a build that is in progress.

    Raises:
        BuildError: The platform is Windows, there is no compiler, the build failed, or `folder` cannot be written.
    """
    library, log = folder / library_name(), folder / "kernels.log"
    if has_valid_checksum(library):
        return library
    if sys.platform == "win32":
        raise BuildError(
            "The optimized CPU kernels build under WSL, but not on Windows. Using the slower PyTorch layers."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "kernels.lock"):
            if not has_valid_checksum(library):
                _build(library, log)
    except (OSError, ShiftvoiceError) as error:
        raise BuildError(
            f"{folder} cannot be written ({error}). Using the slower PyTorch layers. Set TTS_CACHE_DIR."
        ) from error
    return library


def start_building(folder: Path) -> None:
    """Start `ensure_built` on a daemon thread, which ends when the build does."""

    def build() -> None:
        with suppress(BuildError):  # The next call of `ensure_built` raises it again, and that caller reports it.
            ensure_built(folder)

    threading.Thread(target=build, name="shiftvoice-kernels", daemon=True).start()


def _build(library: Path, log: Path) -> None:
    for abandoned in library.parent.glob("kernels-draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="kernels-draft-", dir=library.parent) as scratch:
        try:
            compile_library(draft := Path(scratch) / library.name)
        except subprocess.CalledProcessError as error:
            log.write_bytes(error.stderr)
            raise BuildError(
                f"Could not build the optimized CPU kernels. Using the slower PyTorch layers. See {log}."
            ) from error
        publish_with_checksum(draft, library)
