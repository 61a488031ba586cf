"""Stores the model's output for each segment of a book, under a hash of everything that the speech depends on.

A book's work folder is `NAME-ID.speech`, where ID distinguishes books that have the same name. A recording is an `.npz`
file with `samples` (float16), `token_starts` (seconds) and `capped`. Where they are set, it also has `retakes`,
`is_chosen`, `checked_by` and `fault`, which `Recording` describes.
"""

import glob
import hashlib
import io
import os
import shutil
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tts.errors import ShiftvoiceError
from tts.files import atomic_write, explain_write_errors, safe_name
from tts.models.segments import SegmentOutput

ID_DIGITS = 12
OPTIONAL_FIELDS = ("retakes", "is_chosen", "checked_by", "fault")


@dataclass(frozen=True)
class Recording(SegmentOutput):
    """All of a segment's speech."""

    retakes: int = 0  # How many further takes have been made. This one may be any of them.
    is_chosen: bool = False  # The user asked for this take.
    checked_by: str = ""  # The name of the Whisper model that has verified it, if any.
    fault: str = ""  # What that model found.


def folder_name(name: str, identity: str | os.PathLike[str]) -> str:
    digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(identity)))).hexdigest()
    return f"{safe_name(name)}-{digest[:ID_DIGITS]}.speech"


class Recordings:
    """One book's work folder, inside `parent`. The path `identity` distinguishes the book from all others."""

    def __init__(self, name: str, identity: str | os.PathLike[str], parent: Path) -> None:
        self.name, self.identity = safe_name(name), os.path.normcase(os.path.realpath(identity))
        own = folder_name(name, identity)
        self.folder = next(parent.glob(f"*{own.removeprefix(self.name)}"), parent / own)  # A symlink's name may differ.
        same_name = parent.glob(f"{glob.escape(self.name)}-{'[0-9a-f]' * ID_DIGITS}.speech")
        self._related = [folder for folder in same_name if folder != self.folder]

    def also_reuse(self, folder_names: Iterable[str]) -> None:
        """Look in these work folders first, for recordings that this one lacks."""
        folders = (self.folder.parent / name for name in folder_names)
        self._related[:0] = [folder for folder in folders if folder != self.folder]

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Create the folder, and lock it against other runs. The system releases the lock if the process dies."""
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            with explain_write_errors(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.folder / "lock", blocking=False))
                except Timeout:
                    raise ShiftvoiceError("Another run is making this book. Wait for it, or stop it.") from None
            yield

    def load(self, key: str) -> Recording | None:
        """Return the recording, or None if it is missing or damaged.

        A book that was moved gets a new folder, so a recording is also copied from any book with the same name.
        """
        if recording := read_recording(self.folder / f"{key}.npz"):
            return recording
        for folder in self._related:
            if recording := read_recording(folder / f"{key}.npz"):
                return self.save(key, recording)
        return None

    def save(self, key: str, recording: Recording) -> Recording:
        """Store a recording. Return it as `load` would, so that a resumed run equals an uninterrupted one."""
        samples = recording.samples.astype(np.float16)  # Not int16: samples may exceed full scale before levelling.
        with atomic_write(self.folder / f"{key}.npz") as file:
            starts = np.array(recording.token_starts, np.float64)
            optional = {name: value for name in OPTIONAL_FIELDS if (value := getattr(recording, name))}
            np.savez(file, samples=samples, capped=recording.capped, token_starts=starts, **optional)
        return replace(recording, samples=samples.astype(np.float32))

    def prune(self, used_keys: Collection[str], prefix: str = "") -> None:
        """Delete the recordings that are not in use, among those whose key starts with `prefix`.

        A take that the user chose is kept, because a run that merely lacks one of its options could not make it again.
        """
        for file in self.folder.glob(f"{glob.escape(prefix)}*.npz"):
            if file.stem not in used_keys and not _is_chosen(file):
                with explain_write_errors(file):
                    file.unlink()

    def clear(self) -> None:
        """Delete the work folder, or raise `ShiftvoiceError` if another run is using it."""
        with self.lock():
            pass  # This only checks for another run. Windows cannot delete a lock file that is held.
        with explain_write_errors(self.folder):
            shutil.rmtree(self.folder)


def _is_chosen(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "is_chosen.npy" in archive.namelist()
    return False


def recordings_size(folder: Path) -> int:
    """Return the total size in bytes of the recordings in a work folder."""
    return sum(file.stat().st_size for file in folder.glob("*.npz"))


def read_recording(path: Path) -> Recording | None:
    """Return the recording, or None if the file is missing or damaged."""
    try:
        # `ZipFile.read` verifies a member's CRC. NumPy alone trusts a damaged header, and may never reach that check.
        with zipfile.ZipFile(path) as archive:
            arrays = {name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()}
        samples, capped, starts = arrays["samples"], arrays["capped"], arrays["token_starts"]
    except Exception:  # A damaged ZIP directory can raise many unrelated types.
        return None
    optional = {name: arrays[name].item() for name in OPTIONAL_FIELDS if name in arrays}
    return Recording(samples.astype(np.float32), True, bool(capped), tuple(starts.tolist()), **optional)
