"""Save a voice from a clip of 1 to 30 s."""

import argparse
from dataclasses import replace
from pathlib import Path

from tts.cli.speaking import tell
from tts.models.registry import BEST, open_model
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.variants import cloning_variant
from tts.voices.library import check_can_save


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "clip", type=Path, metavar="CLIP", help="wav, mp3, flac, ogg, m4a or webm; with the speaker's consent"
    )
    command.add_argument("--name", required=True)
    command.add_argument("--transcript", metavar="TEXT", help="the clip's words, with which some models clone closer")
    command.add_argument("--force", action="store_true", help="replace a saved voice that has this name")


def run(args: argparse.Namespace, settings: Settings) -> None:
    check_can_save(settings.voices_dir, args.name, args.force)
    model = BEST if settings.model == "auto" else settings.model  # the fallback could not clone
    with Synthesizer.open(replace(settings, model=cloning_variant(open_model(model)))) as synthesizer:
        voice = synthesizer.clone(args.clip, args.name, args.transcript, overwrite=args.force)
    if voice.notice:
        tell(voice.notice)
    print(f"Saved {voice.name} in {settings.voices_dir}. Speak with --voice {voice.name}.")
