"""Built files with a checksum beside them. Loading half a library kills the process, so none is loaded unchecked."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from tts.files import atomic_write


def seal(draft: Path, file: Path) -> None:
    """Give a finished `draft` the name `file`."""
    with atomic_write(_seal_of(file)) as checksum:
        checksum.write(digest_of((), [draft]).encode())
    draft.replace(file)


def discard(file: Path) -> None:
    file.unlink(missing_ok=True)
    _seal_of(file).unlink(missing_ok=True)


def is_whole(file: Path) -> bool:
    try:
        return _seal_of(file).read_bytes() == digest_of((), [file]).encode()
    except OSError:
        return False


def digest_of(facts: object, files: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _seal_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.sum")
