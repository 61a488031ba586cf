"""Where built things are kept. A name changes with anything that would make its file stale."""

import hashlib
import json
import platform
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers

from tts.backends.cpu import kernels
from tts.backends.cpu.packed import Wins
from tts.files import atomic_write
from tts.models.step import Step

PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Artifacts:
    folder: Path

    @property
    def library(self) -> Path:
        sources = sorted(file for pattern in ("*.h", "*.cpp") for file in kernels.SOURCE.parent.glob(pattern))
        return self.folder / f"kernels-{_digest([torch.__version__, _processor()], sources)}.so"

    @property
    def timings(self) -> Path:
        return self.library.with_suffix(".json")

    def save_timings(self, wins: Wins) -> None:
        with atomic_write(self.timings) as file:
            file.write(json.dumps(wins, indent=1).encode())

    def load_timings(self) -> Wins:
        saved = json.loads(self.timings.read_text())
        return {kind: {int(rows): won for rows, won in wins.items()} for kind, wins in saved.items()}

    def package(self, step: Step, size: int, threads: int) -> Path:
        device = step.cache.lengths.device
        on_cpu = device.type == "cpu"
        facts = [
            torch.__version__,
            transformers.__version__,
            (_processor(), threads) if on_cpu else torch.cuda.get_device_name(device),
            self.load_timings() if on_cpu and self.timings.exists() else None,
            getattr(step.network, "architecture", None),  # what shapes do not show
            [(name, tensor.shape, tensor.dtype) for name, tensor in step.tensors().items()],
        ]
        family = Path(str(sys.modules[type(step).__module__].__file__)).parent
        sources = [file for folder in (PACKAGE / "cache", PACKAGE / "layers", family) for file in folder.glob("*.py")]
        digest = _digest(facts, [*sorted(sources), PACKAGE / "tuning" / "aot.py"])
        return self.folder / f"{family.name}-{digest}-{size}.pt2"


def _digest(facts: object, sources: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _processor() -> str:
    """Code is built for the very instructions of this processor, and a disk may move to another."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else [platform.processor()]
    described = {line for line in lines if line.startswith(("model name", "flags", "Features", "CPU part"))}
    return f"{platform.machine()} {sorted(described or lines)}"
