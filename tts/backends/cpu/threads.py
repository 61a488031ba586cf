"""Counts the usable cores, and limits PyTorch's threads. Our kernels have their own pool, in kernels/thread_pool.h.

That pool has as many threads as torch would use (`OMP_NUM_THREADS`, or the cores), within the process's affinity and
its container's CPU quota. Torch's operators run on one thread beside it. Without the kernels, they get the cores that
other programs leave free, which is sampled ten times a second, so a sample's last bit may then vary with the load.
The caller's own threads keep their torch settings.
"""

import ctypes
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

OMP_PAUSE_SOFT = 1
SAMPLE_INTERVAL_S = 0.1  # The operating system counts CPU time only in hundredths of a second.

_thread_count_lock = threading.Lock()


@functools.cache
def usable_cores() -> int:
    """Return torch's default thread count (see OMP_NUM_THREADS), limited by the CPU affinity and the cgroup quota."""
    return max(1, int(min(torch.get_num_threads(), len(_allowed_cores()), cpu_quota())))


def cpu_quota(groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> float:
    """Return the lowest CPU quota, in cores, of the process's cgroup (v1 or v2) and its ancestors."""
    quota = math.inf
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for group in (own := Path(name.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # The file is missing, or it says "max".
                texts = [(root / controllers / group / file).read_text() for file in files]
                allowed, period = map(int, " ".join(texts).split())
                quota = min(quota, allowed / period if allowed > 0 else math.inf)
    return quota


def set_torch_threads(count: int) -> None:
    """Set the thread count of PyTorch's operators, for the calling thread only."""
    if torch.get_num_threads() != count:
        with _thread_count_lock:
            # Torch also makes this count the default for new threads. Those belong to the application, so restore it.
            default: list[int] = []
            _on_new_thread(lambda: default.append(torch.get_num_threads()))
            usable_cores()  # Cache its result before the thread count changes.
            torch.set_num_threads(count)
            _on_new_thread(lambda: torch.set_num_threads(default[0]))
        if count == 1:
            _stop_openmp_workers()


@contextmanager
def one_thread() -> Iterator[None]:
    """Run PyTorch single-threaded, for work next to a running engine.

    OpenMP's threads would otherwise spin on the engine's cores while they wait for each other.
    """
    before = torch.get_num_threads()
    set_torch_threads(1)
    try:
        yield
    finally:
        set_torch_threads(before)


class FreeCores:
    """Estimates how many cores other programs leave free.

    Each PyTorch operator waits for all its threads. If one of them has no core to itself, a step takes many times
    longer than it would with fewer threads.
    """

    def __init__(self) -> None:
        self._count, self._last = usable_cores(), self._sample()

    def count(self) -> int:
        if time.monotonic() - self._last[0] > SAMPLE_INTERVAL_S:
            (began, before), (ended, after) = self._last, (sample := self._sample())
            free = len(_allowed_cores()) - (after - before) / (ended - began)
            self._count, self._last = max(1, min(usable_cores(), int(free + 0.4))), sample
        return self._count

    def _sample(self) -> tuple[float, float]:
        """Return the time, and the CPU seconds that other programs have used on our cores so far."""
        cores = psutil.cpu_times(percpu=True)
        busy = sum(cores[core].user + cores[core].system for core in _allowed_cores() if core < len(cores))
        return time.monotonic(), busy - time.process_time()


def _allowed_cores() -> list[int]:
    process = psutil.Process()
    return process.cpu_affinity() if hasattr(process, "cpu_affinity") else list(range(os.cpu_count() or 1))


def _on_new_thread(work: Callable[[], None]) -> None:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def _stop_openmp_workers() -> None:
    """Stop this thread's OpenMP workers.

    If a process has more OpenMP threads than cores, GNU OpenMP lets all of them sleep between operators, which is slow.
    """
    with suppress(OSError, AttributeError):  # Torch uses another OpenMP runtime, or none.
        ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all(OMP_PAUSE_SOFT)
