"""Compiles the kernels with Clang from the `ziglang` package, so that they need no compiler on the system.

This module does not import torch, so it can run while torch is still being imported.
"""

import functools
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tts.backends.checksum import digest_of, has_valid_checksum, publish_with_checksum
from tts.backends.compiler import BuildError, set_group_paused, signal_group
from tts.errors import ShiftvoiceError

log = logging.getLogger(__name__)

SOURCES = Path(__file__).parent
# platform.h explains the options that make the C++ runtime library unnecessary.
FLAGS = (
    "-std=c++17", "-O2", "-g0", "-ffp-contract=fast", "-fomit-frame-pointer", "-mprefer-vector-width=512",
    "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
    "-fPIC", "-fvisibility=hidden", "-fvisibility-global-new-delete=force-hidden",
)  # fmt: skip
# An explicit system makes Zig use its own headers of the C library, which the machine may lack.
SYSTEMS = {"linux": "linux-gnu.2.28", "darwin": "macos", "win32": "windows-gnu"}
ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}  # Zig's names, where they differ from Python's.
POLL_S = 0.02
MAX_PAUSE_S = 10  # In total. Otherwise a machine that is too slow without the kernels would never get them.

Command = Sequence[str | Path]


@dataclass(frozen=True)
class _BackgroundBuild:
    result: "Future[Path]" = field(default_factory=Future)
    cancelled: threading.Event = field(default_factory=threading.Event)


_background_builds: dict[Path, _BackgroundBuild] = {}


@functools.cache
def library_name() -> str:
    """Return a file name that depends on the sources and on the processor.

    The library uses this processor's own instruction set, and a cache folder may be moved to another machine.
    """
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else [platform.processor()]
    described = {line for line in lines if line.startswith(("model name", "flags", "Features", "CPU part"))}
    sources = sorted(file for pattern in ("*.h", "*.cpp", "build.py") for file in SOURCES.glob(pattern))
    suffix = ".dll" if sys.platform == "win32" else ".so"
    return f"kernels-{digest_of([native_target(), sorted(described or lines)], sources)}{suffix}"


def native_target() -> str:
    """Return this machine's target triple, as Zig spells it."""
    machine = platform.machine().lower()
    return f"{ARCHITECTURES.get(machine, machine)}-{SYSTEMS.get(sys.platform, sys.platform)}"


def compile_library(
    out: Path,
    processor: str = "native",
    *options: str,
    target: str | None = None,
    torch_libraries: Path | None = None,
    should_pause: Callable[[], bool] = lambda: False,
) -> None:
    """Compile the kernels into the shared library `out`. Its folder also receives the intermediate files.

    Args:
        out: The library's path.
        processor: Zig's name of a processor, such as `haswell`.
        *options: Further compiler flags.
        target: For cross-compiling, the target triple.
        torch_libraries: For cross-compiling, the `lib` folder of the target's torch.
        should_pause: Polled during the build. The compilers are stopped while it returns True, and are killed if
            it raises.

    Raises:
        BuildError: The `ziglang` package is missing.
        subprocess.CalledProcessError: The compiler or the linker failed.
    """
    torch, target = _package_folder("torch"), target or native_target()
    objects = {source: out.with_name(f"{source.stem}.o") for source in sorted(SOURCES.glob("*.cpp"))}
    flags = ["-target", target, f"-mcpu={processor}", *FLAGS, *options, f"-I{torch / 'include'}"]
    run_zig((["c++", "-c", source, "-o", to, *flags] for source, to in objects.items()), out.parent, should_pause)
    # On Linux, the kernels need only the C library. Elsewhere Zig first builds its own, which is quicker if stripped.
    linker_flags = ["-nostdlib", "-lc"] if "linux" in target else ["-s"]
    linker_flags += [f"-L{torch_libraries or torch / 'lib'}", "-ltorch_cpu"]
    run_zig([["cc", "-target", target, "-O2", "-shared", *objects.values(), "-o", out, *linker_flags]], out.parent)


def run_zig(commands: Iterable[Command], scratch: Path, should_pause: Callable[[], bool] = lambda: False) -> None:
    """Run Zig with each list of arguments, all at the same time. It keeps its own cache in `scratch`."""
    zig, cache = _package_folder("ziglang") / "zig", str(scratch / "zig-cache")
    environment = dict(os.environ, ZIG_GLOBAL_CACHE_DIR=cache, ZIG_LOCAL_CACHE_DIR=cache)
    with tempfile.TemporaryFile(dir=scratch) as output, ExitStack() as stack:
        start = functools.partial(subprocess.Popen, stdout=output, stderr=output, env=environment, process_group=0)
        processes = [stack.enter_context(start([zig, *command], stdin=subprocess.DEVNULL)) for command in commands]
        try:
            _wait_with_pauses(processes, should_pause)
        except BaseException:  # Ctrl-C does not reach the compilers, because they have their own process groups.
            for process in processes:
                if process.poll() is None:
                    signal_group(process.pid, "SIGKILL")
                    process.kill()
            raise
        if failed := next((process for process in processes if process.returncode), None):
            output.seek(0)
            raise subprocess.CalledProcessError(failed.returncode, failed.args, stderr=output.read())


def _wait_with_pauses(processes: Sequence["subprocess.Popen[Any]"], should_pause: Callable[[], bool]) -> None:
    paused_seconds = 0.0
    while running := [process for process in processes if process.poll() is None]:
        is_paused = should_pause() and paused_seconds < MAX_PAUSE_S
        for process in running:
            set_group_paused(process.pid, is_paused)
        time.sleep(POLL_S)
        paused_seconds += POLL_S * is_paused


def _package_folder(name: str) -> Path:
    """Locate an installed package without importing it."""
    if (spec := find_spec(name)) is None or spec.origin is None:
        raise BuildError(
            f"The CPU kernels need the package {name}. Using the slower PyTorch layers. Run `pip install {name}`."
        )
    return Path(spec.origin).parent


def is_built(folder: Path) -> bool:
    return has_valid_checksum(folder / library_name())


def ensure_built(folder: Path) -> Path:
    """Return the library in `folder`. Build it if it is missing or damaged, or wait for a build that is in progress.

    Raises:
        BuildError: The compiler is missing, the build failed or was cancelled, or `folder` cannot be written.
    """
    if build := _background_builds.get(folder):
        try:
            build.result.result()
        finally:
            _background_builds.pop(folder, None)  # After a failure, a later call tries again.
    return _build_if_missing(folder, lambda: False)


def start_building(folder: Path, should_pause: Callable[[], bool]) -> None:
    """Start the build on a daemon thread, unless it is done or running. `ensure_built` returns its result."""
    if is_built(folder) or _background_builds.setdefault(folder, build := _BackgroundBuild()) is not build:
        return

    def poll() -> bool:
        if build.cancelled.is_set():
            raise BuildError("The build of the CPU kernels was interrupted. Using the slower PyTorch layers.")
        return should_pause()

    def run() -> None:
        try:
            build.result.set_result(_build_if_missing(folder, poll))
        except Exception as error:
            build.result.set_exception(error)

    threading.Thread(target=run, name="shiftvoice-kernels", daemon=True).start()


def cancel_building(folder: Path) -> None:
    """Make the build that `start_building` began fail soon, if it is still running."""
    if build := _background_builds.get(folder):
        build.cancelled.set()


def _build_if_missing(folder: Path, should_pause: Callable[[], bool]) -> Path:
    if has_valid_checksum(library := folder / library_name()):
        return library
    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "kernels.lock"):
            if not has_valid_checksum(library):
                _build(library, should_pause)
    except (OSError, ShiftvoiceError) as error:
        raise BuildError(
            f"{folder} cannot be written ({error}). Using the slower PyTorch layers. Set TTS_CACHE_DIR."
        ) from error
    return library


def _build(library: Path, should_pause: Callable[[], bool]) -> None:
    log.info("Building the CPU kernels for this processor, once.")
    for abandoned in library.parent.glob("kernels-draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix="kernels-draft-", dir=library.parent) as scratch:
        try:
            compile_library(draft := Path(scratch) / library.name, should_pause=should_pause)
        except subprocess.CalledProcessError as error:
            (log_file := library.with_name("kernels.log")).write_bytes(error.stderr)
            raise BuildError(
                f"Could not build the optimized CPU kernels. Using the slower PyTorch layers. See {log_file}."
            ) from error
        publish_with_checksum(draft, library)
