"""Loads models on demand, and unloads those that nobody uses."""

import gc
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tts.errors import BusyError, SynthesisError
from tts.voices.library import UnsavedClones

if TYPE_CHECKING:
    from tts.synthesis.synthesizer import Synthesizer

log = logging.getLogger(__name__)


class ModelCache:
    """Synthesizers by name. A server keeps its models in one, and a `Synthesizer` keeps its model's variants in one.

    The models of a family share their unsaved clones, which survive unloading. All methods are thread-safe.

    Args:
        load: Returns a new synthesizer for a name. Only one call runs at a time.
        capacity: The most synthesizers to keep, apart from those given to `add`.
    """

    def __init__(self, load: Callable[[str], "Synthesizer"], capacity: float = math.inf) -> None:
        self._load, self._capacity = load, capacity
        self.loaded: dict[str, Synthesizer] = {}  # It is replaced and never changed in place, so readers need no lock.
        self.clones: dict[str, UnsavedClones] = {}  # By family.
        self._users: Counter[str] = Counter()
        self._last_used: dict[str, float] = {}
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self._closed = False

    def add(self, name: str, synthesizer: "Synthesizer") -> None:
        """Add a synthesizer that is already loaded. It stays until `close`."""
        with self._lock:
            self._users[name] += 1
            self._capacity += 1
        self._store(name, synthesizer)

    @contextmanager
    def use(self, name: str) -> Iterator["Synthesizer"]:
        """Yield the synthesizer, after loading it if necessary. It cannot be unloaded inside the block."""
        with self._lock:
            self._users[name] += 1
        try:
            yield self.loaded.get(name) or self._load_once(name)
        finally:
            with self._lock:
                self._users[name] -= 1
                self._last_used[name] = time.monotonic()

    def unload_unused(self, seconds: float) -> None:
        """Close every synthesizer that nobody has used for `seconds`, and free its memory."""
        for name in list(self.loaded):
            if self._unload(name, seconds):
                log.info("Unloaded %s, which nobody has used for %g s.", name, seconds)

    def forget_clone(self, name: str) -> None:
        """Delete an unsaved clone's clip, and its encoded state in every loaded model. Ignore any other name."""
        for clones in list(self.clones.values()):
            clones.remove(name)
        for synthesizer in self.loaded.values():
            synthesizer.library.forget(name)

    def close(self) -> None:
        self._closed = True
        for synthesizer in self.loaded.values():
            synthesizer.close()

    def _load_once(self, name: str) -> "Synthesizer":
        with self._loading:
            if name not in self.loaded:
                if self._closed:
                    raise SynthesisError("This synthesizer is closed. Load another.")
                if sum(bool(self._users[each]) for each in self.loaded) >= self._capacity:
                    raise BusyError("The server holds as many models as it may, and all are in use. Try again soon.")
                self._store(name, self._load(name))
                self._evict()  # Only now, so that a load which fails costs no other model its place.
            return self.loaded[name]

    def _evict(self) -> None:
        """Unload the least recently used synthesizers that exceed the capacity."""
        for name in sorted(self.loaded, key=lambda name: self._last_used.get(name, math.inf)):
            if len(self.loaded) > self._capacity:
                self._unload(name, 0)

    def _unload(self, name: str, seconds: float) -> bool:
        """Close the synthesizer and return True, unless it has been used within `seconds`."""
        with self._lock:
            if name not in self.loaded or self._users[name] or time.monotonic() - self._last_used[name] < seconds:
                return False
            synthesizer = self.loaded[name]
            self.loaded = {other: each for other, each in self.loaded.items() if other != name}
        synthesizer.close()
        del synthesizer
        gc.collect()  # The weights are held in reference cycles.
        return True

    def _store(self, name: str, synthesizer: "Synthesizer") -> None:
        with self._lock:
            library = synthesizer.library
            library.unsaved_clones = self.clones.setdefault(synthesizer.model.family, library.unsaved_clones)
            self.loaded = self.loaded | {name: synthesizer}
