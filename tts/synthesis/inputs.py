"""Lists the files that a request may read, so that no output is written over one of them."""

import os
from pathlib import Path

from tts.models.registry import open_model
from tts.voices.catalogue import SUFFIXES as VOICE_SUFFIXES

MODEL_SUFFIXES = (".safetensors", ".json", ".yaml", ".txt", ".model", ".onnx", ".pth")


def input_files(model_name: str, voices_dir: Path, *named: object) -> list[Path]:
    """Return those of `named` that are paths, the user's voices, and the files of a model at a path."""
    model = Path(model_name if model_name == "auto" else open_model(model_name).name)
    model_files = [*model.rglob("*"), model, Path(f"{model}.json")] if model.is_absolute() else ()
    return [
        *(Path(path) for path in named if isinstance(path, str | os.PathLike)),
        *(file for file in voices_dir.glob("*") if file.suffix.lower() in VOICE_SUFFIXES),
        *(file for file in model_files if file.suffix in MODEL_SUFFIXES),
    ]
