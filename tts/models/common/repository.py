"""The files of a checkpoint in the hub's layout, either on the hub or in a user's folder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tts.errors import ModelError
from tts.models import hub
from tts.models.base import Cost
from tts.models.files import ModelFiles
from tts.models.fingerprints import id_of_files

if TYPE_CHECKING:
    from pydantic import BaseModel

    from tts.models.checkpoint import Checkpoint

CONFIG = "config.json"
MAX_CPU_WEIGHT_BYTES = 500_000_000  # No released checkpoint is this small.

Parsed = TypeVar("Parsed", bound="BaseModel")


class Repository(ModelFiles, ABC):
    weight_bytes: int  # The approximate size of the weights.

    @abstractmethod
    def file(self, path: str) -> Path:
        """Return the local file, after downloading it if necessary. Raise `ModelError` if it is unavailable."""

    @abstractmethod
    def checkpoint_id(self, paths: Iterable[str]) -> str:
        """Return a value that changes whenever one of these files does."""

    def cost(self, gpu_seconds_alone: float, gpu_seconds_batched: float) -> Cost:
        return Cost(gpu_seconds_alone, gpu_seconds_batched, self.weight_bytes < MAX_CPU_WEIGHT_BYTES, self.weight_bytes)

    def read_json(self, schema: type[Parsed], path: str) -> Parsed:
        from pydantic import ValidationError

        file = self.file(path)
        try:
            return schema.model_validate_json(file.read_text("utf-8-sig", "replace"))
        except ValidationError as error:
            fault = error.errors()[0]
            self.reject(file, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": "))

    def read_checkpoint(self, *shards: str) -> "Checkpoint":
        """Memory-map the safetensors files that together hold one set of weights."""
        from tts.models.checkpoint import Checkpoint

        files = list(map(self.file, shards))
        tensors = {name: tensor for file in files for name, tensor in self.read_tensors(file).items()}
        return Checkpoint(tensors, " with ".join([str(files[0]), *shards[1:]]))


class HubRepository(Repository):
    is_from_hub = True

    def __init__(self, repo: str, revision: str, weight_bytes: int) -> None:
        self.repo, self._revision, self.weight_bytes = repo, revision, weight_bytes

    def file(self, path: str) -> Path:
        return hub.fetch(hub.HubFile(self.repo, path, self._revision))

    def checkpoint_id(self, paths: Iterable[str]) -> str:
        return self._revision


class FolderRepository(Repository):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        weights = (file for pattern in ("*.safetensors", "*/*.safetensors", "*.pth") for file in folder.glob(pattern))
        self.weight_bytes = sum(file.stat().st_size for file in weights if file.is_file())

    def file(self, path: str) -> Path:
        if not (file := self.folder / path).is_file():
            raise ModelError(f"{self.folder} lacks {path}. Copy the whole folder from the hub.")
        return file

    def checkpoint_id(self, paths: Iterable[str]) -> str:
        return id_of_files(map(self.file, paths))
