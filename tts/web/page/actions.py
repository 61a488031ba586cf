"""What the page's controls do. The player gets JSON messages; `static/player.js` reads them."""

import asyncio
import html
import json
import tempfile
import time
from collections.abc import AsyncIterator, Generator, Iterable
from typing import Any

import gradio as gr
import numpy as np

from tts.audio.captions import CAPTION_FORMATS, render_captions
from tts.audio.encode import save
from tts.audio.formats import FORMATS, check_output
from tts.audio.pcm import to_pcm16
from tts.errors import InputError, ShiftvoiceError
from tts.models.abilities import cost_of
from tts.models.hub import LARGE_BYTES
from tts.voices.manifests import Voice
from tts.web.page.endpoints import clone_upload, design_files, design_voice, encode_message, read_upload
from tts.web.page.files import download_folder, file_url
from tts.web.page.gradio_link import Reader
from tts.web.problems import problem_of
from tts.web.service import Service
from tts.web.ticket import Ticket

Clones = dict[str, list[str]]
Message = dict[str, Any]

LINE_SECONDS = 0.2  # between looks at a visitor's place in line


def voice_choices(voices: Iterable[Voice], clones: Iterable[str] = ()) -> list[tuple[str, str]]:
    own = [(f"Your voice {number}", name) for number, name in enumerate(clones, 1)]
    return own + [(voice.label, voice.name) for voice in voices]


class PageActions:
    def __init__(self, service: Service, controls: Iterable[str]) -> None:
        self._service, self._controls = service, list(controls)  # the names of the values that `speak` gets
        self._speaking: dict[str | None, Ticket] = {}  # by browser tab, which hears one thing at a time

    def status(self) -> str:
        return json.dumps({"status": self._service.default.describe()})

    async def speak(self, request: gr.Request, run: str, *values: Any) -> AsyncIterator[str]:
        await self.stop(request)
        tab, reader = request.session_hash, Reader(self._service.settings.idle_seconds)
        self._speaking[tab] = ticket = Ticket(self._service, "page")
        try:
            with ticket:
                messages = ticket.each(self._messages(ticket, dict(zip(self._controls, values, strict=True))))
                async for message in reader.paced(_after_places(ticket, messages)):
                    yield json.dumps(message | {"run": run})
        except ConnectionError:
            pass
        except Exception as error:
            yield json.dumps({"run": run, "error": problem_of(error).message})
        finally:
            if self._speaking.get(tab) is ticket:
                del self._speaking[tab]

    async def stop(self, request: gr.Request) -> None:
        if ticket := self._speaking.get(request.session_hash):
            ticket.cancel()

    async def choose_model(self, model: str, clones: Clones) -> gr.Dropdown:
        try:
            size = cost_of(self._service.models.catalogue(model).model).weight_bytes
            if size >= LARGE_BYTES and model not in self._service.models.loaded:
                gr.Info(html.escape(f"Loading {model}. The first time, that is a download of {size / 1e9:.1f} GB."))
            with Ticket(self._service, "model") as ticket:
                await ticket.run(ticket.synthesizer, model)
        except ShiftvoiceError as error:  # the voices still change, so that they match the model shown
            gr.Warning(html.escape(str(error)), duration=20)
        voices = self._service.models.catalogue(model).voices()
        return gr.Dropdown(voice_choices(voices, clones.get(model, ())), value=voices[0].name)

    async def read_document(self, document: str) -> tuple[Any, None]:
        try:
            return await read_upload(self._service, document), None
        except ShiftvoiceError as error:  # the text that was there stays, and the box is ready for another file
            gr.Warning(html.escape(str(error)), duration=20)
            return gr.skip(), None

    async def clone(
        self, clip: str | None, consent: bool, transcript: str, model: str, clones: Clones
    ) -> tuple[gr.Dropdown, Clones, None]:
        if clip is None:
            raise InputError("Upload or record a clip first.")
        voice = await clone_upload(self._service, clip, consent, model, transcript, may_retry=True)
        gr.Info(voice.notice or "Your voice is ready. Press Speak.")
        return *self._with_own(voice, model, clones), None

    async def design(
        self, description: str, language: str, seed: str, model: str, clones: Clones
    ) -> tuple[gr.Dropdown, Clones, str, gr.DownloadButton]:
        voice, clip = await design_voice(self._service, description, language, seed, model)
        sample, file = design_files(clip)
        return *self._with_own(voice, model, clones), str(sample), gr.DownloadButton(value=str(file), visible=True)

    def _with_own(self, voice: Voice, model: str, clones: Clones) -> tuple[gr.Dropdown, Clones]:
        own = [*clones.get(model, ()), voice.name]
        choices = voice_choices(self._service.models.catalogue(model).voices(), own)
        return gr.Dropdown(choices, value=voice.name), clones | {model: own}

    def _messages(self, ticket: Ticket, given: dict[str, Any]) -> Generator[Message, None, None]:
        format, rate = given["format"], given["sample_rate"] or None
        check_output(format, rate)
        chunks = ticket.start(given | {"temperature": _number(given["temperature"])})
        source_rate, convert = ticket.speech.sample_rate, format != "wav" or rate is not None
        with tempfile.TemporaryFile() as spool:  # the browser makes a plain WAV itself
            for seq, chunk in enumerate(chunks):
                if convert:
                    spool.write(chunk.samples.tobytes())
                message = encode_message(seq, source_rate, to_pcm16(chunk.samples)) | {
                    "span": chunk.span,
                    "marks": [(mark.start, mark.end, mark.first, mark.last) for mark in chunk.marks],
                    "notices": chunk.notices,
                    "pace": ticket.speech.pace,
                    "expected": ticket.speech.expected_seconds,
                    "elapsed": time.monotonic() - ticket.began,
                }
                if seq == 0:
                    on_cpu = any(notice.kind == "cpu" for notice in chunk.notices)
                    message |= {
                        "status": ticket.speaker.describe(on_cpu),
                        "seed": str(ticket.speech.seed),
                    }
                yield message
            done = {
                "count": seq + 1,
                "captions": {kind: "".join(render_captions(ticket.marks, kind)) for kind in CAPTION_FORMATS},
            }
            if convert:
                spool.seek(0)
                path = download_folder() / f"speech{FORMATS[format].suffixes[0]}"
                blocks = (np.frombuffer(block, np.float32) for block in iter(lambda: spool.read(2**20), b""))
                save(blocks, path, source_rate, format, rate)
                done |= {"url": file_url(path), "name": path.name}
        yield {"done": done}


async def _after_places(ticket: Ticket, messages: AsyncIterator[Message]) -> AsyncIterator[Message]:
    """Until the first message comes, tells the visitor of each change to their place in line."""
    first, place = asyncio.ensure_future(anext(messages)), 0
    try:
        while not (await asyncio.wait([first], timeout=LINE_SECONDS))[0]:
            if place != (place := ticket.place_in_line):
                yield {"place": place}
    finally:
        first.cancel()
    yield first.result()
    async for message in messages:
        yield message


def _number(text: Any) -> Any:
    """Anything but a number is passed on as it is, for the request to refuse."""
    try:
        return float(text) if text else None
    except (TypeError, ValueError):
        return text
