"""Puts off the work of our kernels, which `kernels/backlog.h` then does between other work."""

from collections.abc import Iterator
from contextlib import contextmanager

from tts.backends.cpu.kernels.library import native
from tts.layers.network import Backlog


class KernelBacklog(Backlog):
    puts_off = True

    @contextmanager
    def taking(self) -> Iterator[None]:
        native().shiftvoice_put_off(1)
        try:
            yield
        finally:
            native().shiftvoice_put_off(0)

    def catch_up(self) -> None:
        native().shiftvoice_catch_up()
