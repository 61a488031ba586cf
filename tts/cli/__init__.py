"""Implements the `shiftvoice` command.

Each subcommand is a module with `run` and, optionally, `add_arguments`. The module's docstring is its help text.
"""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from tts.cli import book, clone, deploy, design, download, say, serve, voices
from tts.errors import InputError, ShiftvoiceError
from tts.models.registry import FAMILIES, label_of
from tts.settings import PRECISIONS, Settings
from tts.version import __version__

SETTING_FLAGS = ("model", "precision", "host", "port", "wyoming_port", "wyoming_discovery", "log_level")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one subcommand. Call this on the main thread, because some subcommands install signal handlers.

    Args:
        arguments: The command line without the program's name. By default, `sys.argv[1:]`.

    Raises:
        SystemExit: The status is 2 for invalid input, 130 after Ctrl-C, and 1 for any other reported error.
    """
    args = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may lack characters that we print.
    logging.basicConfig(format="%(message)s")
    try:
        given = {name: getattr(args, name, None) for name in SETTING_FLAGS}
        args.run(args, Settings.from_env(**given))
    except ShiftvoiceError as error:
        print(f"shiftvoice: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # The reader closed the pipe. Redirect, or Python's final flush would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="shiftvoice", description="Streaming text-to-speech.")
    parser.add_argument("--version", action="version", version=f"shiftvoice {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    models = f"the model: auto (the default), {', '.join(map(label_of, FAMILIES))}, FAMILY:CONFIG or a path"
    for module in (say, book, voices, clone, design, download, serve, deploy):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        command.set_defaults(run=module.run)
        if module is not deploy:
            command.add_argument("--model", help=models)
            command.add_argument("--precision", choices=PRECISIONS, help="the numerical precision (default: exact)")
        if hasattr(module, "add_arguments"):
            module.add_arguments(command)
    return parser
