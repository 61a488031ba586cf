"""The page's layout. What its controls do is in `actions`, and the player in `static/`."""

from pathlib import Path
from typing import Any

import gradio as gr

from tts.audio.formats import FORMATS, MPEG_RATES
from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.documents import SUFFIXES
from tts.text.options import LANGUAGE_CODES
from tts.web.page.actions import PageActions, voice_choices
from tts.web.page.endpoints import Endpoints
from tts.web.service import Service

STATIC = Path(__file__).with_name("static")
QUEUE_SIZE = 32  # in front of our own limit on requests; ZeroGPU's default would be 1

EXAMPLES = {
    "A story": (
        "The lighthouse keeper climbed the stairs one last time. Below him, the harbor lay silver and still. "
        "He lit the great lamp, and far out at sea, a small boat turned for home."
    ),
    "Numbers and dates": (
        "Dr. Okafor's train leaves at 7:05 a.m. on March 3, 2027. The ticket costs $12.50, and the 42 km trip "
        "takes 25-30 minutes."
    ),
    "A chat reply": (
        "## Quick pancakes 🥞\n\nYou need **three** things:\n\n- 2 eggs\n- 150 g of flour\n- 300 ml of milk\n\n"
        "Whisk, wait [pause 1s] and fry."
    ),
}
DIALOGUE = "[voice {0}] Did you hear that? [voice {1}] Only the wind. [pause 700ms] [voice {0}] The wind doesn't knock."

LANGUAGES = [("the model's own", ""), *((name.title(), code) for name, code in LANGUAGE_CODES.items())]

THEME = gr.themes.Base(
    primary_hue="indigo",
    neutral_hue="slate",
    radius_size="lg",
    font=["ui-sans-serif", "system-ui", "sans-serif"],  # no web fonts: the page needs nothing from elsewhere
    font_mono=["ui-monospace", "monospace"],
).set(
    body_text_color_subdued="*neutral_500",
    button_primary_background_fill="*primary_600",
    button_primary_background_fill_hover="*primary_500",
)


def static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def build_page(service: Service) -> gr.Blocks:
    voices = service.default.voices()
    examples = EXAMPLES | {"A dialogue": DIALOGUE.format(voices[0].name, voices[1 % len(voices)].name)}

    with gr.Blocks(title="Shiftvoice", analytics_enabled=False) as page:
        gr.HTML(static("header.html").format(icon=static("icon.svg")), js_on_load=None)
        with gr.Row(elem_id="columns"):
            with gr.Column(min_width=300):
                text = gr.Textbox(EXAMPLES["A story"], label="Text", lines=6, max_lines=12, elem_id="text")
                with gr.Row(elem_id="choices"):
                    voice = gr.Dropdown(
                        voice_choices(voices), value=voices[0].name, label="Voice", min_width=190, elem_id="voice"
                    )
                    model = gr.Dropdown(
                        service.models.names,
                        value=service.models.default_name,
                        label="Model",
                        min_width=110,
                        elem_id="model",
                    )
                    seed = gr.Textbox(label="Seed", placeholder="random", max_lines=1, min_width=90, elem_id="seed")
                with gr.Row():
                    instructions = gr.Textbox(
                        label="Instructions", placeholder="Whisper, as if afraid", scale=2, min_width=190,
                        elem_id="instructions",
                    )  # fmt: skip
                    language = gr.Dropdown(LANGUAGES, value="", label="Language", min_width=150, elem_id="language")
                with gr.Row():
                    speak = gr.Button("Speak", variant="primary", scale=3, min_width=120, elem_id="speak")
                    stop = gr.Button("Stop", scale=1, min_width=80, elem_id="stop")
                texts = [[example] for example in examples.values()]
                gr.Examples(texts, text, example_labels=list(examples), api_visibility="private")
            with gr.Column(min_width=300):
                player = gr.HTML(
                    html_template=static("player.html"),  # it never shows the value, so it is never drawn again
                    js_on_load="\n".join(map(static, ("tape.js", "view.js", "player.js"))),
                    elem_id="player",
                )

        with gr.Accordion("Speed, reading and output", open=False, elem_id="options"):
            with gr.Row():
                speed = gr.Slider(MIN_SPEED, MAX_SPEED, 1.0, step=0.05, label="Speed", elem_id="speed")
                temperature = gr.Textbox(label="Temperature", placeholder="the model's own", max_lines=1)
                format = gr.Dropdown(list(FORMATS), value="wav", label="Download format", elem_id="format")
                rates = [("the model's own", 0), *((f"{rate:,} Hz", rate) for rate in MPEG_RATES)]
                rate = gr.Dropdown(rates, value=0, label="Download sample rate")
            normalize = gr.Checkbox(True, label="Clean up the text, and read numbers and dates as words")
            pronunciations = gr.Textbox(
                label="Pronunciations", placeholder="SQL = sequel", lines=2, elem_id="pronunciations"
            )
        with gr.Accordion("Read a document", open=False):
            document = gr.File(label=", ".join(SUFFIXES), height=120, elem_id="document")
        with gr.Accordion("Clone a voice", open=False):
            clip = gr.Audio(
                label="1 to 30 s of clear speech", sources=["upload", "microphone"], type="filepath", elem_id="clip"
            )
            transcript = gr.Textbox(label="Its words (optional): some models then clone closer", elem_id="transcript")
            consent = gr.Checkbox(
                label="This is my voice, or its owner has agreed to have it cloned", elem_id="consent"
            )
            clone = gr.Button("Clone, for this visit only", elem_id="clone")
        with gr.Accordion("Design a voice", open=False, visible=service.models.can_design):
            description = gr.Textbox(label="Description", placeholder="A calm, low voice", elem_id="description")
            design = gr.Button("Design, for this visit", elem_id="design")
            sample = gr.Audio(label="Its sample", interactive=False, autoplay=True, elem_id="sample")
            keep = gr.DownloadButton("Keep it: a file for your voices folder", visible=False, elem_id="keep")
        clones = gr.JSON({}, visible=False)  # this visitor's, by model; the server keeps nothing for a visit
        Endpoints(service).register()  # first, or the page's own events would take their names

        controls = {  # by the names of a request's fields, the text first
            "text": text, "voice": voice, "seed": seed, "speed": speed, "temperature": temperature,
            "normalize": normalize, "pronunciations": pronunciations,
            "model": model, "format": format, "sample_rate": rate, "instructions": instructions, "language": language,
        }  # fmt: skip
        actions = PageActions(service, controls)
        quiet: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
        run = gr.Textbox(visible=False)  # numbers each click, so that the player can tell old audio from new
        speaking = speak.click(
            actions.speak, [run, *controls.values()], player,
            js="(_, text, ...rest) => [window.shiftvoice.begin(text), text, ...rest]",
            trigger_mode="multiple", preprocess=False, **quiet,
        )  # fmt: skip
        speaking.failure(None, js="() => window.shiftvoice.lose()", **quiet)
        stop.click(actions.stop, js="() => window.shiftvoice.stop()", queue=False, **quiet)
        model.input(actions.choose_model, [model, clones], voice, api_visibility="private", show_progress="minimal")
        document.upload(actions.read_document, document, [text, document], **quiet)
        clone.click(
            actions.clone, [clip, consent, transcript, model, clones], [voice, clones, clip], api_visibility="private"
        )
        design.click(
            actions.design,
            [description, language, seed, model, clones],
            [voice, clones, sample, keep],
            api_visibility="private",
        )
        page.load(actions.status, None, player, **quiet)
    return page.queue(max_size=QUEUE_SIZE, default_concurrency_limit=None)
