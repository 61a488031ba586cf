"""Downloads model files from the Hugging Face hub, with errors that say what to do."""

import functools
import logging
import time
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub  # Its submodules load on first use, so a model in a folder does not pay for them.

from tts.errors import DownloadError
from tts.models.fingerprints import sha256_of

log = logging.getLogger(__name__)

PROBE_SECONDS = 6  # A hub that accepts no connection within this time counts as unreachable.
CONTENT_RETRY_SECONDS = (1, 2, 4)
LARGE_BYTES = 500_000_000  # A download of this size is announced.


@dataclass(frozen=True)
class HubFile:
    repo: str
    path: str
    revision: str
    sha256: str | None = None
    retry: bool = True  # False gives up at the hub's first error, for a file that the caller can do without.

    def __str__(self) -> str:
        return f"{self.path} from {self.repo}"


def cached(file: HubFile) -> Path | None:
    for revision in _revisions(file):
        if isinstance(path := huggingface_hub.try_to_load_from_cache(file.repo, file.path, revision=revision), str):
            return Path(path)
    return None


def fetch(file: HubFile) -> Path:
    """Return the local path of `file`, and download it if it is missing or damaged. Raises `DownloadError`."""
    if (path := cached(file)) and _has_valid_checksum(file, path):
        return path
    if path:
        discard(path)
    path = _download(file)
    if not _has_valid_checksum(file, path):
        discard(path)
        raise DownloadError(
            f"{file} arrived with the wrong checksum, and was removed. Start again to download it; "
            "if HF_ENDPOINT names a mirror, check that it serves the original file."
        )
    return path


@functools.cache
def fetch_repo(name: str, patterns: tuple[str, ...]) -> Path:
    """Download the matching files of `OWNER/REPO` or `OWNER/REPO@REVISION`, and return their folder.

    Without a connection, this returns what an earlier call downloaded. Raises `DownloadError`.
    """
    repo, _, revision = name.partition("@")
    try:
        return Path(huggingface_hub.snapshot_download(repo, revision=revision or None, allow_patterns=list(patterns)))
    except Exception as error:
        raise DownloadError(f"Could not fetch {name}: {_advice(repo, error)}", status=_status(error)) from error


def discard(path: Path) -> None:
    """Remove a damaged file from the hub's cache, so that the next start fetches it again."""
    path.resolve().unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _revisions(file: HubFile) -> list[str]:
    # Some mirrors serve only the main branch. With a checksum, that is as good as the pinned revision.
    return [file.revision, "main"] if file.sha256 else [file.revision]


def _download(file: HubFile) -> Path:
    for revision in _revisions(file):
        try:
            _probe(file, revision)
            return _download_revision(file, revision)
        except Exception as error:  # The hub client's exception types change between its releases.
            failure = error
            if not isinstance(error, huggingface_hub.errors.RevisionNotFoundError) and _status(error) != 404:
                break
    raise DownloadError(f"Could not fetch {file}: {_advice(file.repo, failure)}", status=_status(failure)) from failure


def _probe(file: HubFile, revision: str) -> None:
    """Announce a large download, and raise the errors that are not worth a retry.

    `hf_hub_download` retries a failed connection for 23 s, which would delay every start on a machine with no network.
    """
    from huggingface_hub.utils import httpx

    url = huggingface_hub.hf_hub_url(file.repo, file.path, revision=revision)
    try:
        size = huggingface_hub.get_hf_file_metadata(url, timeout=PROBE_SECONDS).size or 0
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise
    except (httpx.TransportError, huggingface_hub.errors.HfHubHTTPError) as error:
        status = _status(error)
        is_transient = status is None or status in (408, 429) or status >= 500
        if not (is_transient and file.retry):
            raise
        return
    if size >= LARGE_BYTES:
        log.warning("Downloading %.1f GB, once: %s, into %s.", size / 1e9, file, huggingface_hub.constants.HF_HUB_CACHE)


def _download_revision(file: HubFile, revision: str) -> Path:
    """`hf_hub_download` retries every transient error except a 5xx reply to its GET request, so this retries that."""
    waits = list(CONTENT_RETRY_SECONDS)
    while True:
        try:
            return Path(huggingface_hub.hf_hub_download(file.repo, file.path, revision=revision))
        except huggingface_hub.errors.HfHubHTTPError as error:
            if error.response.status_code < 500 or not waits:
                raise
            time.sleep(waits.pop(0))


def _status(error: BaseException | None) -> int | None:
    if isinstance(error, huggingface_hub.errors.LocalEntryNotFoundError):  # It wraps the last error of the retries.
        error = error.__cause__
    return error.response.status_code if isinstance(error, huggingface_hub.errors.HfHubHTTPError) else None


def _advice(repo: str, error: Exception) -> str:
    if isinstance(error, huggingface_hub.errors.OfflineModeIsEnabled):
        return "it is not in the cache, and HF_HUB_OFFLINE is set. Unset that for one start."
    match _status(error):
        case 401 | 403 as status:
            return (
                f"the hub refused access (HTTP {status}). If https://huggingface.co/{repo} asks you to accept "
                "its terms, do so, then run `hf auth login` or set HF_TOKEN."
            )
        case 404:
            return "the hub does not have it (HTTP 404). If HF_ENDPOINT names a mirror, unset it."
        case int(status):
            return f"the hub answered HTTP {status}. Try again later."
    return (
        f"the download failed or was cut short ({type(error).__name__}). "
        f"Check the connection and the free space in {huggingface_hub.constants.HF_HUB_CACHE}, then start again."
    )


def _has_valid_checksum(file: HubFile, path: Path) -> bool:
    return file.sha256 is None or sha256_of(path).hex() == file.sha256
