"""The base class that locates a checkpoint's files, and reports those that cannot be parsed."""

from pathlib import Path
from typing import Any, NoReturn

from safetensors import SafetensorError

from tts.errors import DownloadError, ModelError
from tts.models import hub


class ModelFiles:
    """A family has one subclass for the hub, and one for a user's folder."""

    is_from_hub = False

    def reject(self, file: Path, reason: object) -> NoReturn:
        """Raise `ModelError` for a file that cannot be parsed. A download is deleted first, but never a user's file."""
        if not self.is_from_hub:
            raise ModelError(f"{file} is damaged or of another format ({reason}). Copy it again.")
        hub.discard(file)
        raise DownloadError(f"{file} was damaged ({reason}), and has been removed. Start again to download it.")

    def read_tensors(self, file: Path) -> dict[str, Any]:
        """Memory-map a safetensors file. No other format is read, because a pickle could run code."""
        from safetensors.torch import load_file

        try:
            return load_file(file)
        except SafetensorError as error:
            self.reject(file, f"expected safetensors: {error}")
