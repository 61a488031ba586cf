"""Finds a Pocket checkpoint's files, on the hub or in a folder."""

import logging
from pathlib import Path

import yaml

from tts.errors import DownloadError, InputError, ModelError
from tts.models import hub
from tts.models.files import ModelFiles
from tts.models.fingerprints import id_of_files
from tts.models.hub import HubFile
from tts.models.pocket.config import parse_config
from tts.models.pocket.releases import (
    DEFAULT_VOICES,
    GATED_REPO,
    OPEN_REPO,
    PRESETS,
    RELEASES,
    REVISIONS,
    VOICES_REVISION,
)
from tts.text.languages import LANGUAGE_CODES, is_language, language_code

log = logging.getLogger(__name__)


class HubSource(ModelFiles):
    is_from_hub = True

    def __init__(self, config: str) -> None:
        if config not in RELEASES:
            raise InputError(f"Shiftvoice has no Pocket configuration {config!r}. It runs: {', '.join(RELEASES)}.")
        self._folder, self._release = f"languages/{config}", RELEASES[config]
        self.architecture, self.rules = self._release.architecture, self._release.rules
        self.language = LANGUAGE_CODES[config.split("_")[0]]

    def weights(self) -> Path:
        """Return the gated file, which can clone, if the user has access to it. Otherwise return the open one."""
        path = f"{self._folder}/model.safetensors"
        ungated = HubFile(OPEN_REPO, path, REVISIONS[self._release.open])
        gated = HubFile(GATED_REPO, path, REVISIONS[self._release.gated], retry=hub.cached(ungated) is None)
        try:
            return hub.fetch(gated)
        except DownloadError as error:
            is_expected = error.status in (401, 403, 404) or not gated.retry
            level = logging.INFO if is_expected else logging.WARNING
            log.log(level, "Trying Pocket's open weights, which cannot clone. %s", error)
        return hub.fetch(ungated)

    def checkpoint_id(self) -> str:
        """The open file differs from the gated one only in its zeroed encoder, so both can speak the same voices."""
        return f"{self._folder}@{REVISIONS[self._release.gated]}"

    def tokenizer(self) -> Path:
        owner = self._release.tokenizer_of
        folder = f"{self._folder}/" if owner is None else owner and f"languages/{owner}/"
        return hub.fetch(HubFile(OPEN_REPO, folder + self._release.tokenizer_file, REVISIONS[self._release.tokenizer]))

    def preset_names(self) -> list[str]:
        return PRESETS.split()

    def preset(self, name: str) -> Path:
        return hub.fetch(HubFile(OPEN_REPO, f"{self._folder}/embeddings/{name}.safetensors", VOICES_REVISION))


class FolderSource(ModelFiles):
    """A folder with `config.yaml`, the weights and tokenizer that it names, and voices under `embeddings/`.

    Its language is the configuration's `language`, or else the model card's, or else the one in its name, or English.
    """

    def __init__(self, folder: Path, name: str = "") -> None:
        self._folder, file = folder, folder / "config.yaml"
        try:
            config = yaml.safe_load(file.read_bytes())
        except (OSError, yaml.YAMLError) as error:
            raise ModelError(f"Cannot read {file} ({error}). Copy Pocket's config.yaml there again.") from error
        self.architecture, self.rules = parse_config(config, str(file))
        self._weights = str(config.get("weights_path") or "model.safetensors")
        self._tokenizer = str(config["flow_lm"]["lookup_table"].get("tokenizer_path") or "tokenizer.json")
        hints = [(name or folder.name).lower(), *(Path(path).parent.name for path in (self._weights, self._tokenizer))]
        hinted = next((name for hint in hints for name in DEFAULT_VOICES if name in hint), "english")
        declared = config.get("language")
        self.language = _code_of(declared) or _model_card_language(folder / "README.md") or LANGUAGE_CODES[hinted]
        if declared is not None and not _code_of(declared):
            raise ModelError(f"{file} has the unknown language {declared!r:.30}. Use a code such as cs.")

    def weights(self) -> Path:
        return self._find(self._weights)

    def checkpoint_id(self) -> str:
        return id_of_files([self._folder / "config.yaml", self.weights()])

    def tokenizer(self) -> Path:
        return self._find(self._tokenizer)

    def preset_names(self) -> list[str]:
        return sorted(file.stem for file in (self._folder / "embeddings").glob("*.safetensors"))

    def preset(self, name: str) -> Path:
        return self._find(f"embeddings/{name}.safetensors")

    def _find(self, named: str) -> Path:
        """Prefer the folder's own copy, so that a folder can be moved although its configuration has absolute paths."""
        name = Path(named.rpartition("@")[0] if named.startswith("hf://") and "@" in named else named).name
        for path in (self._folder / name, self._folder / named):
            if path.is_file():
                return path
        raise ModelError(f"{self._folder} lacks {named}. Put that file there.")


def _code_of(language: object) -> str | None:
    code = "no" if language is False else language_code(str(language or ""))  # YAML reads Norwegian's code as false.
    return code if is_language(code) else None


def _model_card_language(card: Path) -> str | None:
    """Return the language in a hub model card's metadata, or None unless there is exactly one."""
    if not card.is_file():
        return None
    from huggingface_hub import metadata_load

    try:
        language = (metadata_load(card) or {}).get("language")
    except (ValueError, yaml.YAMLError):
        return None
    return _code_of(language[0] if isinstance(language, list) and len(language) == 1 else language)


Source = HubSource | FolderSource
