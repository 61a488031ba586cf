"""`shiftvoice voices` and `shiftvoice clone`."""

import argparse
import sys
from dataclasses import replace

from tts.models.registry import BEST, open_for_text
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.voices.catalogue import Catalogue


def list_voices(args: argparse.Namespace, settings: Settings) -> None:
    rows = [("VOICE", "LANGUAGE", "LICENCE", "CREDIT")]
    for voice in Catalogue(open_for_text(settings.model), settings.voices_dir).voices():
        licence = voice.licence + ("" if voice.commercial else " (non-commercial)")
        rows.append((voice.name, voice.language, licence, voice.credit if voice.built_in else "your own"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def clone(args: argparse.Namespace, settings: Settings) -> None:
    model = BEST if settings.model == "auto" else settings.model  # the fallback could not clone
    with Synthesizer.open(replace(settings, model=model)) as synthesizer:
        voice = synthesizer.clone(args.clip, args.name)
    if voice.notice:
        print(voice.notice, file=sys.stderr)
    print(f"Saved {voice.name} in {settings.voices_dir}. Speak with --voice {voice.name}.")
