"""Migrates the speech that version 0.1 stored for audiobooks.

That version kept it in the cache, in one folder `NAME.speech` for all books with the same name. Its keys covered only
a sample of the model's weights. A key cannot be reversed, so each recording is migrated when a book asks for it.
"""

import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tts.books.recordings import Recording, Recordings, read_recording
from tts.errors import ShiftvoiceError
from tts.models.segments import Segment
from tts.synthesis.retries import has_failed

if TYPE_CHECKING:
    from tts.settings import Settings

log = logging.getLogger(__name__)


def move_out_of_cache(settings: "Settings") -> None:
    """Move every book's recordings from the cache, which users may delete, to the data folder."""
    old, new = settings.cache_dir / "books", settings.books_dir
    files = list(old.glob(f"*.speech/{'[0-9a-f]' * 32}.npz"))
    if not files or old.resolve() == new.resolve():
        return
    try:
        for file in files:
            (new / file.parent.name).mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # Another run has moved it.
                shutil.move(file, new / file.parent.name / file.name)
    except OSError as error:
        fix = "Set TTS_BOOKS_DIR to a writable folder with enough space, and do not delete the cache yet."
        raise ShiftvoiceError(f"Cannot move the kept speech from {old} to {new}: {error.strerror}. {fix}") from error
    log.warning("Moved the speech that version 0.1 kept for audiobooks from %s to %s.", old, new)


def legacy_folder(recordings: Recordings) -> Path:
    """Return the folder in which version 0.1 kept this book's speech, with that of any book of the same name."""
    return recordings.folder.with_name(f"{recordings.name}.speech")


class Migration:
    """Moves recordings from the shared folder to a book's own."""

    def __init__(self, recordings: Recordings, model_name: str) -> None:
        self._recordings, self._folder = recordings, legacy_folder(recordings)
        # The hub's weights are pinned. Those in a folder may have changed in a way that the old key does not show.
        files = Path(model_name).rglob("*.safetensors") if Path(model_name).is_absolute() else ()
        weights = [file.stat() for file in files if file.parent.name != "embeddings" and file.is_file()]
        self._weights_changed = max((max(status.st_mtime, status.st_ctime) for status in weights), default=0.0)

    def adopt(self, segment: Segment, old_key: str, key: str) -> Recording | None:
        """Return the recording that version 0.1 kept under `old_key`, now stored under `key`, if it is still valid."""
        file = self._folder / f"{old_key}.npz"
        recording = read_recording(file)
        if not recording or has_failed(segment, [recording]) or file.stat().st_mtime < self._weights_changed:
            return None
        recording = self._recordings.save(key, recording)
        with suppress(OSError):
            file.unlink()
        return recording
