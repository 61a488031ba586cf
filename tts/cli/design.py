"""Design a voice from a description, and save it."""

import argparse
from pathlib import Path

from tts.audio.formats import format_of
from tts.cli.speaking import tell
from tts.errors import InputError
from tts.files import check_outputs, check_writable
from tts.models.registry import design_model_for, open_model
from tts.settings import Settings
from tts.synthesis.design import design_request
from tts.synthesis.inputs import input_files
from tts.synthesis.synthesizer import Synthesizer
from tts.voices.library import check_can_save


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("description", metavar="DESCRIPTION", help='how the voice sounds, such as "a calm, low voice"')
    command.add_argument("--name", required=True, help="the name to save the voice under")
    command.add_argument("--language", help="the sample's language (default: English, or from DESCRIPTION's script)")
    command.add_argument("--seed", help="the same seed gives the same voice")
    command.add_argument("-o", "--output", metavar="OUT", help="the file for a sample of the voice (default: NAME.wav)")
    command.add_argument("--force", action="store_true", help="replace a saved voice that has this name, and NAME.wav")


def run(args: argparse.Namespace, settings: Settings) -> None:
    output = args.output or f"{args.name}.wav"
    # Validate as much as possible before loading the model.
    check_can_save(settings.voices_dir, args.name, args.force)
    format_of(output)
    check_writable(Path(output))
    check_outputs([Path(output)], input_files(settings.model, settings.voices_dir))
    if not (args.force or args.output) and Path(output).exists():
        raise InputError(f"{output} already exists. Name another file with -o, or replace it with --force.")
    designer = design_model_for(None if settings.model == "auto" else open_model(settings.model))
    design_request(open_model(designer), args.description, args.language, args.seed)
    with Synthesizer.open(settings.replace(model=designer)) as synthesizer:
        voice = synthesizer.design(
            args.description, args.name, language=args.language, seed=args.seed, overwrite=args.force
        )
    voice.sample.save(output)
    tell(f"Wrote {output} (seed {voice.sample.seed}). For another voice, run this again with --force.")
    model = voice.model if settings.model == "auto" else settings.model
    print(f"Saved {voice.name} in {settings.voices_dir}. Speak with --model {model} --voice {voice.name}.")
