"""Checksum files for built libraries. Loading a truncated library would crash the process, so each is checked first."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from tts.files import atomic_write


def publish_with_checksum(draft: Path, file: Path) -> None:
    """Write the checksum of the finished `draft`, and then rename `draft` to `file`."""
    with atomic_write(_checksum_path(file)) as checksum:
        checksum.write(digest_of((), [draft]).encode())
    draft.replace(file)


def remove_with_checksum(file: Path) -> None:
    file.unlink(missing_ok=True)
    _checksum_path(file).unlink(missing_ok=True)


def has_valid_checksum(file: Path) -> bool:
    """Return True if `file` exists and matches its checksum."""
    try:
        return _checksum_path(file).read_bytes() == digest_of((), [file]).encode()
    except OSError:
        return False


def digest_of(facts: object, files: Iterable[Path]) -> str:
    """Return a short hash of `repr(facts)` and of the files' contents."""
    digest = hashlib.sha256(repr(facts).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _checksum_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.sum")
