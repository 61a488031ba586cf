"""Provides locks that a forked process, such as a ZeroGPU worker, never inherits in the held state."""

import os
from _thread import LockType


def fork_safe(lock: LockType) -> LockType:
    """Make every fork wait until `lock` is free, and return the lock."""
    if hasattr(os, "register_at_fork"):  # Windows cannot fork.
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
