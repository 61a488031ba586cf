"""The hard limit on requests at once, over all routes. Within it, the engine decides who must wait in line."""

import threading
import time
from typing import Any

from tts.errors import BusyError


class Admission:
    def __init__(self) -> None:
        self.draining = False
        self.tickets: set[Any] = set()  # admitted and not yet finished
        self._lock = threading.Lock()

    def admit(self, ticket: Any, most: int) -> None:
        with self._lock:
            if self.draining:
                raise BusyError("The server is shutting down. Try again in a moment.", draining=True)
            if len(self.tickets) >= most:
                raise BusyError(f"The server is busy with {len(self.tickets)} requests. Try again in a moment.")
            self.tickets.add(ticket)

    def drain(self, seconds: float) -> None:
        """Admit no more requests, and give those that are running their time to finish."""
        self.draining, deadline = True, time.monotonic() + seconds
        while self.tickets and time.monotonic() < deadline:
            time.sleep(0.05)
        for ticket in list(self.tickets):
            ticket.cancel()
