"""Serve the page and the APIs."""

import argparse
from dataclasses import replace

from tts.settings import Settings


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--host", help="default: 127.0.0.1")
    command.add_argument("--port", type=int, help="default: 7860")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from tts.web.server import serve  # slow to import, and no other command needs it
    from tts.web.service import Service

    serve(Service(replace(settings, device="cpu") if settings.zero_gpu else settings))  # only app.py can ask ZeroGPU
