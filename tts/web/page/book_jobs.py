"""Makes the page's audiobooks in the background, one at a time, and resumes them after a restart.

Each book has a folder in `TTS_BOOKS_DIR/page`, named after its contents. It holds `job.json`, the document in
`source/`, any private voices in `voices/`, the kept speech and the finished file. Deleting it removes all of these.
"""

import hashlib
import logging
import shutil
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from tts.audio.clips import Clip
from tts.books import Progress, make_audiobook
from tts.documents.subprocess_parser import open_in_subprocess
from tts.errors import SpeechCancelledError
from tts.files import atomic_write, explain_write_errors
from tts.synthesis.request import Request
from tts.voices.catalogue import Catalogue, voice_files
from tts.voices.saved import SUFFIX, SavedVoice, write_voice
from tts.web.errors import to_api_error
from tts.web.page.choices import for_visitor
from tts.web.pool import ModelPool
from tts.web.redaction import redact_paths

log = logging.getLogger(__name__)

STOP_TIMEOUT_SECONDS = 10


class BookJob(BaseModel):
    """What `job.json` holds."""

    id: str
    title: str
    voices_label: str  # The voices' names, for the visitor.
    file_name: str
    keep: list[str]
    model: str
    options: dict[str, Any]  # Arguments of `make_audiobook`.
    queued_at: float = 0.0
    state: Literal["queued", "paused", "failed", "done"] = "queued"  # A job is still queued while it runs.
    error: str = ""
    notices: list[str] = []
    seconds: float = 0.0  # The length of the finished book.


class BookJobs:
    """The queue and its thread. All methods are thread-safe.

    `submit`, `pause` and `delete` block until the job that they change has stopped, which can take a few seconds.
    """

    def __init__(self, models: ModelPool, folder: Path) -> None:
        self._models, self._folder = models, folder
        self._changed = threading.Condition()
        self._jobs = {job.id: job for job in map(_read_job, folder.glob("*/job.json")) if job}
        self._running: BookJob | None = None
        self._progress: Progress | None = None
        self._is_closed = self._is_interrupted = False
        self._thread = threading.Thread(target=self._work, name="shiftvoice-books", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Stop the running job. It stays queued, so the next start resumes it."""
        with self._changed:
            self._is_closed = self._is_interrupted = True
            self._changed.notify_all()
        if self._thread.is_alive():
            self._thread.join(STOP_TIMEOUT_SECONDS)

    def listing(self) -> list[dict[str, Any]]:
        """Describe the jobs for the page, the newest first."""
        shown = {"id", "title", "voices_label", "queued_at", "state", "error", "notices", "seconds"}
        with self._changed:
            progress = self._progress
            running = {"state": "running", "progress": progress and vars(progress)}
            jobs = sorted(self._jobs.values(), key=lambda job: -job.queued_at)
            return [
                job.model_dump(include=shown)
                | {"has_file": bool(self.finished_file(job.id))}
                | (running if job is self._running else {})
                for job in jobs
            ]

    def submit(self, job: BookJob, source: Path, clips: Mapping[str, Clip]) -> None:
        """Queue a job in place of any earlier one for that book, whose speech it reuses. `clips` are private voices."""
        with self._changed:
            self._pause_and_wait(job.id)
            with explain_write_errors(folder := self._folder / job.id):
                shutil.rmtree(folder / "source", ignore_errors=True)
                for name in ("source", "voices"):
                    (folder / name).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / "source" / job.file_name)
                for name, file in voice_files(folder / "voices").items():
                    if name not in clips:
                        file.unlink()
            for name, clip in clips.items():
                # The kept speech depends on the file's bytes, which differ each time that it is written.
                if not (file := folder / "voices" / (name + SUFFIX)).exists():
                    write_voice(file, SavedVoice.of(clip))
            self._update(job, state="queued", queued_at=time.time())

    def pause(self, id: str) -> None:
        with self._changed:
            self._pause_and_wait(id)
            if (job := self._jobs.get(id)) and job.state == "queued":
                self._update(job, state="paused")

    def resume(self, id: str) -> None:
        with self._changed:
            if (job := self._jobs.get(id)) and job.state in ("paused", "failed"):
                self._update(job, state="queued", error="")

    def delete(self, id: str, queued_at: float | None = None) -> None:
        """Delete a job and its files. With `queued_at`, do nothing if the book has been submitted again since then."""
        with self._changed:
            if id in self._jobs and queued_at not in (None, self._jobs[id].queued_at):
                return
            self._pause_and_wait(id)
            if id in self._jobs:
                with explain_write_errors(self._folder / id):
                    shutil.rmtree(self._folder / id)
                del self._jobs[id]

    def finished_file(self, id: str) -> tuple[Path, str] | None:
        """Return the audiobook and its title, or None. An earlier version stays until a new one is complete."""
        job, file = self._jobs.get(id), self._folder / id / "book.m4b"
        return (file, job.title) if job and file.exists() else None

    def _pause_and_wait(self, id: str) -> None:
        """Pause this job if it is running, and wait for it. The caller holds the lock, which the wait releases."""
        while self._running and self._running.id == id:
            self._is_interrupted = True
            self._update(self._running, state="paused")  # Otherwise the thread would start it again at once.
            self._changed.wait()

    def _update(self, job: BookJob, **changes: Any) -> None:
        vars(job).update(changes)
        self._jobs[job.id] = job
        self._changed.notify_all()
        with atomic_write(self._folder / job.id / "job.json") as file:
            file.write(job.model_dump_json().encode())

    def _next_job(self) -> BookJob | None:
        with self._changed:
            while not self._is_closed:
                if queued := [job for job in self._jobs.values() if job.state == "queued"]:
                    self._running, self._is_interrupted = min(queued, key=lambda job: job.queued_at), False
                    return self._running
                self._changed.wait()
        return None

    def _work(self) -> None:
        while job := self._next_job():
            try:
                with FileLock(self._folder / job.id / "lock", blocking=False):
                    changes = self._make(job)
            except Timeout:  # The other server keeps `job.json` up to date.
                changes = None
            except Exception as error:
                message = "" if self._is_interrupted else for_visitor(to_api_error(error).message)
                changes = {"state": "failed", "error": message} if message else {}
            self._end_run(job, changes)

    def _end_run(self, job: BookJob, changes: dict[str, Any] | None) -> None:
        """Save the job's new fields. `changes` is None if another server holds the job's lock."""
        with self._changed:
            self._running = self._progress = None
            self._changed.notify_all()
            if changes is None:
                job.state, job.error = "failed", "Another server that shares this books folder is making this book."
                return
            try:
                self._update(job, **changes)
            except Exception as error:  # The disk may be full. The next job must still run.
                log.error("The state of an audiobook could not be saved. %s", error)

    def _make(self, job: BookJob) -> dict[str, Any]:
        """Make the book, and return the job's new fields."""
        folder = self._folder / job.id
        source = folder / "source" / job.file_name
        document = open_in_subprocess(source, lambda: self._is_interrupted, job.keep, with_cover=True)
        # A voice tag may name a saved voice, which needs another variant of the model.
        model = self._models.model_for_request(Request(document.text, language=job.options["language"]), job.model)
        with self._models.use(model) as synthesizer:
            book = make_audiobook(
                replace(document, language=""),  # The page has already applied the declared language.
                folder / "book.m4b",
                synthesizer.with_catalogue(_JobCatalogue(synthesizer.library.catalogue, folder / "voices")),
                work=folder,
                progress=self._report,
                **job.options,
            )
        return {"state": "done", "notices": list(map(redact_paths, book.notices)), "seconds": book.chapters[-1].end}

    def _report(self, progress: Progress) -> None:
        if self._is_interrupted:
            raise SpeechCancelledError
        self._progress = progress


def private_voice_name(clip: Clip) -> str:
    """Name a private voice after its clip, because its name in the server's memory changes with each restart."""
    return f"private-{hashlib.sha256(clip.samples.tobytes() + clip.transcript.encode()).hexdigest()[:16]}"


def _read_job(path: Path) -> BookJob | None:
    try:
        return BookJob.model_validate_json(path.read_bytes()).model_copy(update={"id": path.parent.name})
    except (OSError, ValidationError):
        log.warning("The audiobook in %s is left out, because its job.json cannot be read.", path.parent)
        return None


class _JobCatalogue(Catalogue):
    """The server's voices, together with the private voices of one job."""

    def __init__(self, shared: Catalogue, private_folder: Path) -> None:
        super().__init__(shared.model, shared.folder)
        self._private_folder = private_folder

    def files(self) -> dict[str, Path]:
        return super().files() | voice_files(self._private_folder)
