"""Serve the web page and the APIs."""

import argparse
import logging
from typing import get_args

from tts.settings import LogLevel, Settings


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    command.add_argument("--port", type=int, help="the port to listen on (default: the first free one from 7860)")
    command.add_argument("--wyoming-port", type=int, metavar="PORT", help="also serve Home Assistant, usually on 10200")
    command.add_argument(
        "--wyoming-discovery", action="store_true", default=None, help="announce the Wyoming port on the local network"
    )
    command.add_argument(
        "--log-level", type=str.lower, choices=get_args(LogLevel), help="the log level (default: info)"
    )


def run(args: argparse.Namespace, settings: Settings) -> None:
    from tts.web.server import serve  # This import is slow, and no other command needs it.
    from tts.web.service import LOG_FORMAT, Service

    logging.basicConfig(format=LOG_FORMAT, force=True)
    # Only app.py can request a GPU from ZeroGPU.
    serve(Service(settings.replace(device="cpu") if settings.zero_gpu else settings))
