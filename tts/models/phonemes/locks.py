"""Provides locks that a forked process, such as a ZeroGPU worker, never inherits in the held state."""

import os
import threading
from _thread import LockType


def fork_safe_lock() -> LockType:
    """Return a new lock. Every fork waits until it is free."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):  # Windows cannot fork.
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
