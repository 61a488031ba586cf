"""The Gradio API, which `gradio_client` calls."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
from gradio.data_classes import FileData
from starlette.requests import ClientDisconnect

from tts.audio.captions import caption_format_of
from tts.audio.formats import FORMATS, check_output
from tts.errors import Notice
from tts.synthesis.results import save_captions
from tts.web.context import RequestContext
from tts.web.events import Audio, Cancelled, Error, Event, SpeechTask, Started, Timestamps, speech_events
from tts.web.page.documents import parse_document, read_text
from tts.web.page.files import download_folder, scratch_folder, take_upload
from tts.web.page.gradio_patches import GradioContext
from tts.web.service import Service
from tts.web.voices import clone_voice, design_voice

# These are the types and defaults of the speech endpoints' arguments. Callers pass them by position, so add at the end.
ARGUMENTS = {
    "text": (str, inspect.Parameter.empty),
    "voice": (str | None, None),
    "seed": (int | None, None),
    "model": (str | None, None),
    "speed": (float, 1.0),
    "temperature": (float | None, None),
    "normalize": (bool, True),
    "pronunciations": (dict[str, str] | str | None, None),
    "format": (str, "wav"),
    "sample_rate": (int | None, None),
    "captions": (str, "srt"),
    "marks": (bool, False),
    "instructions": (str | None, None),
    "language": (str | None, None),
}

Method = TypeVar("Method", bound=Callable[..., Any])


def _speech_arguments(*, exclude: tuple[str, ...]) -> Callable[[Method], Method]:
    """Give a method that takes `*values` the signature in `ARGUMENTS`. Gradio builds an endpoint from its signature."""

    def decorate(method: Method) -> Method:
        signature, positional = inspect.signature(method), inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [
            inspect.Parameter(name, positional, annotation=kind, default=default)
            for name, (kind, default) in ARGUMENTS.items()
            if name not in exclude
        ]
        vars(method)["__signature__"] = signature.replace(parameters=[signature.parameters["self"], *parameters])
        method.__annotations__ |= {each.name: each.annotation for each in parameters}
        return method

    return decorate


class Endpoints:
    """Each public method is an endpoint. Gradio shows its signature and its docstring on the API page."""

    def __init__(self, service: Service) -> None:
        """Register the endpoints. Call this inside a `gr.Blocks` block."""
        self._service = service
        speech = (self.speak, self.stream, self.speak_with_captions)
        for method in (*speech, self.clone, self.read_document, self.voices, self.design):
            gr.api(method, api_name=method.__name__)

    @_speech_arguments(exclude=("captions", "marks"))
    async def speak(self, *values: Any) -> FileData:
        """Return the speech as one file. The default format is WAV."""
        return (await self._speak_to_files(_by_name(self.speak, values)))[0]

    @_speech_arguments(exclude=("marks",))
    async def speak_with_captions(self, *values: Any) -> tuple[FileData, FileData]:
        """Return the speech, and its captions as srt, vtt or json."""
        return tuple(await self._speak_to_files(_by_name(self.speak_with_captions, values)))

    @_speech_arguments(exclude=("format", "captions"))
    async def stream(self, *values: Any) -> AsyncIterator[dict[str, Any]]:
        """Yield numbered chunks, whose `pcm` is base64 of 16-bit little-endian samples. Use `client.submit`."""
        fields, context = _by_name(self.stream, values), GradioContext(self._service, "gradio")
        task, seq = SpeechTask(fields, "pcm", fields["sample_rate"]), 0
        extras: dict[str, Any] = {}  # These go out with the next audio.
        async with aclosing(speech_events(context, lambda _: task)) as events:
            async for event in events:
                match raise_on_failure(event):
                    case Started(sample_rate):
                        rate = sample_rate
                    case Notice():
                        extras.setdefault("notices", []).append(event)
                    case Timestamps(_, marks, estimates) if fields["marks"]:
                        extras["marks"] = list(map(asdict, marks))
                        extras |= {"estimates": list(map(asdict, estimates))} if estimates else {}
                    case Audio() as audio:
                        defaults: dict[str, Any] = {"marks": []} if fields["marks"] else {}
                        yield {"seq": seq, "sample_rate": rate, "pcm": audio.to_base64(), **defaults, **extras}
                        seq, extras = seq + 1, {}
                        await context.wait_for_reader()

    async def clone(
        self, clip: FileData, consent: bool = False, model: str | None = None, transcript: str | None = None
    ) -> dict[str, Any]:
        """Make a private voice from a clip of 1 to 30 s. Pass the returned `voice` to /speak or /stream."""
        with take_upload(clip) as path:
            voice = await clone_voice(GradioContext(self._service, "clone"), path, consent, model, transcript)
        return {"voice": voice.name, "notice": voice.notice}

    async def design(
        self, description: str, language: str | None = None, seed: int | None = None, model: str | None = None
    ) -> tuple[str, FileData, FileData]:
        """Make a private voice from a description. Return its name, a sample, and a file for a voices folder."""
        context = GradioContext(self._service, "design")
        with scratch_folder() as scratch:  # A refused call must leave no folder behind.
            voice, _, paths = await design_voice(context, scratch, description, language, seed, model)
            folder = download_folder()
            sample, file = (file_data(path.replace(folder / path.name)) for path in paths)
        return voice.name, sample, file

    async def read_document(self, document: FileData) -> str:
        """Return the text of a .txt, .md, .html, .epub, .pdf, .docx, .srt or .vtt file, ready for /speak or /stream."""
        with take_upload(document) as path:
            return await parse_document(GradioContext(self._service, "document"), path, read_text)

    def voices(self, model: str | None = None) -> list[dict[str, Any]]:
        """List a model's voices, starting with the default."""
        return [voice.listing() for voice in self._service.models.catalogue(model).voices()]

    async def _speak_to_files(self, fields: dict[str, Any]) -> list[Any]:
        paths: list[Path] = []

        def prepare(context: RequestContext) -> SpeechTask:
            check_output(fields["format"])
            paths.append(download_folder() / f"speech{FORMATS[fields['format']].suffixes[0]}")
            if "captions" in fields:
                paths.append(paths[0].with_suffix("." + caption_format_of(f"captions.{fields['captions']}")))
            return SpeechTask(fields, fields["format"], fields["sample_rate"], whole_file=True, path=paths[0])

        context = GradioContext(self._service, "gradio")
        events = [raise_on_failure(event) async for event in speech_events(context, prepare)]
        for notice in context.stats.notices:
            gr.Warning(notice)
        if "captions" in fields:
            marks = [mark for event in events if isinstance(event, Timestamps) for mark in event.marks]
            await asyncio.to_thread(save_captions, marks, paths[1])
        return list(map(file_data, paths))


def _by_name(method: Callable[..., Any], values: tuple[Any, ...]) -> dict[str, Any]:
    return inspect.signature(method).bind(*values).arguments


def file_data(path: Path) -> Any:
    return FileData(path=str(path), orig_name=path.name).model_dump()


def raise_on_failure(event: Event) -> Event:
    """Return the event, unless it is one that Gradio can report only as an exception."""
    if isinstance(event, Error):
        raise gr.Error(event.error.message)
    if isinstance(event, Cancelled):
        raise ClientDisconnect
    return event
