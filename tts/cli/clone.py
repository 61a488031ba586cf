"""Clone a voice from a clip of 1 to 30 seconds, and save it."""

import argparse
from pathlib import Path

from tts.cli.speaking import tell
from tts.models.registry import PREFERRED_MODEL, open_model
from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.variants import cloning_variant
from tts.voices.library import check_can_save, check_transcript


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "clip", type=Path, metavar="CLIP", help="a wav, mp3, flac, ogg, m4a or webm file; get the speaker's consent"
    )
    command.add_argument("--name", required=True, help="the name to save the voice under")
    command.add_argument(
        "--transcript", metavar="TEXT", help="the clip's words, which Breeze needs, and which help other models"
    )
    command.add_argument("--force", action="store_true", help="replace a saved voice that has this name")


def run(args: argparse.Namespace, settings: Settings) -> None:
    check_can_save(settings.voices_dir, args.name, args.force)
    model = PREFERRED_MODEL if settings.model == "auto" else settings.model  # The fallback model cannot clone.
    check_transcript(opened := open_model(model), args.transcript)
    with Synthesizer.open(settings.replace(model=cloning_variant(opened))) as synthesizer:
        voice = synthesizer.clone(args.clip, args.name, args.transcript, overwrite=args.force)
    if voice.notice:
        tell(voice.notice)
    print(f"Saved {voice.name} in {settings.voices_dir}. Speak with --voice {voice.name}.")
