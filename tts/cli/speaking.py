"""Holds what the commands share: the speech options, document loading and the choice of model."""

import argparse
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from tts.audio.captions import WIDTH
from tts.audio.pcm import Samples
from tts.compilation.manager import Stage
from tts.documents import OMISSIONS, Document, open_document
from tts.errors import InputError
from tts.models.registry import open_for_text
from tts.settings import Settings
from tts.synthesis.languages import with_document_language
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.results import Chunk
from tts.synthesis.synthesizer import Synthesizer
from tts.text.languages import language_name
from tts.voices.catalogue import Catalogue

LONG_TEXT_CHARS = 5000  # From this length, compiling in the background saves more time than it costs.
PROGRESS_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
DOCUMENT_HELP = "a .txt, .md, .html, .epub, .pdf, .docx, .srt or .vtt document"


def add_speech_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--keep", default="", metavar="KINDS", help=f"also read these: {', '.join(OMISSIONS)}; or all")
    command.add_argument("--encoding", metavar="NAME", help="the input's encoding, such as cp1250 (default: detected)")
    command.add_argument("--sample-rate", type=int, metavar="HZ", help="the output's sample rate")
    command.add_argument("--voice", help="a name that `shiftvoice voices` lists")
    command.add_argument("--seed", help="a whole number that makes the speech repeatable")
    command.add_argument("--speed", type=float, default=1.0, help="the speed, from 0.25 to 4; the pitch is kept")
    command.add_argument("--temperature", type=float, help="from 0 to 2; a higher value varies the speech more")
    command.add_argument("--instructions", metavar="TEXT", help='how to speak, such as "Whisper."')
    command.add_argument("--language", help="a language code such as fr, or a language's name")
    command.add_argument(
        "--caption-width", type=int, default=WIDTH, metavar="N", help=f"characters per caption line (default: {WIDTH})"
    )
    command.add_argument("--pronunciations", type=Path, metavar="FILE", help="a file of `written = spoken` lines")
    command.add_argument("--no-normalize", dest="normalize", action="store_false", help="skip text normalization")
    command.add_argument("--dry-run", action="store_true", help="print the words to be spoken, one segment per line")


def tell(text: str) -> None:
    """Print a message to standard error, since standard output may be carrying audio or text."""
    print(text, file=sys.stderr)


def load_document(args: argparse.Namespace) -> Document:
    """Open the document, and tell the user what was left out of it."""
    document = open_document(args.file, args.keep, encoding=args.encoding)
    if document.notice:
        hint = f" To hear any of it, add --keep {','.join(document.left_out)}." if document.left_out else ""
        tell(document.notice + hint)
    return document


def apply_document_language(document: Document, request: Request, settings: Settings) -> Request:
    """Apply the language that the document declares, and tell the user, who may not know that it declares one."""
    applied = with_document_language(request, document.language, settings.model)
    if applied.language and applied.language != request.language:
        name = language_name(applied.language)
        tell(f"The document declares its language as {name}. Use --language to choose another.")
    return applied


def print_words(requests: list[Request], settings: Settings, as_phonemes: bool = False) -> None:
    """Print each segment's normalized words or phonemes, for --dry-run."""
    catalogue = Catalogue(open_for_text(settings.model), settings.voices_dir)
    model = catalogue.model
    if as_phonemes and not model.capabilities.reads_phonemes:
        name = Path(model.name).name
        raise InputError(f"The model {name} does not read phonemes. Leave out --phonemes, or add --model mini.")
    for request in requests:
        for segment in (plan := Plan(request, catalogue)):
            line = model.phonemes_of(segment.prompt).strip() if as_phonemes else segment.sentence.spoken
            print(line, flush=request.is_live)
        for notice in plan.notices:
            tell(notice)


@contextmanager
def open_synthesizer(settings: Settings, is_long: bool) -> Iterator[Synthesizer]:
    """Open the synthesizer. On a first start, a short text is spoken while the kernels are still being built."""
    with Synthesizer.open(settings, wait_for_kernels=is_long) as synthesizer:
        manager = synthesizer.runtime.compile_manager
        if Stage.KERNELS in manager.pending:
            manager.start()
        yield synthesizer
        if Stage.KERNELS in manager.pending:
            tell("Finishing the one-time setup that makes later runs faster.")


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Make SIGTERM raise KeyboardInterrupt during the block, so that temporary files are removed."""
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def progress_interval() -> float:
    """Return the seconds between progress bar updates. They are rare when the output goes to a log."""
    return 0.2 if sys.stderr.isatty() else 10


def with_progress(chunks: Iterable[Chunk], length: int) -> Iterator[Samples]:
    """Yield the samples while printing notices. A progress bar appears after three seconds."""
    interval = progress_interval()
    with tqdm(
        total=length, disable=not length, delay=3, mininterval=interval, smoothing=0.05, bar_format=PROGRESS_FORMAT
    ) as bar:
        for chunk in chunks:
            for notice in chunk.notices:
                bar.write(notice, sys.stderr)
            if chunk.span and length:
                bar.update(chunk.span[0] - bar.n)
            yield chunk.samples
        bar.update(length - bar.n)
