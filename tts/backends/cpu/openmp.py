"""Keeps OpenMP's threads quick to answer."""

import ctypes
import os
from contextlib import suppress

SOFT_PAUSE = 1


def dismiss_helpers() -> None:
    """End the OpenMP threads that torch started for the calling thread. They come back when they are needed.

    While a process has more of them than cores, GNU OpenMP puts each to sleep between operations, and waking it
    takes longer than most of our operations do. That nearly halves the engine's speed.
    """
    with suppress(OSError, AttributeError):  # another OpenMP, or none
        ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all(SOFT_PAUSE)
