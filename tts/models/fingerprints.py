"""Identifies a model's weights, so that speech and voice states made with other weights are not reused.

A fingerprint is `SAMPLE+CHECKPOINT`. CHECKPOINT identifies all the weights: by their pinned revision on the hub, or by
the contents of their files. SAMPLE is a digest of a few small tensors. Version 0.1 stored SAMPLE alone with saved
voices and audiobooks, so it is what recognizes those.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tts.errors import ShiftvoiceError
from tts.files import atomic_write

MIN_CACHED_BYTES = 32 * 2**20  # A smaller file is hashed in a few milliseconds.
SHA256_BYTES = 32


def fingerprint_of(sample: Iterable[Any], checkpoint_id: str) -> str:
    """Combine a few of a network's tensors with the identifier of its whole checkpoint."""
    digest = hashlib.sha256(b"".join(tensor.cpu().numpy().tobytes() for tensor in sample))
    return f"{digest.hexdigest()[:16]}+{checkpoint_id}"


def sample_part(fingerprint: str) -> str:
    """Return the fingerprint that version 0.1 gave the same weights."""
    return fingerprint.partition("+")[0]


def id_of_files(files: Iterable[Path]) -> str:
    """Return a digest of the files' contents. A large file is read only if it has changed since the last call."""
    return hashlib.sha256(b"".join(map(sha256_of, files))).hexdigest()[:32]


def sha256_of(file: Path) -> bytes:
    """Return the file's SHA-256 digest. For a large file, it is remembered until the file changes."""
    status = file.stat()
    if status.st_size < MIN_CACHED_BYTES:
        return _digest(file)
    from tts.settings import Settings

    # The change time moves even when a tool restores the modification time.
    version = (file.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    entry = Settings.from_env().cache_dir / "digests" / hashlib.sha256(ascii(version).encode()).hexdigest()
    with suppress(OSError):
        if len(digest := entry.read_bytes()) == SHA256_BYTES:
            return digest
    digest = _digest(file)
    with suppress(OSError, ShiftvoiceError):  # A read-only cache only costs time.
        entry.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(entry) as stream:
            stream.write(digest)
    return digest


def _digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
