"""The `shiftvoice` command."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from tts.audio.formats import FORMATS
from tts.cli.deploy import deploy
from tts.cli.say import say
from tts.cli.voices import clone, list_voices
from tts.errors import InputError, ShiftvoiceError
from tts.models.registry import FAMILIES
from tts.settings import PRECISIONS, Settings


def main(arguments: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    try:
        given = {name: getattr(args, name, None) for name in ("model", "precision", "host", "port")}
        args.run(args, Settings.from_env(**given))
    except ShiftvoiceError as error:
        print(f"shiftvoice: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # the reader has all that it wanted; spare Python's last flush the same error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _serve(args: argparse.Namespace, settings: Settings) -> None:
    from tts.web.server import serve
    from tts.web.service import Service

    serve(Service(settings))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="shiftvoice", description="Streaming text-to-speech.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--model", help=f"auto (the default), {', '.join(FAMILIES)}, FAMILY:CONFIG or a folder")
    shared.add_argument("--precision", choices=PRECISIONS)

    command = commands.add_parser("say", parents=[shared], help="speak a text, a document or a pipe")
    command.set_defaults(run=say)
    command.add_argument("text", nargs="?", metavar="TEXT", help="without it, standard input is spoken as it arrives")
    command.add_argument("-f", "--file", type=Path, help="a .txt, .md, .html or .epub document")
    command.add_argument(
        "-o", "--output", default="speech.wav", metavar="OUT", help="- for a pipe (default: speech.wav)"
    )
    command.add_argument("--format", help=f"{', '.join(FORMATS)}; by default that of OUT's suffix, or wav for a pipe")
    command.add_argument("--sample-rate", type=int, metavar="HZ")
    command.add_argument("--voice")
    command.add_argument("--seed", help="the same seed gives the same speech")
    command.add_argument("--speed", type=float, default=1.0, help="0.25 to 4, with the pitch kept")
    command.add_argument("--temperature", type=float)
    command.add_argument("--captions", type=Path, metavar="FILE", help="also write .srt, .vtt or .json captions")
    command.add_argument("--pronunciations", type=Path, metavar="FILE", help="one `written = spoken` a line")
    command.add_argument("--no-normalize", dest="normalize", action="store_false", help="no clean-up or number words")
    command.add_argument(
        "--dry-run", action="store_true", help="print the words that would be spoken, a segment a line"
    )

    command = commands.add_parser("voices", parents=[shared], help="list the voices")
    command.set_defaults(run=list_voices)

    command = commands.add_parser("clone", parents=[shared], help="save a voice from a clip of 1 to 30 s")
    command.set_defaults(run=clone)
    command.add_argument(
        "clip", type=Path, metavar="CLIP", help="wav, mp3, flac, ogg, m4a or webm; with the speaker's consent"
    )
    command.add_argument("--name", required=True)

    command = commands.add_parser("serve", parents=[shared], help="serve the page and the APIs")
    command.set_defaults(run=_serve)
    command.add_argument("--host", help="default: 127.0.0.1")
    command.add_argument("--port", type=int, help="default: 7860")

    command = commands.add_parser("deploy", help="upload this checkout as a Hugging Face Space")
    command.set_defaults(run=deploy)
    command.add_argument("space", metavar="USER/NAME")
    command.add_argument("--hardware", help="for a new Space, such as zero-a10g for ZeroGPU; by default the free CPU")
    command.add_argument("--private", action="store_true", help="for a new Space")
    command.add_argument("--with-voices", action="store_true", help="also upload your own voices, for all its visitors")
    return parser
