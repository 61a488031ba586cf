"""Speeds up the import of large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """Pause the garbage collector while a block creates many long-lived objects, as importing torch does."""
    if not gc.isenabled() or gc.get_freeze_count():  # The application manages the collector itself.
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
