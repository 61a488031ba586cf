"""The Gradio API, for `gradio_client`."""

import base64
from collections.abc import AsyncIterator, Generator, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.data_classes import FileData

from tts.audio.captions import Mark, caption_format_of
from tts.audio.encode import Encoder, save
from tts.audio.formats import FORMATS, check_output
from tts.audio.pcm import Samples
from tts.documents.apart import read_apart
from tts.errors import InputError
from tts.synthesis.speech import Chunk, save_captions
from tts.voices.manifests import Voice
from tts.web.call import MAX_CHARACTERS, Ask, Call, check_length
from tts.web.page.files import download_folder, uploaded
from tts.web.page.gradio_link import Reader
from tts.web.service import Service

NO_CONSENT = "Cloning needs the speaker's consent. Confirm that you have it."


def encode_message(seq: int, sample_rate: int, pcm: bytes) -> dict[str, Any]:
    return {"seq": seq, "sample_rate": sample_rate, "pcm": base64.b64encode(pcm).decode()}


async def clone_upload(service: Service, clip: Any, consent: object, model: object, may_retry: bool = False) -> Voice:
    with uploaded(clip, may_retry) as path:
        if consent is not True:
            raise InputError(NO_CONSENT)
        with Call(service, "clone") as call:
            return await call.run(lambda: call.synthesizer(model).clone(path))


async def read_upload(service: Service, document: Any) -> str:
    with uploaded(document) as path, Call(service, "document") as call:
        reading = call.run(read_apart, path, MAX_CHARACTERS, lambda: call.cancelled)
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
        for method in (self.speak, self.stream, self.speak_with_captions, self.clone, self.read_document, self.voices):
            gr.api(method, api_name=method.__name__)

    async def speak(
        self,
        text: str,
        voice: str | None = None,
        seed: int | None = None,
        model: str | None = None,
        speed: float = 1.0,
        temperature: float | None = None,
        normalize: bool = True,
        pronunciations: dict[str, str] | str | None = None,
        format: str = "wav",
        sample_rate: int | None = None,
    ) -> FileData:
        """The whole speech as a file: WAV, unless another format is named."""
        ask = Ask(text, voice, seed, model, speed, temperature, normalize, pronunciations)
        return (await self._files(ask, format, sample_rate, None))[0]

    async def speak_with_captions(
        self,
        text: str,
        voice: str | None = None,
        seed: int | None = None,
        model: str | None = None,
        speed: float = 1.0,
        temperature: float | None = None,
        normalize: bool = True,
        pronunciations: dict[str, str] | str | None = None,
        format: str = "wav",
        sample_rate: int | None = None,
        captions: str = "srt",
    ) -> tuple[FileData, FileData]:
        """The speech, and its captions as srt, vtt or json."""
        ask = Ask(text, voice, seed, model, speed, temperature, normalize, pronunciations)
        audio, caption_file = await self._files(ask, format, sample_rate, str(captions))
        return audio, caption_file

    async def stream(
        self,
        text: str,
        voice: str | None = None,
        seed: int | None = None,
        model: str | None = None,
        speed: float = 1.0,
        temperature: float | None = None,
        normalize: bool = True,
        pronunciations: dict[str, str] | str | None = None,
        sample_rate: int | None = None,
        marks: bool = False,
    ) -> AsyncIterator[dict[str, Any]]:
        """Numbered chunks, whose `pcm` is base64 of 16-bit little-endian samples. Iterate over `client.submit`."""
        ask = Ask(text, voice, seed, model, speed, temperature, normalize, pronunciations)
        reader = Reader(self._service.settings.idle_seconds)
        with Call(self._service, "gradio") as call:
            async for message in reader.paced(call.each(_messages(call, ask, sample_rate, marks))):
                yield message

    async def clone(self, clip: FileData, consent: bool = False, model: str | None = None) -> dict[str, Any]:
        """A private voice from a clip of 1 to 30 s. Pass the `voice` that comes back to /speak or /stream."""
        voice = await clone_upload(self._service, clip, consent, model)
        return {"voice": voice.name, "notice": voice.notice}

    async def read_document(self, document: FileData) -> str:
        """The text of a .txt, .md, .html or .epub file, ready for /speak or /stream."""
        return await read_upload(self._service, document)

    def voices(self, model: str | None = None) -> list[dict[str, Any]]:
        """A model's voices, the default first."""
        return [voice.listing() for voice in self._service.models.catalogue(model).voices()]

    async def _files(self, ask: Ask, format: str, sample_rate: int | None, captions: str | None) -> list[Any]:
        def write(call: Call) -> list[Path]:
            check_output(format, sample_rate)
            folder = download_folder()
            paths = [folder / f"speech{FORMATS[format].suffixes[0]}"]
            if captions is not None:
                paths.append(folder / f"speech.{caption_format_of(f'captions.{captions}')}")
            marks: list[Mark] = []
            save(_noting(call.start(ask), marks), paths[0], call.speech.sample_rate, format, sample_rate)
            if captions is not None:
                save_captions(marks, paths[1])
            return paths

        reader = Reader(self._service.settings.idle_seconds)
        with Call(self._service, "gradio") as call:
            paths = await reader.while_present(call.run(write, call))
        return [FileData(path=str(path), orig_name=path.name).model_dump() for path in paths]


def _noting(chunks: Iterable[Chunk], marks: list[Mark]) -> Iterator[Samples]:
    for chunk in chunks:
        marks += chunk.marks
        for notice in chunk.notices:
            gr.Warning(notice)
        yield chunk.samples


def _messages(call: Call, ask: Ask, sample_rate: int | None, marks: bool) -> Generator[dict[str, Any], None, None]:
    check_output("pcm", sample_rate)
    chunks = call.start(ask)
    encoder, seq = Encoder("pcm", call.speech.sample_rate, sample_rate), -1
    for seq, chunk in enumerate(chunks):
        message = encode_message(seq, encoder.sample_rate, encoder.encode(chunk.samples))
        if marks:
            message["marks"] = [asdict(mark) for mark in chunk.marks]
        if chunk.notices:
            message["notices"] = list(chunk.notices)
        yield message
    if rest := encoder.finish():
        yield encode_message(seq + 1, encoder.sample_rate, rest) | ({"marks": []} if marks else {})
