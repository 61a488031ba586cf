"""The Gradio API, for `gradio_client`."""

import base64
import inspect
from collections.abc import AsyncIterator, Callable, Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
from gradio.data_classes import FileData

from tts.audio.captions import caption_format_of
from tts.audio.clips import Clip
from tts.audio.encode import Encoder, save
from tts.audio.formats import FORMATS, check_output
from tts.documents.apart import read_apart
from tts.errors import InputError
from tts.synthesis.design import clip_of, design_request
from tts.synthesis.speech import save_captions
from tts.voices.library import NO_CONSENT
from tts.voices.manifests import Voice
from tts.voices.saved import SUFFIX, SavedVoice, write_voice
from tts.web.context import MAX_CHARACTERS, RequestContext, check_length
from tts.web.page.files import download_folder, uploaded
from tts.web.page.gradio_patches import Reader
from tts.web.service import Service

# Of /speak, /speak_with_captions and /stream. Callers give them by position, so a new one goes last.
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


def _takes_all_but(*left_out: str) -> Callable[[Method], Method]:
    def sign(method: Method) -> Method:
        signature, by_place = inspect.signature(method), inspect.Parameter.POSITIONAL_OR_KEYWORD
        taken = [
            inspect.Parameter(name, by_place, annotation=kind, default=default)
            for name, (kind, default) in ARGUMENTS.items()
            if name not in left_out
        ]
        vars(method)["__signature__"] = signature.replace(parameters=[signature.parameters["self"], *taken])
        method.__annotations__ |= {each.name: each.annotation for each in taken}
        return method

    return sign


def _named(method: Callable[..., Any], values: tuple[Any, ...]) -> dict[str, Any]:
    return inspect.signature(method).bind(*values).arguments


def encode_message(seq: int, sample_rate: int, pcm: bytes) -> dict[str, Any]:
    return {"seq": seq, "sample_rate": sample_rate, "pcm": base64.b64encode(pcm).decode()}


async def clone_upload(service: Service, clip: Any, consent: object, model: object, transcript: str | None) -> Voice:
    with uploaded(clip) as path:
        if consent is not True:
            raise InputError(NO_CONSENT)
        with RequestContext(service, "clone") as ticket:
            return await ticket.clone(model, path, transcript)


async def design_voice(
    service: Service, description: Any, language: Any, seed: Any, model: object
) -> tuple[Voice, Clip]:
    def design() -> tuple[Voice, Clip]:
        request, designer = design_request(description, language, seed), service.models.designer_of(model)
        library = ticket.synthesizer(service.models.cloner_of(model)).library
        library.check_can_keep(None)
        clip = clip_of(request, ticket.start(vars(request) | {"model": designer}))
        return library.keep(clip), clip

    with RequestContext(service, "design") as ticket:
        return await Reader(service.settings.idle_seconds).while_present(ticket.run(design))


def design_files(clip: Clip, folder: Path) -> tuple[Path, Path]:
    """The clip to listen to, and the voice as a file for a voices folder."""
    save([clip.samples], sample := folder / "sample.wav", clip.sample_rate)
    write_voice(voice := folder / f"designed{SUFFIX}", SavedVoice.of(clip))
    return sample, voice


async def read_upload(service: Service, document: Any) -> str:
    with uploaded(document) as path, RequestContext(service, "document") as ticket:
        reading = ticket.run(read_apart, path, MAX_CHARACTERS, lambda: ticket.cancelled)
        try:
            text, length = await Reader(service.settings.idle_seconds).while_present(reading)
        except InputError as error:
            raise InputError(str(error).replace(str(path), path.name)) from None
        check_length(length)
        return text


class Endpoints:
    """Gradio reads each method's signature and docstring for its API page."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def register(self) -> None:
        speaking = (self.speak, self.stream, self.speak_with_captions)
        for method in (*speaking, self.clone, self.read_document, self.voices, self.design):
            gr.api(method, api_name=method.__name__)

    @_takes_all_but("captions", "marks")
    async def speak(self, *values: Any) -> FileData:
        """The whole speech as a file: WAV, unless another format is named."""
        return (await self._files(_named(self.speak, values)))[0]

    @_takes_all_but("marks")
    async def speak_with_captions(self, *values: Any) -> tuple[FileData, FileData]:
        """The speech, and its captions as srt, vtt or json."""
        return tuple(await self._files(_named(self.speak_with_captions, values)))

    @_takes_all_but("format", "captions")
    async def stream(self, *values: Any) -> AsyncIterator[dict[str, Any]]:
        """Numbered chunks, whose `pcm` is base64 of 16-bit little-endian samples. Iterate over `client.submit`."""
        reader = Reader(self._service.settings.idle_seconds)
        with RequestContext(self._service, "gradio") as ticket:
            async for message in reader.paced(ticket.each(_messages(ticket, _named(self.stream, values)))):
                yield message

    async def clone(
        self, clip: FileData, consent: bool = False, model: str | None = None, transcript: str | None = None
    ) -> dict[str, Any]:
        """A private voice from a clip of 1 to 30 s. Pass the `voice` that comes back to /speak or /stream."""
        voice = await clone_upload(self._service, clip, consent, model, transcript)
        return {"voice": voice.name, "notice": voice.notice}

    async def design(
        self, description: str, language: str | None = None, seed: int | None = None, model: str | None = None
    ) -> tuple[str, FileData, FileData]:
        """A private voice from a description: its name for /speak, a sample of it, and a file for a voices folder."""
        voice, clip = await design_voice(self._service, description, language, seed, model)
        paths = design_files(clip, download_folder())
        files: Any = [FileData(path=str(path), orig_name=path.name).model_dump() for path in paths]
        return voice.name, files[0], files[1]

    async def read_document(self, document: FileData) -> str:
        """The text of a .txt, .md, .html, .epub, .pdf, .docx, .srt or .vtt file, ready for /speak or /stream."""
        return await read_upload(self._service, document)

    def voices(self, model: str | None = None) -> list[dict[str, Any]]:
        """A model's voices, the default first."""
        return [voice.listing() for voice in self._service.models.catalogue(model).voices()]

    async def _files(self, given: dict[str, Any]) -> list[Any]:
        format, sample_rate = given["format"], given["sample_rate"]

        def write(ticket: RequestContext) -> list[Path]:
            check_output(format, sample_rate)
            folder = download_folder()
            paths = [folder / f"speech{FORMATS[format].suffixes[0]}"]
            if "captions" in given:
                paths.append(folder / f"speech.{caption_format_of('captions.' + str(given['captions']))}")
            samples = (chunk.samples for chunk in ticket.start(given, retry=True))
            save(samples, paths[0], ticket.speech.sample_rate, format, sample_rate)
            if "captions" in given:
                save_captions(ticket.marks, paths[1])
            return paths

        reader = Reader(self._service.settings.idle_seconds)
        with RequestContext(self._service, "gradio") as ticket:
            paths = await reader.while_present(ticket.run(write, ticket))
        for notice in ticket.notices:
            gr.Warning(notice)
        return [FileData(path=str(path), orig_name=path.name).model_dump() for path in paths]


def _messages(ticket: RequestContext, given: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
    sample_rate, marks = given["sample_rate"], given["marks"]
    check_output("pcm", sample_rate)
    chunks = ticket.start(given)
    encoder, seq = Encoder("pcm", ticket.speech.sample_rate, sample_rate), -1
    for seq, chunk in enumerate(chunks):
        message = encode_message(seq, encoder.sample_rate, encoder.encode(chunk.samples))
        if marks:
            message["marks"] = [asdict(mark) for mark in chunk.marks]
        if marks and chunk.estimates:
            message["estimates"] = [asdict(mark) for mark in chunk.estimates]
        if chunk.notices:
            message["notices"] = list(chunk.notices)
        yield message
    if rest := encoder.finish():
        yield encode_message(seq + 1, encoder.sample_rate, rest) | ({"marks": []} if marks else {})
