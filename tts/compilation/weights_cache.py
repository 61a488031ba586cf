"""Keeps a model's optimized network in a file, so that later starts neither load, pack nor check its weights.

The file is memory-mapped. So the parts that are never used, such as another voice's vocoder, are never read, and
processes that run the same model share one copy. It is a pickle, and is trusted like the libraries in the same folder.
A model has one file for each precision, so machines with different processors should not share a cache folder.
"""

import logging
from pathlib import Path

import torch

from tts.compilation.config import BuildConfig
from tts.errors import ShiftvoiceError
from tts.files import atomic_write, remove_temp_files
from tts.layers.network import Network
from tts.models.fingerprints import id_of_files

log = logging.getLogger(__name__)


def load_optimized(file: Path, config: BuildConfig) -> Network | None:
    """Return the network that `save_optimized` wrote to `file`, or None if the file is missing or damaged."""
    try:
        if _digest_path(file).read_bytes() != id_of_files([file]).encode():
            return None
        network: Network = torch.load(file, mmap=True, weights_only=False)
        config.backend.load_kernels()
    except Exception as error:  # Torch and pickle raise many types. The caller packs the weights again.
        if not isinstance(error, FileNotFoundError):
            log.info("Could not load %s: %r", file, error)
        return None
    return network


def save_optimized(file: Path, network: Network) -> None:
    """Store a network that has passed the self-check, in place of any outdated version. A failure is only logged."""
    from filelock import FileLock  # It is slow to import, and a warm start does not need it.

    model_id = file.name.rpartition("-")[0]
    try:
        with FileLock(file.with_name(f"{model_id}.lock")):
            remove_temp_files([file])
            for other in list(file.parent.glob(f"{model_id}-*{file.suffix}")):
                if other != file:
                    other.unlink()
                    _digest_path(other).unlink(missing_ok=True)
            with atomic_write(file) as stream:
                torch.save(network, stream)
            with atomic_write(_digest_path(file)) as stream:
                stream.write(id_of_files([file]).encode())
    except (OSError, RuntimeError, ShiftvoiceError) as error:  # Torch reports a failed write as a RuntimeError.
        log.warning("Could not store the packed weights in %s, so the next start is slower: %s", file.parent, error)


def _digest_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.sum")
