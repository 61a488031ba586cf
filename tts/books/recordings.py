"""Keeps each segment of a book as the model spoke it, in a file named by all that its speech depends on."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from tts.errors import ShiftvoiceError
from tts.files import atomic_write, explained, safe_name
from tts.models.protocols import Piece
from tts.settings import Settings


class Recordings:
    """name: the book's. parent: the folder for the work of all books."""

    def __init__(self, name: str, parent: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(parent or Settings.from_env().cache_dir / "books") / f"{safe_name(name)}.speech"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps out a second run on this book. A killed process leaves the lock free."""
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            with explained(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.folder / "lock", blocking=False))
                except Timeout:
                    raise ShiftvoiceError("Another run is making this book. Wait for it, or stop it.") from None
            yield

    def load(self, key: str) -> Piece | None:
        """None also for a damaged file, which its checksum shows."""
        with (
            suppress(OSError, ValueError, LookupError, EOFError, NotImplementedError, zipfile.BadZipFile),
            (self.folder / f"{key}.npz").open("rb") as file,
            np.load(file) as kept,
        ):
            starts = tuple(kept["token_starts"].tolist())
            return Piece(kept["samples"].astype(np.float32), True, bool(kept["capped"]), starts)
        return None

    def save(self, key: str, pieces: list[Piece]) -> Piece:
        """Gives what `load` will give, so that a run that goes on equals one that never stopped."""
        # Half precision, since a model's samples may pass full scale before they are levelled.
        samples, last = np.concatenate([piece.samples for piece in pieces]).astype(np.float16), pieces[-1]
        with atomic_write(self.folder / f"{key}.npz") as file:
            np.savez(file, samples=samples, capped=last.capped, token_starts=np.array(last.token_starts, np.float64))
        return Piece(samples.astype(np.float32), True, last.capped, last.token_starts)

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob("*.npz"))

    def clear(self) -> None:
        with self.held():
            pass  # Windows cannot remove a lock that is held
        with explained(self.folder):
            shutil.rmtree(self.folder)
