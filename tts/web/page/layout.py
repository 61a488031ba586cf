"""Builds the Gradio app from the markup and the scripts in `static/`. The scripts call the routes in `routes.py`."""

import json
import os
from pathlib import Path

import gradio as gr

from tts.audio import clips
from tts.audio.formats import FORMATS, MPEG_RATES
from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.documents import SUFFIXES
from tts.synthesis.design import SENTENCES
from tts.synthesis.planning import SECONDS_PER_CHARACTER
from tts.voices.catalogue import CLIP_SUFFIXES
from tts.web.events import MAX_CHARACTERS
from tts.web.middleware import MAX_PCM_BYTES, PAGE_PATH
from tts.web.page.gradio_api import Endpoints
from tts.web.page.mcp_tools import McpTools
from tts.web.service import Service

STATIC = Path(__file__).with_name("static")
QUEUE_SIZE = 32  # Gradio's queue comes before our concurrency limit. On ZeroGPU, its default size would be 1.
# The scripts are concatenated into one scope, and each uses only those before it.
SCRIPTS = (
    "elements", "server", "store", "timeline", "time_stretcher", "scheduler", "prefetcher", "session", "markup",
    "text_view", "player_view", "downloads", "player", "keys", "texts", "form", "voices", "previews", "voice_picker",
    "cloning", "places", "book", "takes", "corrections", "audiobook_jobs", "audiobook", "forget", "page",
)  # fmt: skip
STYLES = ("page", "player", "dialogs")
# The scripts receive these values as `CONFIG`.
CONFIG = {
    "routes": PAGE_PATH,
    "sampleSentences": SENTENCES,
    "suffixes": {name: format.suffixes[0] for name, format in FORMATS.items()},
    "rates": MPEG_RATES,
    "speeds": (MIN_SPEED, MAX_SPEED),
    "secondsPerCharacter": SECONDS_PER_CHARACTER,
    "documents": SUFFIXES,
    "clips": CLIP_SUFFIXES,
    "clipSeconds": clips.MAX_SECONDS,
    "maxCharacters": MAX_CHARACTERS,
    "maxFileBytes": clips.MAX_BYTES,
    "maxPcmBytes": MAX_PCM_BYTES,
}

THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    radius_size="lg",
    font=["ui-sans-serif", "system-ui", "sans-serif"],  # Web fonts would be loaded from another host.
    font_mono=["ui-monospace", "monospace"],
).set(
    body_text_color_subdued="*neutral_600",
    button_primary_background_fill="*primary_600",
    button_primary_background_fill_hover="*primary_500",
)


def read_static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def build_page(service: Service) -> gr.Blocks:
    """Return the Gradio app, which has the page and the Gradio API and has not been launched."""
    parts = {name: read_static(f"{name}.html") for name in ("player", "settings", "audiobook", "dialogs")}
    markup = read_static("page.html").format(icon=read_static("icon.svg"), **parts)
    scripts = [f"const CONFIG = {json.dumps(CONFIG)};", *(read_static(f"{name}.js") for name in SCRIPTS)]
    analytics = os.environ.get("GRADIO_ANALYTICS_ENABLED") == "True"  # Gradio's own default is on.
    with gr.Blocks(title="Shiftvoice", analytics_enabled=analytics) as page:
        gr.HTML(html_template=markup, js_on_load="\n".join(scripts), apply_default_css=False)
        Endpoints(service)
        McpTools(service)
    return page.queue(max_size=QUEUE_SIZE, default_concurrency_limit=None)
