from dataclasses import dataclass
from pathlib import Path
from huggingface_hub import hf_hub_download

@dataclass(frozen=True)
class HubFile:
    repo: str
    path: str
    revision: str
    sha256: str | None = None

def fetch(file: HubFile) -> Path:
    return Path(hf_hub_download(file.repo, file.path, revision=file.revision))
