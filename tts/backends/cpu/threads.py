"""How many threads may work, and keeping torch's own within that. Our kernels' pool is in `kernels/threads.h`."""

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
SAMPLE_INTERVAL_S = 0.1  # the system counts processor time in hundredths of a second

_thread_count_lock = threading.Lock()


@functools.cache
def usable_cores() -> int:
    """Torch's count, which follows OMP_NUM_THREADS, within the process's affinity and its container's quota."""
    return max(1, int(min(torch.get_num_threads(), len(_allowed_cores()), cpu_quota())))


def cpu_quota(groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> float:
    """In cores: the tightest of the process's control group and those above it."""
    quota = math.inf
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for group in (own := Path(name.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                texts = [(root / controllers / group / file).read_text() for file in files]
                allowed, period = map(int, " ".join(texts).split())
                quota = min(quota, allowed / period if allowed > 0 else math.inf)
    return quota


def set_torch_threads(count: int) -> None:
    """For torch's operators on the calling thread alone."""
    if torch.get_num_threads() != count:
        with _thread_count_lock:
            # Torch also makes the count the default of later threads, which are our caller's. Put that back.
            default: list[int] = []
            _on_new_thread(lambda: default.append(torch.get_num_threads()))
            usable_cores()
            torch.set_num_threads(count)
            _on_new_thread(lambda: torch.set_num_threads(default[0]))
        if count == 1:
            _stop_openmp_workers()


@contextmanager
def one_thread() -> Iterator[None]:
    """For torch's work beside an engine. OpenMP's threads would spin on its cores, and wait for each other there."""
    before = torch.get_num_threads()
    set_torch_threads(1)
    try:
        yield
    finally:
        set_torch_threads(before)


class FreeCores:
    """The cores that other programs leave. Each of torch's operators waits for all its threads, so where one has no
    core of its own, a step takes many times longer than with fewer threads."""

    def __init__(self) -> None:
        self._count, self._last = usable_cores(), self._sample()

    def count(self) -> int:
        if time.monotonic() - self._last[0] > SAMPLE_INTERVAL_S:
            (began, before), (ended, after) = self._last, (sample := self._sample())
            free = len(_allowed_cores()) - (after - before) / (ended - began)
            self._count, self._last = max(1, min(usable_cores(), int(free + 0.4))), sample
        return self._count

    def _sample(self) -> tuple[float, float]:
        """The time, and the processor seconds that other programs have had on our cores."""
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
    """With more threads in a process than cores, GNU OpenMP lets all sleep between operators, which is slow."""
    with suppress(OSError, AttributeError):  # another OpenMP, or none
        ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all(OMP_PAUSE_SOFT)
