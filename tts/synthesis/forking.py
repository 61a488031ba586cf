"""Refuses to synthesize in a process that was forked after a model was loaded.

A forked child inherits none of its parent's threads. The engine, OpenMP and our kernels would each wait for theirs
forever, even for a model that the child loads itself.
"""

import os
from collections.abc import Callable

from tts.errors import SynthesisError

_owner_pid: int | None = None  # The process that first loaded a model.


def _is_forked() -> bool:
    return _owner_pid not in (None, os.getpid())


def check_not_forked() -> None:
    if _is_forked():
        raise SynthesisError(
            "This process was forked after a model was loaded, so it cannot synthesize speech. Share one synthesizer "
            'between threads, or start workers with multiprocessing.get_context("spawn") and load a model in each.'
        )


def unless_forked(clean_up: Callable[[], None]) -> None:
    """Run `clean_up`, except in a forked child, where it would stop processes that belong to the parent."""
    if not _is_forked():
        clean_up()


def claim_process() -> None:
    """Record that this process is about to start the threads that a model needs."""
    global _owner_pid
    check_not_forked()
    _owner_pid = os.getpid()
