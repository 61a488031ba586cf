"""The file that holds a saved voice: safetensors, with the clip and one model's encoding of it.

Format 1. Tensors: `clip` (mono float32) and `state`. Metadata: `format`, `version`, `sample_rate` of the clip,
and `encoded_by`, which names the weights that `state` fits. Any other model encodes the clip again.
It may also have the clip's `transcript`, and `commercial` with the value `False` if a non-commercial model designed it.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tts.audio.clips import Clip
from tts.audio.pcm import Samples
from tts.errors import InputError
from tts.files import atomic_write

SUFFIX = ".voice"
FORMAT, VERSION = "shiftvoice-voice", 1


@dataclass(frozen=True)
class SavedVoice:
    clip: Samples
    sample_rate: int
    state: NDArray[Any]
    encoded_by: str
    transcript: str = ""
    commercial: bool = True

    @classmethod
    def of(cls, clip: Clip) -> Self:
        """Return a voice that no model has encoded yet."""
        return cls(clip.samples, clip.sample_rate, np.zeros(0, np.float32), "", clip.transcript, clip.commercial)


def write_voice(path: Path, voice: SavedVoice, overwrite: bool = True) -> None:
    metadata = {"format": FORMAT, "version": VERSION, "sample_rate": voice.sample_rate, "encoded_by": voice.encoded_by}
    metadata |= {"transcript": voice.transcript} if voice.transcript else {}
    metadata |= {} if voice.commercial else {"commercial": False}
    with atomic_write(path, overwrite) as file:
        file.write(
            save({"clip": voice.clip, "state": voice.state}, {key: str(value) for key, value in metadata.items()})
        )


def read_voice(path: Path) -> SavedVoice:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata["format"] == FORMAT and int(metadata["version"]) > VERSION:
                raise InputError(f"The voice {path.stem!r} was saved by a newer Shiftvoice. Upgrade to use it.")
            clip, state = file.get_tensor("clip"), file.get_tensor("state")
            rate, transcript = int(metadata["sample_rate"]), metadata.get("transcript", "")
            return SavedVoice(clip, rate, state, metadata["encoded_by"], transcript, "commercial" not in metadata)
    except InputError:
        raise
    except (SafetensorError, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path.name} is damaged or is not a saved voice. Clone {path.stem!r} again.") from error


def is_commercial(path: Path) -> bool:
    """Return False for a saved voice that a non-commercial model designed. This reads only the file's header."""
    if path.suffix.lower() == SUFFIX:
        with suppress(SafetensorError, OSError), safe_open(path, "numpy") as file:
            return "commercial" not in (file.metadata() or {})
    return True
