"""Puts off the work of our kernels, which `kernels/backlog.h` then does between other work."""

from collections.abc import Iterator
from contextlib import contextmanager

from tts.backends.cpu.kernels.library import native
from tts.layers.network import WorkQueue


class KernelWorkQueue(WorkQueue):
    is_async = True

    @contextmanager
    def deferring(self) -> Iterator[None]:
        native().shiftvoice_set_deferring(1)
        try:
            yield
        finally:
            native().shiftvoice_set_deferring(0)

    def synchronize(self) -> None:
        native().shiftvoice_synchronize()
