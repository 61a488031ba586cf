"""List the available voices."""

import argparse

from tts.models.registry import open_for_text
from tts.settings import Settings
from tts.voices.catalogue import Catalogue


def run(args: argparse.Namespace, settings: Settings) -> None:
    rows = [("VOICE", "LANGUAGE", "LICENCE", "CREDIT")]
    for voice in Catalogue(open_for_text(settings.model), settings.voices_dir).voices():
        licence = voice.licence + ("" if voice.commercial else " (non-commercial)")
        rows.append((voice.name, voice.language, licence, voice.credit if voice.built_in else "your own"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
