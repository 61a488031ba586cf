"""The `shiftvoice` command. Each module is one subcommand: its docstring, its `add_arguments` and its `run`."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from tts.cli import book, clone, deploy, design, download, say, serve, voices
from tts.errors import InputError, ShiftvoiceError
from tts.models.registry import FAMILIES
from tts.settings import PRECISIONS, Settings
from tts.version import __version__

SETTING_FLAGS = ("model", "precision", "host", "port", "wyoming_port", "wyoming_discovery", "log_level")


def main(arguments: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's encoding may lack the letters of a text or a name
    logging.basicConfig(format="%(message)s")
    try:
        given = {name: getattr(args, name, None) for name in SETTING_FLAGS}
        args.run(args, Settings.from_env(**given))
    except ShiftvoiceError as error:
        print(f"shiftvoice: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # the reader has all that it wanted; spare Python's last flush the same error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="shiftvoice", description="Streaming text-to-speech.")
    parser.add_argument("--version", action="version", version=f"shiftvoice {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (say, book, voices, clone, design, download, serve, deploy):
        command = commands.add_parser(module.__name__.rpartition(".")[2], help=module.__doc__)
        command.set_defaults(run=module.run)
        if module is not deploy:
            command.add_argument(
                "--model", help=f"auto (the default), {', '.join(FAMILIES)}, FAMILY:CONFIG or a folder"
            )
            command.add_argument("--precision", choices=PRECISIONS)
        if hasattr(module, "add_arguments"):
            module.add_arguments(command)
    return parser
