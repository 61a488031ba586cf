"""Built files with a checksum beside them. Loading half a library kills the process, so none is loaded unchecked."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from tts.files import atomic_write


def publish_with_checksum(draft: Path, file: Path) -> None:
    """Give a finished `draft` the name `file`."""
    with atomic_write(_checksum_path(file)) as checksum:
        checksum.write(digest_of((), [draft]).encode())
    draft.replace(file)


def remove_with_checksum(file: Path) -> None:
    file.unlink(missing_ok=True)
    _checksum_path(file).unlink(missing_ok=True)


def has_valid_checksum(file: Path) -> bool:
    try:
        return _checksum_path(file).read_bytes() == digest_of((), [file]).encode()
    except OSError:
        return False


def digest_of(facts: object, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _checksum_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.sum")
