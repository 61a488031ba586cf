"""Speak a text, a document or a pipe."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from tts.audio.captions import caption_format_of, render_captions
from tts.audio.encode import Encoder, save
from tts.audio.formats import FORMATS, check_output, format_of
from tts.audio.pcm import Samples
from tts.backends.cpu.kernels.build import is_built
from tts.documents import OMISSIONS, open_document
from tts.errors import InputError
from tts.files import atomic_write
from tts.models.abilities import cost_of
from tts.models.registry import open_for_text
from tts.settings import Settings
from tts.synthesis.planning import Plan
from tts.synthesis.relatives import model_for
from tts.synthesis.request import Request
from tts.synthesis.speech import Chunk, MarkSpool
from tts.synthesis.synthesizer import Synthesizer
from tts.text.encoding import decode_stream, decode_text
from tts.voices.catalogue import Catalogue

LONG_TEXT = 5000  # characters; from here on the tuned path repays the work of building it beside the speech
_UNDECODED = "[\udc80-\udcff]"  # what Python makes of an argument's bytes that the locale does not know
PROGRESS = "{percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("text", nargs="?", metavar="TEXT", help="without it, standard input is spoken as it arrives")
    command.add_argument("-f", "--file", type=Path, help="a .txt, .md, .html, .epub, .pdf or .docx document")
    command.add_argument("--keep", default="", metavar="KINDS", help=f"read these too: {', '.join(OMISSIONS)}; or all")
    command.add_argument(
        "-o", "--output", default="speech.wav", metavar="OUT", help="- for a pipe (default: speech.wav)"
    )
    command.add_argument("--format", help=f"{', '.join(FORMATS)}; by default that of OUT's suffix, or wav for a pipe")
    command.add_argument("--sample-rate", type=int, metavar="HZ")
    command.add_argument("--voice")
    command.add_argument("--seed", help="the same seed gives the same speech")
    command.add_argument("--speed", type=float, default=1.0, help="0.25 to 4, with the pitch kept")
    command.add_argument("--temperature", type=float)
    command.add_argument("--instructions", metavar="TEXT", help='how to speak, such as "Whisper."')
    command.add_argument("--language", help="a code such as fr, or a name")
    command.add_argument("--captions", type=Path, metavar="FILE", help="also write .srt, .vtt or .json captions")
    command.add_argument("--pronunciations", type=Path, metavar="FILE", help="one `written = spoken` a line")
    command.add_argument("--no-normalize", dest="normalize", action="store_false", help="no clean-up or number words")
    command.add_argument(
        "--dry-run", action="store_true", help="print the words that would be spoken, a segment a line"
    )


def run(args: argparse.Namespace, settings: Settings) -> None:
    request = Request.of(vars(args) | {"text": _text(args)})
    if request.language or settings.model != "auto":  # so that only the model that speaks is loaded
        catalogue = Catalogue(open_for_text(settings.model), settings.voices_dir)
        if (speaker := model_for(request, catalogue)) != catalogue.model.name:
            settings = replace(settings, model=speaker)
    if args.dry_run:
        for segment in (plan := Plan(request, Catalogue(open_for_text(settings.model), settings.voices_dir))):
            print(segment.sentence.spoken, flush=request.live)
        for notice in plan.notices:
            print(notice, file=sys.stderr)
        return
    # What can be refused without the model is refused before it loads.
    to_pipe = args.output == "-"
    format = args.format or ("wav" if to_pipe else format_of(args.output))
    check_output(format, args.sample_rate)
    captions = args.captions and caption_format_of(args.captions)
    if to_pipe and sys.stdout.isatty():
        raise InputError("`-o -` writes audio to standard output. Pipe it to a player, or name a file.")

    with ExitStack() as stack:
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
        stack.callback(signal.signal, signal.SIGTERM, earlier)
        caption_file = captions and stack.enter_context(atomic_write(args.captions))
        length = len(request.text) if isinstance(request.text, str) else 0
        # A light model is done with a short text before the kernels could be built, so it uses only what is there.
        heavy = settings.model != "auto" and not cost_of(open_for_text(settings.model)).suits_cpu
        tune = request.live or length >= LONG_TEXT or heavy or is_built(settings.cache_dir)
        synthesizer = stack.enter_context(Synthesizer.open(settings, tune))
        speech = synthesizer.start(request)
        if length >= LONG_TEXT:
            synthesizer.warm_up(wait=False)
        marks = stack.enter_context(MarkSpool())
        samples = _watched(marks.passing(speech) if captions else speech, length)
        if to_pipe:
            Encoder(format, speech.sample_rate, args.sample_rate).write_to(sys.stdout.buffer, samples)
        else:
            save(samples, args.output, speech.sample_rate, format, args.sample_rate)
            print(f"Wrote {args.output} ({Path(synthesizer.model.name).name}, seed {request.seed})", file=sys.stderr)
        if caption_file:
            caption_file.writelines(part.encode() for part in render_captions(marks, captions))


def _text(args: argparse.Namespace) -> str | Iterator[str]:
    if args.text not in (None, "-") and args.file:
        raise InputError("Give a text or --file, not both.")
    if args.file and str(args.file) != "-":
        document = open_document(args.file, args.keep)
        if document.notice:
            print(document.notice, "To hear it too, add --keep all." * bool(document.left_out), file=sys.stderr)
        return document.text
    if args.text not in (None, "-"):
        return decode_text(os.fsencode(args.text)) if re.search(_UNDECODED, args.text) else str(args.text)
    if sys.stdin is None or (sys.stdin.isatty() and args.text is None and args.file is None):
        raise InputError('There is nothing to say. Give a text, as in `shiftvoice say "Hello."`, or --file, or a pipe.')
    # Unbuffered: a piece is spoken when it comes, and Python may exit while a thread still waits here.
    raw = sys.stdin.buffer.raw  # type: ignore[union-attr]
    return decode_stream(iter(lambda: raw.read(65536), b""))


def _watched(chunks: Iterable[Chunk], length: int) -> Iterator[Samples]:
    """Shows notices, and a progress bar once the work has taken a while."""
    seldom = 0.2 if sys.stderr.isatty() else 10  # seconds between updates; a log should not fill up with them
    with tqdm(
        total=length, disable=not length, delay=3, mininterval=seldom, smoothing=0.05, bar_format=PROGRESS
    ) as bar:
        for chunk in chunks:
            for notice in chunk.notices:
                bar.write(notice, sys.stderr)
            if chunk.span and length:
                bar.update(chunk.span[0] - bar.n)
            yield chunk.samples
        bar.update(length - bar.n)
