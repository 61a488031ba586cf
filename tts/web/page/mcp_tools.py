"""The tools of the MCP server. Gradio shows their docstrings to the assistant."""

import json
from typing import Literal

import gradio as gr
from gradio.data_classes import FileData

from tts.audio.formats import FORMATS, check_output
from tts.synthesis.languages import check_language
from tts.synthesis.request import Request
from tts.text.languages import language_code
from tts.web.context import RequestContext
from tts.web.events import Done, SpeechTask, speech_events
from tts.web.page.files import download_folder, scratch_folder
from tts.web.page.gradio_api import file_data, raise_on_failure
from tts.web.redaction import redact_paths
from tts.web.service import Service

MAX_LISTED_VOICES = 60
TOOLS = {"speak": "/mcp_speak", "voices": "/mcp_voices"}  # Each tool's endpoint.


class McpTools:
    def __init__(self, service: Service) -> None:
        """Register the endpoints. Call this inside a `gr.Blocks` block."""
        self._service = service
        for tool, endpoint in TOOLS.items():
            # Gradio would make a queued call through its own HTTP client, which has no API key.
            gr.api(getattr(self, tool), api_name=endpoint[1:], queue=False, api_visibility="undocumented")

    async def speak(
        self,
        text: str,
        voice: str = "",
        language: str = "",
        model: str = "",
        speed: float = 1.0,
        instructions: str = "",
        format: Literal["mp3", "wav", "opus", "flac"] = "mp3",
    ) -> tuple[FileData, str]:
        """Turn text into speech. The result is a link to an audio file, valid for 30 minutes, and a summary with any warnings. Give the user the link.

        Args:
            text: What to say, in up to 100,000 characters. Markdown is not read out, and numbers and dates become words. `[pause 500ms]` adds silence, and `[voice ID]` changes the speaker.
            voice: An id from the `voices` tool. Leave it out for the default voice.
            language: The text's language, as a code such as `fr`. Give it for any text that is not in English.
            model: The `model` that the `voices` tool gives for the voice. Leave it out for the default.
            speed: From 0.25 to 4. The pitch does not change.
            instructions: How to speak, such as "Whisper.". It works only if `voices` says `follows_instructions`.
            format: The file's audio format.
        """  # noqa: E501 (Gradio reads only the first line of each description.)
        check_output(format)
        fields = {"text": text, "voice": voice, "language": language, "model": model, "speed": speed}
        context = RequestContext(self._service, "mcp")
        with scratch_folder() as scratch:  # A refused call must leave no folder behind.
            path = scratch / f"speech{FORMATS[format].suffixes[0]}"
            task = SpeechTask(fields | {"instructions": instructions}, format, whole_file=True, path=path)
            *_, done = [raise_on_failure(event) async for event in speech_events(context, lambda _: task)]
            path = path.replace(download_folder() / path.name)
        assert isinstance(done, Done)
        summary = f"{done.seconds:.1f} seconds of speech, by the model {context.stats.model}."
        return file_data(path), " ".join([summary, *map(redact_paths, done.notices)])

    def voices(self, language: str = "", model: str = "") -> str:
        """List the voices that `speak` can use, as JSON, with a description and the licence of each. The first is the default.

        Args:
            language: A code such as `fr`, to list the voices of the best model for that language.
            model: A name from `other_models` in an earlier result, to list that model's voices.
        """  # noqa: E501
        models = self._service.models
        catalogue = models.catalogue(name := models.model_for_request(Request("", language=language), model))
        check_language(catalogue.model, code := language_code(language))
        facts = ("description", "language", "licence", "commercial")
        voices = [{"id": each.name} | {key: getattr(each, key) for key in facts} for each in catalogue.voices()]
        others = models.names_for_language(code) if code else models.main_names
        result = {
            "model": name,
            "languages": catalogue.model.capabilities.languages,
            "follows_instructions": catalogue.model.capabilities.supports_instructions,
            "voices": voices[:MAX_LISTED_VOICES],
            "voice_count": len(voices),
            "other_models": [models.label_of(each) for each in others if each != name],
        }
        return json.dumps(result, ensure_ascii=False)
