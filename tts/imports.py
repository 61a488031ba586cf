"""Speeds up the import of large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

MAX_IMMORTAL_OBJECTS = 5000  # Python 3.12 freezes a few hundred objects of its own.


@contextmanager
def collection_paused() -> Iterator[None]:
    """Pause the garbage collector while a block creates many long-lived objects, as importing torch does."""
    is_managed_by_application = not gc.isenabled() or gc.get_freeze_count() > MAX_IMMORTAL_OBJECTS
    if is_managed_by_application:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This moves all objects to the oldest generation. Otherwise the next two collections would each scan them.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
