"""Returns freed memory to the system."""

import ctypes
import sys


def release_free_memory() -> None:
    """glibc keeps what loading a model has freed, some 200 MB, for as long as anything above it is in use."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
