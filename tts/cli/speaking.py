"""What `say` and `book` share: their options, and the choice of the model that speaks."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tts.audio.captions import WIDTH
from tts.backends.cpu.kernels.build import is_built
from tts.documents import OMISSIONS, Document, open_document
from tts.errors import InputError
from tts.models.abilities import cost_of
from tts.models.registry import open_for_text
from tts.models.segments import ReadsPhonemes
from tts.settings import Settings
from tts.synthesis.languages import check_language, language_name, with_document_language
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.variants import variant_for_request
from tts.voices.catalogue import Catalogue

LONG_TEXT_CHARS = 5000  # characters; from here on the tuned path repays the work of building it beside the speech
DOCUMENT_HELP = "a .txt, .md, .html, .epub, .pdf, .docx, .srt or .vtt document"


def add_speech_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--keep", default="", metavar="KINDS", help=f"read these too: {', '.join(OMISSIONS)}; or all")
    command.add_argument(
        "--encoding", metavar="NAME", help="of a text file or a pipe, such as cp1250 (default: detected)"
    )
    command.add_argument("--sample-rate", type=int, metavar="HZ")
    command.add_argument("--voice")
    command.add_argument("--seed", help="the same seed gives the same speech")
    command.add_argument("--speed", type=float, default=1.0, help="0.25 to 4, with the pitch kept")
    command.add_argument("--temperature", type=float)
    command.add_argument("--instructions", metavar="TEXT", help='how to speak, such as "Whisper."')
    command.add_argument("--language", help="a code such as fr, or a name")
    command.add_argument(
        "--caption-width", type=int, default=WIDTH, metavar="N", help=f"characters in a line (default: {WIDTH})"
    )
    command.add_argument("--pronunciations", type=Path, metavar="FILE", help="one `written = spoken` a line")
    command.add_argument("--no-normalize", dest="normalize", action="store_false", help="no clean-up or number words")
    command.add_argument(
        "--dry-run", action="store_true", help="print the words that would be spoken, a segment a line"
    )


def tell(text: str) -> None:
    """Print a message to standard error, since standard output may be carrying audio or text."""
    print(text, file=sys.stderr)


def load_document(args: argparse.Namespace) -> Document:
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


def settings_for(request: Request, settings: Settings) -> Settings:
    """So that only the model that speaks is loaded."""
    if request.language or settings.model != "auto":
        catalogue = Catalogue(open_for_text(settings.model), settings.voices_dir)
        if (speaker := variant_for_request(request, catalogue)) != catalogue.model.name:
            return replace(settings, model=speaker)
        check_language(catalogue.model, request.language)
    return settings


def print_words(requests: list[Request], settings: Settings, as_phonemes: bool = False) -> None:
    catalogue = Catalogue(open_for_text(settings.model), settings.voices_dir)
    model = catalogue.model
    if as_phonemes and not isinstance(model, ReadsPhonemes):
        name = Path(model.name).name
        raise InputError(f"The model {name} does not read phonemes. Leave out --phonemes, or add --model mini.")
    for request in requests:
        for segment in (plan := Plan(request, catalogue)):
            if as_phonemes and isinstance(model, ReadsPhonemes):
                print(model.phonemes_of(segment.prompt).strip(), flush=request.live)
            else:
                print(segment.sentence.spoken, flush=request.live)
        for notice in plan.notices:
            tell(notice)


def open_synthesizer(settings: Settings, is_long: bool) -> Synthesizer:
    """A light model is done with a short text before the kernels could be built, so it uses only what is there."""
    heavy = settings.model != "auto" and not cost_of(open_for_text(settings.model)).suits_cpu
    return Synthesizer.open(settings, is_long or heavy or is_built(settings.cache_dir))


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, so that drafts are removed."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def progress_interval() -> float:
    """Of a progress bar. A log should not fill up with them."""
    return 0.2 if sys.stderr.isatty() else 10
