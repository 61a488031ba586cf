"""The page's routes for whole audiobooks. They use hours of the server's time, so only its owner may call them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Request, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel, Json
from starlette.exceptions import HTTPException

from tts.audio.clips import Clip
from tts.books.hard_words import hard_words_in
from tts.books.selection import select_chapters
from tts.documents.subprocess_parser import open_in_subprocess
from tts.errors import InputError, SpeechCancelledError
from tts.files import safe_name
from tts.synthesis.languages import check_language
from tts.text.characters import one_line
from tts.text.scan.tags import known_voice
from tts.voices.library import UNSAVED_PREFIX
from tts.web.context import RequestContext
from tts.web.events import request_of
from tts.web.middleware import AUDIOBOOKS_PATH
from tts.web.page.book_jobs import BookJob, BookJobs, private_voice_name
from tts.web.page.documents import IsCancelled, document_key, parse_upload
from tts.web.page.files import Folder
from tts.web.pool import ModelPool

router = APIRouter(prefix=AUDIOBOOKS_PATH, include_in_schema=False)

MAX_LABEL_CHARACTERS = 300


class BookForm(BaseModel):
    """The fields that accompany an uploaded document."""

    request: dict[str, Any]  # The speech options, as for `speak`.
    keep: list[str] = []
    dialogue_voice: str = ""
    title: str = ""
    voices_label: str = ""


def _jobs(request: Request) -> BookJobs:
    return request.app.state.book_jobs


Jobs = Annotated[BookJobs, Depends(_jobs)]
Fields = Annotated[Json[BookForm], Form()]


@router.get("")
def list_jobs(jobs: Jobs) -> list[dict[str, Any]]:
    return jobs.listing()


@router.post("/words")
async def hard_words(request: Request, folder: Folder, file: UploadFile, fields: Fields) -> list[dict[str, Any]]:
    models: ModelPool = request.app.state.service.models

    def find(path: Path, is_cancelled: IsCancelled) -> list[dict[str, Any]]:
        speech = request_of(fields.request | {"text": "", "pronunciations": None})
        model = models.catalogue(models.model_for_request(speech, fields.request.get("model"))).model
        check_language(model, speech.language)
        chapters = select_chapters(open_in_subprocess(path, is_cancelled, fields.keep), None)

        def texts() -> Iterator[str]:
            for chapter in chapters.values():
                if is_cancelled():
                    raise SpeechCancelledError
                yield chapter.text

        return list(map(vars, hard_words_in(texts(), model, speech)))

    return await parse_upload(RequestContext.for_http(request, "audiobook"), file, folder, find)


@router.post("/make")
async def make(request: Request, jobs: Jobs, folder: Folder, file: UploadFile, fields: Fields) -> dict[str, Any]:
    def submit(path: Path, _: IsCancelled) -> dict[str, Any]:
        job, clips = _job_for(path, fields, request.app.state.service.models)
        jobs.submit(job, path, clips)
        return {"id": job.id, "queued_at": job.queued_at}

    return await parse_upload(RequestContext.for_http(request, "audiobook"), file, folder, submit)


@router.post("/{id}/delete")
def delete(jobs: Jobs, id: str, queued_at: float | None = None) -> None:
    jobs.delete(id, queued_at)


@router.post("/{id}/{action}")
def pause_or_resume(jobs: Jobs, id: str, action: Literal["pause", "resume"]) -> None:
    (jobs.pause if action == "pause" else jobs.resume)(id)


@router.get("/{id}/file")
def download(jobs: Jobs, id: str) -> FileResponse:
    if not (finished := jobs.finished_file(id)):
        raise HTTPException(404, "This audiobook is not finished, or has been deleted.")
    path, title = finished
    return FileResponse(
        path, headers={"cache-control": "no-store"}, media_type="audio/mp4", filename=f"{safe_name(title)}.m4b"
    )


def _job_for(path: Path, fields: BookForm, models: ModelPool) -> tuple[BookJob, dict[str, Clip]]:
    """Validate the options, and return the job with the clips of its private voices."""
    speech = request_of(fields.request | {"text": "", "seed": fields.request.get("seed") or 0})
    model = models.model_for_request(speech, fields.request.get("model"))
    if fields.dialogue_voice:  # Either voice may be a clone, which needs another variant of the model.
        model = models.model_for_request(replace(speech, voice=fields.dialogue_voice), model)
    catalogue, clips = models.catalogue(model), {}
    check_language(catalogue.model, speech.language)

    def persistent_name(name: object) -> str:
        """Return a name for the voice that is still valid after a restart, and collect a private voice's clip."""
        if isinstance(name, str) and name.startswith(UNSAVED_PREFIX):
            clones = models.cache.clones.get(catalogue.model.family)
            if not (clip := clones and clones.get(name)):
                raise InputError("That cloned voice has expired. Clone the clip again.", "voice")
            clips[name := private_voice_name(clip)] = clip
            return name
        if not (known := isinstance(name, str) and known_voice(name, [voice.name for voice in catalogue.voices()])):
            raise catalogue.unknown_voice_error(name)
        return known

    options = {name: value for name, value in vars(speech).items() if name != "text"}
    options["voice"] = speech.voice_name and persistent_name(speech.voice_name)
    options["dialogue_voice"] = persistent_name(fields.dialogue_voice) if fields.dialogue_voice else None
    title, voices = (one_line(each)[:MAX_LABEL_CHARACTERS] for each in (fields.title or path.stem, fields.voices_label))
    job = BookJob(
        id=document_key(path),
        title=title,
        voices_label=voices,
        file_name=path.name,
        keep=fields.keep,
        model=model,
        options=options,
    )
    return job, clips
