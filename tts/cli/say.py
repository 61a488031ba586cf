"""Speak a text, a document or standard input."""

import argparse
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from tts.audio.captions import caption_format_of, check_caption_width
from tts.audio.encode import Encoder, save
from tts.audio.formats import FORMATS, check_output, format_of
from tts.audio.speakers import Speakers
from tts.books.subtitles import text_of, timed_speech
from tts.cli import speaking
from tts.documents import subtitles
from tts.errors import InputError
from tts.files import check_outputs, check_writable
from tts.settings import Settings
from tts.synthesis.inputs import input_files
from tts.synthesis.request import Request
from tts.synthesis.results import MarkSpool, save_captions
from tts.synthesis.variants import settings_for
from tts.text.encoding import decode_stream, decode_text

_UNDECODED = "[\udc80-\udcff]"  # Python escapes an argument's undecodable bytes as these surrogates.


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("text", nargs="?", metavar="TEXT", help="the text (default: standard input, as it arrives)")
    command.add_argument("-f", "--file", type=Path, help=speaking.DOCUMENT_HELP)
    command.add_argument("-o", "--output", metavar="OUT", help="a file, or - for standard output (default: speech.wav)")
    command.add_argument("--play", action="store_true", help="play on the speakers; save a file only with -o")
    command.add_argument("--format", help=f"{', '.join(FORMATS)} (default: OUT's suffix, or wav for a pipe)")
    command.add_argument("--captions", type=Path, metavar="FILE", help="also write .srt, .vtt or .json captions")
    command.add_argument("--no-timing", action="store_true", help="read subtitles as running text, not at their times")
    speaking.add_speech_arguments(command)
    command.add_argument("--phonemes", action="store_true", help="with --dry-run, print IPA instead of the words")


def run(args: argparse.Namespace, settings: Settings) -> None:
    if args.phonemes and not args.dry_run:
        raise InputError("--phonemes prints text and makes no audio. Add --dry-run.")
    if args.text not in (None, "-") and args.file:
        raise InputError("Give a text or --file, not both.")
    is_timed = args.file and args.file.suffix.lower() in subtitles.SUFFIXES and not args.no_timing
    cues = subtitles.read_cues(args.file, args.encoding) if is_timed else []
    request = Request.of(vars(args) | {"text": text_of(cues)}) if cues else _request(args, settings)
    settings = settings_for(request, settings)
    if args.dry_run:
        speaking.print_words([request], settings, args.phonemes)
        return
    # Validate as much as possible before loading the model.
    output = "speech.wav" if args.output is None else args.output
    format = args.format or ("wav" if output == "-" else format_of(output))
    check_output(format, args.sample_rate)
    check_caption_width(args.caption_width)
    if args.captions:
        caption_format_of(args.captions)
        check_writable(args.captions)
    if output == "-" and sys.stdout.isatty():
        raise InputError("`-o -` writes audio to standard output. Pipe it to a player, or name a file.")
    writes_file = output != "-" and not (args.play and args.output is None)
    stdin = "/dev/stdin" if request.is_live else None  # The shell may have redirected it from a file.
    inputs = input_files(settings.model, settings.voices_dir, args.file, args.pronunciations, stdin)
    check_outputs([Path(output)] * writes_file + [args.captions] * bool(args.captions), inputs)

    with speaking.sigterm_as_interrupt(), ExitStack() as stack:
        speakers = args.play and stack.enter_context(Speakers())
        length = len(request.text) if isinstance(request.text, str) else 0
        is_long = length >= speaking.LONG_TEXT_CHARS
        synthesizer = stack.enter_context(speaking.open_synthesizer(settings, request.is_live or is_long))
        retry, rate = writes_file and not args.play, synthesizer.sample_rate
        speech = timed_speech(cues, request, synthesizer) if cues else synthesizer.start(request, retry=retry)
        if is_long:
            synthesizer.warm_up(wait=False)
        marks = stack.enter_context(MarkSpool())
        samples = speaking.with_progress(marks.passing(speech) if args.captions else speech, length)
        if speakers:
            samples = speakers.play(samples, rate)
        if speakers and args.output is None:
            deque(samples, maxlen=0)  # Consume the iterator, which plays the audio.
        elif output == "-":
            Encoder(format, rate, args.sample_rate).write_to(sys.stdout.buffer, samples)
        else:
            save(samples, output, rate, format, args.sample_rate)
            speaking.tell(f"Wrote {output} ({Path(synthesizer.model.name).name}, seed {request.seed})")
        if args.captions:
            save_captions(marks, args.captions, args.caption_width)


def _request(args: argparse.Namespace, settings: Settings) -> Request:
    if args.file and str(args.file) != "-":
        document = speaking.load_document(args)
        return speaking.apply_document_language(document, Request.of(vars(args) | {"text": document.text}), settings)
    return Request.of(vars(args) | {"text": _text(args)})


def _text(args: argparse.Namespace) -> str | Iterator[str]:
    if args.text not in (None, "-"):
        return decode_text(os.fsencode(args.text)) if re.search(_UNDECODED, args.text) else str(args.text)
    if sys.stdin is None or (sys.stdin.isatty() and args.text is None and args.file is None):
        raise InputError('There is nothing to say. Give a text, as in `shiftvoice say "Hello."`, or --file, or a pipe.')
    # Unbuffered reads return text as soon as it arrives, and let Python exit while a thread is still blocked here.
    raw = sys.stdin.buffer.raw  # type: ignore[union-attr]
    return decode_stream(iter(lambda: raw.read(65536), b""), args.encoding)
