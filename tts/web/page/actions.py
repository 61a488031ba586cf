"""What the page's controls do. The player gets JSON messages; `static/player.js` reads them."""

import asyncio
import html
import json
import tempfile
import time
from collections.abc import AsyncIterator, Generator, Iterable
from dataclasses import replace
from typing import Any

import gradio as gr
import numpy as np

from tts.audio.captions import CAPTION_FORMATS, Mark, render_captions
from tts.audio.encode import save
from tts.audio.formats import FORMATS, check_output
from tts.audio.pcm import to_pcm16
from tts.errors import InputError, ShiftvoiceError
from tts.voices.manifests import Voice
from tts.web.call import Ask, Call
from tts.web.page.endpoints import clone_upload, encode_message, read_upload
from tts.web.page.files import download_folder, file_url
from tts.web.page.gradio_link import Reader
from tts.web.problems import problem_of
from tts.web.service import Service
from tts.zerogpu.driver import ON_CPU

Clones = dict[str, list[str]]
Message = dict[str, Any]

LINE_SECONDS = 0.2  # between looks at a visitor's place in line


def voice_choices(voices: Iterable[Voice], clones: Iterable[str] = ()) -> list[tuple[str, str]]:
    own = [(f"Your voice {number}", name) for number, name in enumerate(clones, 1)]
    return own + [(voice.label, voice.name) for voice in voices]


class PageActions:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._speaking: dict[str | None, Call] = {}  # by browser tab, which hears one thing at a time

    def status(self) -> str:
        return json.dumps({"status": self._service.describe()})

    async def speak(self, request: gr.Request, run: str, format: str, rate: int, *options: Any) -> AsyncIterator[str]:
        await self.stop(request)
        tab, call, reader = (
            request.session_hash,
            Call(self._service, "page"),
            Reader(self._service.settings.idle_seconds),
        )
        self._speaking[tab] = call
        try:
            with call:
                messages = call.each(self._messages(call, Ask(*options), format, rate or None))
                async for message in reader.paced(_after_places(call, messages)):
                    yield json.dumps(message | {"run": run})
        except ConnectionError:
            pass
        except Exception as error:
            yield json.dumps({"run": run, "error": problem_of(error).message})
        finally:
            if self._speaking.get(tab) is call:
                del self._speaking[tab]

    async def stop(self, request: gr.Request) -> None:
        if call := self._speaking.get(request.session_hash):
            call.cancel()

    async def choose_model(self, model: str, clones: Clones) -> gr.Dropdown:
        try:
            with Call(self._service, "model") as call:
                await call.run(call.synthesizer, model)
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
        self, clip: str | None, consent: bool, model: str, clones: Clones
    ) -> tuple[gr.Dropdown, Clones, None]:
        if clip is None:
            raise InputError("Upload or record a clip first.")
        voice = await clone_upload(self._service, clip, consent, model, may_retry=True)
        gr.Info(voice.notice or "Your voice is ready. Press Speak.")
        own = [*clones.get(model, ()), voice.name]
        choices = voice_choices(self._service.models.catalogue(model).voices(), own)
        return gr.Dropdown(choices, value=voice.name), clones | {model: own}, None

    def _messages(self, call: Call, ask: Ask, format: str, rate: int | None) -> Generator[Message, None, None]:
        check_output(format, rate)
        began = time.monotonic()
        chunks = call.start(replace(ask, temperature=_number(ask.temperature)))
        source_rate, convert = call.speech.sample_rate, format != "wav" or rate is not None
        marks: list[Mark] = []
        with tempfile.TemporaryFile() as spool:  # the browser makes a plain WAV itself
            for seq, chunk in enumerate(chunks):
                marks += chunk.marks
                on_cpu = any(notice.endswith(ON_CPU) for notice in chunk.notices)
                if convert:
                    spool.write(chunk.samples.tobytes())
                yield encode_message(seq, source_rate, to_pcm16(chunk.samples)) | {
                    "span": chunk.span,
                    "marks": [(mark.start, mark.end, mark.first, mark.last) for mark in chunk.marks],
                    "notices": chunk.notices,
                    "pace": call.speech.pace,
                    "expected": call.speech.expected_seconds,
                    "elapsed": time.monotonic() - began,
                    **(
                        {"status": self._service.describe(ask.model, on_cpu), "seed": str(call.speech.seed)}
                        if seq == 0
                        else {}
                    ),
                }
            done = {
                "count": seq + 1,
                "captions": {kind: "".join(render_captions(marks, kind)) for kind in CAPTION_FORMATS},
            }
            if convert:
                spool.seek(0)
                path = download_folder() / f"speech{FORMATS[format].suffixes[0]}"
                blocks = (np.frombuffer(block, np.float32) for block in iter(lambda: spool.read(2**20), b""))
                save(blocks, path, source_rate, format, rate)
                done |= {"url": file_url(path), "name": path.name}
        yield {"done": done}


async def _after_places(call: Call, messages: AsyncIterator[Message]) -> AsyncIterator[Message]:
    """Until the first message comes, tells the visitor of each change to their place in line."""
    first, place = asyncio.ensure_future(anext(messages)), 0
    try:
        while not (await asyncio.wait([first], timeout=LINE_SECONDS))[0]:
            if place != (place := call.place_in_line):
                yield {"place": place}
    finally:
        first.cancel()
    yield first.result()
    async for message in messages:
        yield message


def _number(text: Any) -> Any:
    """Anything but a number is passed on as it is, for the synthesizer to refuse."""
    try:
        return float(text) if text else None
    except (TypeError, ValueError):
        return text
